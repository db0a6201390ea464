"""Reading logs of measured vehicle signals."""
