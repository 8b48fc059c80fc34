"""Features that are the group under another name, and those that tell it for some people."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from ..fairness.rates import Bools, Ints
from ..model.encoder import MIN_ROWS
from ..tables.content import FEW_VALUES, Content

# These limits are conventions, and no benchmark chose them.
# A value tells a group if outsiders are at most this common among its holders, as a fraction of
# how common they are among all rows.
_IMPURITY = 0.1
_CERTAIN = 0.02  # the stricter fraction at which a value is said to give its holders away
_CHANCE = 1e-4  # that some value of a column seems to tell a group, and does not
_ERRORS = 0.2  # a recoding leaves this share of the errors of guessing the largest group
_MOST_COLUMNS = 12  # that make one recoding together
_NOTICEABLE = 0.02  # of people; a column that gives away fewer is not mentioned


@dataclass(frozen=True)
class Disclosure:
    """What some columns reveal of one sensitive or protected attribute."""

    recodings: tuple[str, ...]  # the columns that are the group, alone or together
    shares: Mapping[str, float]  # for each column, the share of people whose group it tells


def disclosure(columns: Mapping[str, Content], group: Ints) -> Disclosure:
    """Find the columns that reveal a group. Give one row for each person, in random order."""
    known = group >= 0
    group = np.unique(group[known], return_inverse=True)[1]
    if not len(group) or not group.max():
        return Disclosure((), {})
    recodings, told, shares = [], {}, {}
    for name, whole in columns.items():
        content = whole.take(known)
        if not content.is_text and content.distinct > FEW_VALUES:
            is_recoding = _follows_order(content, group)
        else:
            told[name] = _tells(content.codes, group)
            present = content.is_known[content.codes]
            # The other way round: "is_white" beside race, or a copy with blanks in it.
            codes, their_group = content.codes[present], group[present]
            is_recoding = _explains(told[name], group) or _explains(
                _tells(their_group, codes), codes
            )
            shares[name] = float((_tells(content.codes, group, _CERTAIN) == group).mean())
        if is_recoding:
            recodings.append(name)
            shares[name] = shares.get(name) or 1.0
    shares = {name: share for name, share in shares.items() if share >= _NOTICEABLE}
    partial = {
        name: guesses
        for name, guesses in told.items()
        if name not in recodings and (guesses >= 0).any()
    }
    while together := _together(partial, group):
        recodings += together
        partial = {name: guesses for name, guesses in partial.items() if name not in together}
    return Disclosure(tuple(recodings), shares)


def _tells(codes: Ints, classes: Ints, impurity: float = _IMPURITY) -> Ints:
    """For each row, the class that nearly all holders of its code are in, or -1."""
    if not len(codes):
        return codes
    width = int(classes.max()) + 1
    cells, rows = np.unique(codes.astype(np.int64) * width + classes, return_counts=True)
    cell_code, cell_class = np.divmod(cells, width)
    holders = np.bincount(codes)[cell_code]
    outside = 1 - np.bincount(classes)[cell_class] / len(classes)
    is_pure = (holders >= MIN_ROWS) & (holders - rows <= impurity * outside * holders)
    is_pure &= bdtr(holders - rows, holders, outside) < _CHANCE / len(cells)
    told = np.full(int(codes.max()) + 1, -1)
    told[cell_code[is_pure]] = cell_class[is_pure]
    return told[codes]


def _errors(told: Ints, classes: Ints) -> int:
    """Count the errors of a guess that follows `told`, and otherwise takes the commonest class."""
    rest = np.bincount(classes[told < 0], minlength=1)
    return int(((told >= 0) & (told != classes)).sum() + rest.sum() - rest.max())


def _explains(told: Ints, classes: Ints) -> bool:
    """Whether `told` removes most of the errors of always guessing the commonest class."""
    blind = _errors(np.full(len(classes), -1), classes)
    return blind >= MIN_ROWS and _errors(told, classes) <= _ERRORS * blind


def _together(partial: Mapping[str, Ints], group: Ints) -> list[str]:
    """A few columns that tell the group between them, as "black" and "hispanic" tell "white"."""
    told, rest = np.full(len(group), -1), dict(partial)
    chosen: list[str] = []
    while rest and len(chosen) < _MOST_COLUMNS:
        joined = {name: np.where(told < 0, guesses, told) for name, guesses in rest.items()}
        errors = {name: _errors(guesses, group) for name, guesses in joined.items()}
        best = min(errors, key=lambda name: (errors[name], -(joined[name] >= 0).sum()))
        # Once it is explained, a column is one more of the set only if it mends many errors.
        if _explains(told, group) and errors[best] > (1 - _ERRORS) * _errors(told, group) - 1:
            break
        told = joined[best]
        chosen.append(best)
        del rest[best]
    return chosen if _explains(told, group) else []


def _follows_order(content: Content, group: Ints) -> bool:
    """Whether ranges of a quantity are the groups, as a year of birth gives an age band."""
    ordered = group[np.argsort(content.codes, kind="stable")]
    changes: Bools = ordered[1:] != ordered[:-1]
    shares = np.bincount(group) / len(group)
    by_chance = len(changes) * (1 - shares @ shares)
    return bool(changes.sum() + 2 * np.sqrt(changes.sum() + 1) <= _IMPURITY * by_chance)
