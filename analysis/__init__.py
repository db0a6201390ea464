"""Vehicle analysis: standard maneuvers, handling, identification, logs and FMU export."""
