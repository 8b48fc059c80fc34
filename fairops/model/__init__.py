"""The fitted model: all that is needed to decide, on NumPy and at most LightGBM.

Start at model.py. A row is read (schema.py, column.py), encoded as numbers (encoder.py), scored
(scorers.py) and turned into a margin (rules.py), which is favourable at 0 or more. reasons.py
explains a decision, and file.py stores a model.

Registered models and bentos carry a copy of this package under another name, so its imports of
fairops are relative.
"""
