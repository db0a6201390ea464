"""Gain-scheduled linear-quadratic regulators."""
