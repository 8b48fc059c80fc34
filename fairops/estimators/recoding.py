"""The user's labels, where scikit-learn has recoded them before an estimator sees them.

`cross_val_predict(method="predict_proba")` and the voting, stacking and bagging ensembles turn `y`
into 0 and 1, and tell the estimator nothing. With labels 1 (good) and 2, `favourable=1` would then
name the bad label, and the limits would hold for refusals. The arguments of `fit` cannot show this,
so the labels are read from the call that clones the estimator.
"""

from __future__ import annotations

import sys
from traceback import walk_stack
from types import FrameType
from typing import Any

import numpy as np
from sklearn.preprocessing import LabelEncoder

Scope = dict[str, Any]  # a call's local variables


def enclosing_labels() -> list[Any] | None:
    """The two labels, in order, that the running scikit-learn call has for 0 and 1."""
    scopes = _scopes(sys._getframe())
    # With `n_jobs`, joblib makes the later clones in a thread of its own.
    targets = {id(scope["y"]) for scope in scopes if scope.get("y") is not None}
    for frame in sys._current_frames().values() if targets else ():
        others = _scopes(frame)
        if any(id(scope.get("y")) in targets for scope in others):
            scopes += others
    for scope in scopes:
        encoders = [value for value in scope.values() if isinstance(value, LabelEncoder)]
        for holder in (*encoders, scope.get("self")):
            labels = np.ravel(getattr(holder, "__dict__", {}).get("classes_", ())).tolist()
            if len(labels) == 2 and labels != [0, 1]:
                return list(labels)
    return None


def as_recoded(favourable: Any, y: Any, labels: list[Any] | None) -> Any:
    """The favourable label as `y` has it."""
    is_recoded = labels is not None and favourable in labels and set(y.tolist()) <= {0, 1}
    return labels.index(favourable) if labels and is_recoded else favourable


def _scopes(frame: FrameType) -> list[Scope]:
    """Not those of `clone` itself, which may be copying an ensemble that was fitted before."""
    modules = ((each, each.f_globals.get("__name__", "")) for each, _ in walk_stack(frame))
    return [
        dict(each.f_locals)
        for each, module in modules
        if module.startswith("sklearn.") and module != "sklearn.base"
    ]
