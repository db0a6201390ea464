"""Identifying vehicle and tire parameters from measurements, and validating a vehicle against a log."""
