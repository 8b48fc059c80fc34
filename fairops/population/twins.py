"""Values of one column that are likely two spellings of one thing, such as "M" and "Male"."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import groupby

_MOST_VALUES = 100  # the commonest so many are compared
_SLIP_SHARE = 0.2  # a slip of the hand is at most this common, beside the right spelling
_SYNONYMS = (
    {"male", "man", "men", "boy"},
    {"female", "woman", "women", "girl"},
    {"white", "caucasian"},
    {"black", "africanamerican"},
    {"hispanic", "latino", "latina", "latinx"},
    {"yes", "true", "1"},
    {"no", "false", "0"},
)


def bare(text: str) -> str:
    """Without case, spaces and idle punctuation. ">50K" and "A-" keep their signs."""
    return re.sub(r"""[\s_'"]|\.(?!\d)|(?<=[^\W\d])[-/,](?=\s*\w)""", "", text.casefold())


def likely_twins(sizes: Mapping[str, int]) -> list[tuple[str, str]]:
    """Pairs of a spelling and the one that it likely stands for, from each value's rows."""
    names = sorted(sizes, key=lambda name: -sizes[name])[:_MOST_VALUES]
    bared, found = {name: bare(name) for name in names}, []
    for at, name in enumerate(names):
        own = bared[name]
        longer = [n for n in names if len(bared[n]) > max(len(own), 1) and bared[n][:1] == own]
        if own.isalpha() and len(longer) == 1:
            found.append((name, longer[0]))
            continue
        for other in names[:at]:
            is_slip = sizes[name] <= _SLIP_SHARE * sizes[other] and _is_slip(own, bared[other])
            if own == bared[other] or is_slip or _are_synonyms(name, other):
                found.append((name, other))
                break
    return found


def merge_flag(column: str, old: str, new: str) -> str:
    return f"--merge {shlex.quote(f'{column}={old}=>{new}')}"


def merge_advice(column: str, twins: Sequence[tuple[str, str]]) -> str:
    """A sentence that names the twins and the options that merge them, or nothing."""
    if not twins:
        return ""
    pairs = ", and ".join(f"{old!r} like {new!r}" for old, new in twins).replace(
        " like ", " looks like ", 1
    )
    return f"{pairs}. If they are the same, add {' '.join(merge_flag(column, *t) for t in twins)}."


def _is_slip(one: str, other: str) -> bool:
    """Whether a letter was doubled or two were swapped. Other near words name other things."""
    if len(other) < 4 or not (one + other).isalpha():
        return False
    swapped = (one[:at] + one[at + 1] + one[at] + one[at + 2 :] for at in range(1, len(one) - 1))
    return other in swapped or [c for c, _ in groupby(one)] == [c for c, _ in groupby(other)]


def _are_synonyms(one: str, other: str) -> bool:
    """Also "Black" beside "Black or African American", unless the longer is a denial."""
    short, long = sorted((one.casefold(), other.casefold()), key=len)
    if re.match(r"no[nt]\b", long) and not re.match(r"no[nt]\b", short):
        return False
    parts = {bare(part) for part in re.split(r" or ", long)}
    own = bare(short)
    return own in parts or any(own in words and parts & words for words in _SYNONYMS)
