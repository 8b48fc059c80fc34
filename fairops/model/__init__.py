"""The fitted model: all that is needed to decide, on NumPy and at most LightGBM.

Registered models and bentos carry a copy of this package under another name, so its imports of
fairops are relative.
"""
