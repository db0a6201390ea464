"""Subsystems that the models share: aerodynamics, powertrain, suspension, tire relaxation and wheel spin."""
