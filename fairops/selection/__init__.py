"""Cross-validation, candidates, the front, and the choice of one model."""
