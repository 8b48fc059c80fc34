"""The learners that methods share, one to a file, and the numerical code behind them.

A learner implements `base.Learner`, is listed in table.py, and returns a scorer from
`fairops.model`. Linear models are fitted by newton.py, and networks by stack.py. A scorecard is
made in turn by slicing.py, binning.py, scorecard.py and points.py.
"""
