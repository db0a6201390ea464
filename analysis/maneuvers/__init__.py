"""Standard test maneuvers and compliance test series, run passively or with an agent in the loop."""
