"""How the user wrote each category, which a model compares without case or spacing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from ..fairness.rates import Ints
from ..model import coerce
from ..model.column import Column
from ..model.summaries import MIN_PEOPLE
from .group_values import count_people


def with_spellings(column: Column, cells: pd.Series, rows: Ints, people: Ints | None) -> Column:
    """The column, with the commonest spelling of each category that ten people share in `rows`."""
    if column.kind != "category":
        return column
    codes, written = pd.factorize(cells.iloc[rows], use_na_sentinel=False)
    holders = count_people(codes, None if people is None else people[rows])
    commonest: dict[str | None, str] = {}
    shared = np.sum(holders >= MIN_PEOPLE)
    for code in np.argsort(-holders, kind="stable")[:shared]:
        spelling = written[code]
        if isinstance(spelling, str):
            commonest.setdefault(coerce.key(spelling), " ".join(spelling.split()))
    spellings = sorted(text for key, text in commonest.items() if key not in (None, text))
    # The label of a rare category is stored no more than the category is.
    kept = {None, *commonest}
    aliases = tuple((code, label) for code, label in column.aliases if coerce.key(label) in kept)
    return replace(column, spellings=tuple(spellings), aliases=aliases)
