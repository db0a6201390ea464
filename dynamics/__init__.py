"""Vehicles, tires, actuators, models and their integration. This package does not import Gymnasium."""
