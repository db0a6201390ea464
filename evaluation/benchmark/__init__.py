"""The benchmark: every agent runs on the same scenarios."""
