"""Evaluating controllers: rollouts, metrics, statistics, and `benchmark`, `train`, `tune` and `play`."""
