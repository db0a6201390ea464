"""Training with Stable-Baselines3. Every module except `recipe` needs the `train` extra."""
