"""The decisions of the system in use, from a column of decisions or of scores."""

from __future__ import annotations

import numpy as np

from ..config.settings import Settings
from ..errors import InputError
from ..fairness.rates import Ints
from ..model import coerce
from ..tables.cells import by_value, located
from ..tables.parsing import ColumnParser
from .attributes import ValueRules
from .labels import Labels
from .twins import merge_flag

NO_DECISION = -1
_OUTRIGHT = {"favourable": 1, "unfavourable": 0}


def read_incumbent(
    parser: ColumnParser, settings: Settings, labels: Labels, notes: list[str]
) -> Ints | None:
    """For each row: 1 if favourable, 0 if not, else NO_DECISION."""
    column = settings.incumbent
    if column is None:
        if settings.cutoff is not None or settings.lower_is_better:
            raise InputError(
                "--cutoff and --lower-is-better describe --incumbent. Name its column."
            )
        return None
    if column == settings.source_of(settings.target):
        raise InputError(f"{column!r} is the target, so it cannot also be the incumbent.")
    if settings.cutoff is not None:
        decisions = _from_scores(parser, column, settings.cutoff, settings.lower_is_better)
        if _runs_backwards(decisions, labels):
            mend = "Leave out" if settings.lower_is_better else "If low scores are good, add"
            notes.append(
                f"The incumbent {column!r} favours those with the unfavourable label. "
                f"{mend} --lower-is-better."
            )
    elif settings.lower_is_better:
        raise InputError("--lower-is-better is for a score, which needs a --cutoff.")
    else:
        decisions = _from_decisions(parser, column, settings, labels)
    if (absent := int((decisions == NO_DECISION).sum())) == len(decisions):
        raise InputError(f"The incumbent {column!r} has no value in any row.")
    if absent:
        notes.append(
            f"The incumbent {column!r} has no value in {absent:,} of {len(decisions):,} rows. "
            "They train and test the model, and enter no comparison."
        )
    return decisions


def _from_scores(parser: ColumnParser, column: str, cutoff: float, lower_is_better: bool) -> Ints:
    with located(parser.table, " With --cutoff, --incumbent takes a column of numbers."):
        scores = coerce.numbers(parser.plain(column, "number").to_numpy(), column)
    favoured = scores <= cutoff if lower_is_better else scores >= cutoff
    return np.where(np.isnan(scores), NO_DECISION, favoured).astype(np.int8)


def _from_decisions(parser: ColumnParser, column: str, settings: Settings, labels: Labels) -> Ints:
    with located(parser.table):
        codes, keys = by_value(parser.table[column], ValueRules.of(settings).label(column).keys)
    found = sorted(set(keys.tolist()) - {None})
    own = {coerce.key(labels.favourable): 1, coerce.key(labels.unfavourable): 0} | _OUTRIGHT
    plain = {key: int(value) for key, value in coerce.BOOLEANS.items()} | _OUTRIGHT
    readings = [
        np.array([meaning.get(key, NO_DECISION) for key in keys], np.int8)[codes]
        for meaning in (own, plain)
        if all(key in meaning for key in found)
    ]
    if not readings:
        shown = ", ".join(map(coerce.quote, found[:5])) + " and more" * (len(found) > 5)
        raise InputError(
            f"The incumbent {column!r} holds {shown}. If these are scores, add --cutoff. Decisions "
            f"must be {labels.favourable!r} and {labels.unfavourable!r}, or yes and no: say what "
            f"other values mean with {merge_flag(column, 'VALUE', 'favourable')} and "
            f"{merge_flag(column, 'VALUE', 'unfavourable')}."
        )
    # With a label such as "defaulted", a "yes" may be a forecast of default or an approval.
    is_open = plain.get(coerce.key(labels.favourable) or "") == 0 and not _OUTRIGHT.keys() & found
    if is_open and _runs_backwards(readings[0], labels):
        given = readings[0][np.unique(codes, return_index=True)[1]]
        flags = {
            merge_flag(column, key, "unfavourable" if decision else "favourable")
            for key, decision in zip(keys, given, strict=True)
            if key is not None
        }
        raise InputError(
            f"As it was read, the incumbent {column!r} favours those with the unfavourable label, "
            f"so its values may mean the opposite. If so, add {' '.join(sorted(flags))}."
        )
    return readings[0]


def _runs_backwards(decisions: Ints, labels: Labels) -> bool:
    approved, refused = (labels.is_favourable[labels.is_known & (decisions == d)] for d in (1, 0))
    return bool(len(approved) and len(refused) and approved.mean() < refused.mean())
