"""Constrained nonlinear model predictive control: one solver, and a problem definition per task."""
