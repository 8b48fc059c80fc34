"""How an option is declared: once, as a field, with its type, default, help and panel.

The command line, the pipeline file, Python's signatures and MLproject are all made from those
fields. `fairops --help` reads them, so this package imports NumPy only when it checks a value.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from numbers import Number
from os import PathLike
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)

MAX_TIERS = 10


class Record(BaseModel):
    """Checked values that cannot change. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def __repr_args__(self) -> Any:
        return self.model_dump(exclude_defaults=True).items()


def as_text(value: Any) -> Any:
    """The value as trimmed text, since a label or a name may arrive as a number or a path."""
    from numpy import generic

    value = str(value) if isinstance(value, Number | generic | PathLike) else value
    return value.strip() if isinstance(value, str) else value


def several(value: Any) -> Any:
    """One value or any collection of them, as a sequence."""
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return (value,)
    return sorted(value, key=str) if isinstance(value, set | frozenset) else tuple(value)


def _at_commas(value: Any) -> list[Any]:
    """One value, a list of them, or text with commas between them. None is an empty list."""
    if value is None:
        return []
    values: list[Any] = []
    for part in several(value):
        values += part.split(",") if isinstance(part, str) else [part]
    return values


def _ascending(shares: tuple[float, ...]) -> tuple[float, ...]:
    if not all(0 < share < 1 for share in shares):
        raise ValueError("A share must lie between 0 and 1: write 30% as 0.3.")
    if len(shares) > MAX_TIERS:
        raise ValueError(f"There can be at most {MAX_TIERS} tiers.")
    if list(shares) != sorted(set(shares)):
        raise ValueError("Tiers are cumulative shares, so each must be above the one before.")
    return shares


Text = Annotated[str, StringConstraints(min_length=1), BeforeValidator(as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(several)]
Shares = Annotated[tuple[float, ...], BeforeValidator(_at_commas), AfterValidator(_ascending)]

_PANELS = (
    "Decisions",
    "Table",
    "Groups",
    "Limits and evidence",
    "Model",
    "The system in use",
    "Search",
    "Output",
)


class Trait(Enum):
    """What an option is to the code that treats several of them alike."""

    ADDS = auto()  # its values add to a pipeline's, where other options replace them
    OF_ONE_RUN = auto()  # it is about one table or one search, so a renewal does not inherit it
    INCIDENTAL = auto()  # it changes no result, so a resumed run may change it
    QUOTES_VALUES = auto()  # it may hold a rare value of the table, so no report prints it
    DATA_OPTION = auto()  # an estimator takes it among its `data_options`


def _declare(
    panel: str, default: Any, word: str | None, text: str, *traits: Trait, **checks: Any
) -> Any:
    """A field that is an option.

    Args:
        panel: Its heading in `--help`.
        default: `...` if it is required.
        word: What `--help` calls its value; "" for a switch, and None if it has no flag.
        text: Its help, which must suit the command line and Python alike.
        checks: Arguments of pydantic's `Field`, such as `gt`.
    """
    shown: dict[str, Any] = {"panel": panel, "word": word, "traits": traits}
    return Field(default, description=text, json_schema_extra=shown, **checks)


# Each of these declares an option under one heading of `--help`, in the order of `_PANELS`.
decisions, table, groups, judging, model, in_use, search, output = (
    partial(_declare, panel) for panel in _PANELS
)


@dataclass(frozen=True)
class Option:
    """A declared option, as a command or a function shows it."""

    name: str
    panel: str
    word: str | None
    help: str  # with its default
    kind: Any  # the type of one value
    repeats: bool
    traits: tuple[Trait, ...]

    def in_docstring(self) -> str:
        """Its entry under "Args:"."""
        form = f" As {self.word!r}." if "=" in (self.word or "") else ""
        repeats = " One or several." if self.repeats else ""
        text = f"{self.name}: {self.help}{form}{repeats}"
        return textwrap.fill(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)


def options_of(*records: type[Record]) -> list[Option]:
    """The records' options by panel, with the required ones first in each."""
    ranked = []
    for record in records:
        for option in _declared(record):
            is_optional = not record.model_fields[option.name].is_required()
            ranked.append(((_PANELS.index(option.panel), is_optional), option))
    ranked.sort(key=lambda entry: entry[0])
    return [option for _, option in ranked]


def names_with(trait: Trait, record: type[Record]) -> tuple[str, ...]:
    """The names of a record's options that have this trait."""
    return tuple(option.name for option in _declared(record) if trait in option.traits)


def _declared(record: type[Record]) -> Iterator[Option]:
    """Each field of a record as an `Option`, with its type unwrapped to that of one value."""
    for name, field in record.model_fields.items():
        shown: Any = field.json_schema_extra
        kind, repeats = field.annotation, False
        while (origin := get_origin(kind)) in (Annotated, Union, UnionType, tuple):
            repeats |= origin is tuple
            kind = next(part for part in get_args(kind) if part is not NoneType)
        text = field.description or ""
        if not field.is_required() and field.default not in (None, (), {}) and kind is not bool:
            text += f" Default: {', '.join(map(repr, several(field.default)))}."
        yield Option(name, shown["panel"], shown["word"], text, kind, repeats, shown["traits"])
