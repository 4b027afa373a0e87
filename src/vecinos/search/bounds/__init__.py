"""Lower bounds on distances: projection, quantisation, the tile and the planner."""
