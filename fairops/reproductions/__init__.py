"""The two papers' experiments, run with the product's own methods, metrics and tracking.

thesis.py, transfer.py and reductions.py each hold one `Experiment`: what to fit on each fold, the
claims to mark, and the figures to draw. run.py takes any of them from its data sets to its files.
"""
