"""The pieces of a query's text, laid out for a person to read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .dialects import Dialect

NULL = "NULL"
ELSE = "ELSE"  # the condition that every row meets
_LONGEST_NAME = 48  # in bytes, which leaves room for an ending within PostgreSQL's 63
_LONGEST_DECIMAL = 12  # characters; some databases round a longer decimal on its way to a double


class Step(NamedTuple):
    """A SELECT from the step before it.

    Attributes:
        about: Its comment, which holds none of the user's text.
        joined: What follows the name of the step before.
    """

    name: str
    about: str
    values: list[str]
    joined: str = ""


class Names:
    """Gives each value in a query a name of its own, as near to the user's as it can be."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._taken: set[str] = set()

    def new(self, name: str, ending: str = "") -> str:
        """A quoted name that no other value has."""
        stem = name.encode()[:_LONGEST_NAME].decode(errors="ignore").rstrip() + ending
        name, number = stem, 1
        while name.casefold() in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name.casefold())
        return self._dialect.quoted(name)


def number(value: float) -> str:
    text = repr(float(value)).removesuffix(".0")
    is_long_decimal = len(text) > _LONGEST_DECIMAL and "." in text and "e" not in text
    return f"{text}e0" if is_long_decimal else text


def case(branches: Sequence[tuple[str, str]], *, in_lines: bool = False) -> str:
    """The value of the first condition that holds, or else NULL. The last may be `ELSE`."""
    if branches[0][0] == ELSE:
        return branches[0][1]
    clauses = [
        f"ELSE {value}" if condition == ELSE else f"WHEN {condition} THEN {value}"
        for condition, value in branches
    ]
    if in_lines:
        return "\n".join(["CASE", *map(indented, clauses), "END"])
    return f"CASE {' '.join(clauses)} END"


def simplest_case(branches: Sequence[tuple[str, str]]) -> str:
    """As `case`, where a row that meets no condition may take any value."""
    *earlier, (_, last) = branches
    while earlier and earlier[-1][1] == last:
        earlier.pop()
    return case([*earlier, (ELSE, last)])


def by_stratum(stratum: str | None, values: Iterable[object]) -> str:
    """The value for the row's stratum, given that for each."""
    texts = list(map(str, values))
    if stratum is None or len(set(texts)) == 1:
        return texts[0]
    clauses = (f"WHEN {position} THEN {text}" for position, text in enumerate(texts))
    return f"CASE {stratum} {' '.join(clauses)} END"


def select(values: Iterable[str], source: str) -> str:
    listed = ",\n".join(map(indented, values))
    return f"SELECT\n{listed}\nFROM {source}"


def indented(text: str) -> str:
    return "  " + text.replace("\n", "\n  ")
