"""Exporting a vehicle model as a Functional Mock-up Unit (FMU) for co-simulation."""
