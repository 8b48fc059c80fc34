"""A registered model, from Python."""

from __future__ import annotations

from ..model.model import Model
from ..tracking.registry import resolve


def load(model: str, *, allow_uncertified: bool = False) -> Model:
    """Load a registered model, from `MLFLOW_TRACKING_URI` or else the working directory's store.

    Args:
        model: "NAME" for its champion, "NAME@ALIAS" or "NAME/VERSION".
        allow_uncertified: Load a version that is not certified.

    Returns:
        The same kind of object as `outcome.model`, with `predict` and `decisions`.

    Raises:
        InputError: There is no such store, name, alias or version.
        NoModelError: The name has no champion, or the version is not certified.

    Example:
        >>> model = fairops.load("loans@champion")
        >>> decisions, scores = model.predict(applicants)
    """
    return resolve(model, allow_uncertified=allow_uncertified).load()
