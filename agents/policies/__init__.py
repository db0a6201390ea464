"""The policy file format, and the shipped PPO policies."""
