"""The one route from a score to a rule: bounded anchors, their blends, and the solver."""
