"""The two papers' experiments, run with the product's own methods, metrics and tracking."""
