"""Values of one column that are likely two spellings of one thing, such as "M" and "Male"."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import groupby

_MOST_VALUES = 100  # the commonest so many are compared
_SLIP_SHARE = 0.2  # by convention, a typo has at most this many rows for each one spelt right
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
    """The text without case, spaces and idle punctuation. ">50K" and "A-" keep their signs."""
    return re.sub(r"""[\s_'"]|\.(?!\d)|(?<=[^\W\d])[-/,](?=\s*\w)""", "", text.casefold())


def likely_twins(sizes: Mapping[str, int]) -> list[tuple[str, str]]:
    """Pairs of a spelling and the one that it likely stands for, from each value's rows."""
    names = sorted(sizes, key=lambda name: -sizes[name])[:_MOST_VALUES]
    bared = {name: bare(name) for name in names}
    twins = []
    for position, name in enumerate(names):
        text = bared[name]
        # An initial, such as "M", stands for the one longer value that begins with it.
        longer = [other for other in names if len(bared[other]) > 1 and bared[other][0] == text]
        if text.isalpha() and len(longer) == 1:
            twins.append((name, longer[0]))
            continue
        for commoner in names[:position]:
            is_rare = sizes[name] <= _SLIP_SHARE * sizes[commoner]
            is_slip = is_rare and _is_slip(text, bared[commoner])
            if text == bared[commoner] or is_slip or _are_synonyms(name, commoner):
                twins.append((name, commoner))
                break
    return twins


def merge_flag(column: str, old: str, new: str) -> str:
    return f"--merge {shlex.quote(f'{column}={old}=>{new}')}"


def merge_advice(column: str, twins: Sequence[tuple[str, str]]) -> str:
    """A sentence that names the twins and the options that merge them, or nothing."""
    if not twins:
        return ""
    pairs = ", and ".join(f"{old!r} like {new!r}" for old, new in twins)
    pairs = pairs.replace(" like ", " looks like ", 1)
    flags = " ".join(merge_flag(column, old, new) for old, new in twins)
    return f"{pairs}. If they are the same, add {flags}."


def _is_slip(one: str, other: str) -> bool:
    """Whether a letter was doubled or two were swapped. Other near words name other things."""
    if len(other) < 4 or not (one + other).isalpha():
        return False
    swapped = (one[:i] + one[i + 1] + one[i] + one[i + 2 :] for i in range(1, len(one) - 1))
    return other in swapped or _undoubled(one) == _undoubled(other)


def _undoubled(text: str) -> str:
    return "".join(letter for letter, _ in groupby(text))


def _are_synonyms(one: str, other: str) -> bool:
    """Whether two values mean the same, as "Black" and "Black or African American" do."""
    short, long = sorted((one.casefold(), other.casefold()), key=len)
    if re.match(r"no[nt]\b", long) and not re.match(r"no[nt]\b", short):
        return False
    parts = {bare(part) for part in re.split(r" or ", long)}
    word = bare(short)
    return word in parts or any(word in words and parts & words for words in _SYNONYMS)
