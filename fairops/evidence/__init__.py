"""Held-out decisions and limits in, a verdict out. It knows nothing of trials or stores."""
