"""MLflow runs and the model registry. No other package imports MLflow.

To follow a `tune`, read runs.py (its run), trials.py and results.py (what it logs), and registry.py
(its version). To follow a `predict`, read versions.py (finding a version by name), version.py (its
files) and standing.py (its verdict after any checks).
"""
