"""Groups, metrics, limits and confidence bounds. "Positive" always means favourable."""
