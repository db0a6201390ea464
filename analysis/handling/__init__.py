"""Handling analysis of a vehicle, and the handling report."""
