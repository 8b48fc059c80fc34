"""Everything that a run can be told, by flag, by pipeline file or from Python."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Number
from os import PathLike
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    field_validator,
    model_validator,
)

from ..fairness.limits import DEFAULT_LIMIT, Limit
from ..model import coerce

# What MLflow, a bento's tag, NAME@ALIAS and NAME/VERSION can all take.
NAME_LENGTH = 63
_NAME = re.compile(r"[a-z0-9]([a-z0-9._-]*[a-z0-9])?")


def _text(value: Any) -> Any:
    """A label or a column's name may arrive as a number, a boolean or a path."""
    return str(value) if isinstance(value, Number | np.generic | PathLike) else value


def _several(value: Any) -> Any:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return (value,)
    return sorted(value, key=str) if isinstance(value, set | frozenset) else tuple(value)


Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_text)
]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_several)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def __repr_args__(self) -> Any:
        return self.model_dump(exclude_defaults=True).items()


class Match(_Record):
    """Some of a column's values: those listed, or the numbers from `min` to `max` inclusive."""

    values: Texts = ()
    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping | Match) else {"values": given}

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if bool(self.values) == (self.min is not None or self.max is not None):
            raise ValueError("Give either a list of values or a range, such as {min: 25, max: 60}.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("The range is empty, since min is above max.")
        return self


class Derived(_Record):
    """A label or a group made from `column`: the name of the first case that matches."""

    column: Text
    cases: dict[Text, Match] = Field(min_length=1)
    otherwise: Text | None = None

    @model_validator(mode="after")
    def _gives_real_names(self) -> Self:
        for name in (*self.cases, self.otherwise):
            if name and coerce.key(name) is None:
                raise ValueError(f"{name!r} means a missing value, so it cannot name a case.")
        return self


class Download(_Record):
    url: str = Field(pattern=r"^https?://")
    sha256: str = Field(pattern=r"^[0-9a-fA-F]{64}$")


class Settings(_Record):
    name: Text
    data: Text | None = None
    download: Download | None = None  # used when there is no `data`
    header: Texts = ()  # the columns of a file that does not name them
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    missing: Texts = ()  # codes for a missing value: VALUE, or COL=VALUE
    keep_rows: dict[Text, Match] = {}
    drop_rows: dict[Text, Match] = {}
    derive: dict[Text, Derived] = {}

    target: Text
    favourable: Text
    sensitive: Texts = Field(min_length=1)
    intersect: bool = False
    protected: Texts = ()
    pool_below: float | None = Field(None, gt=0, lt=0.5)
    reference: Texts = ()  # COL=VALUE
    keep_group: Texts = ()  # COL=VALUE: a real group, though it is spelt like a non-answer
    merge: Texts = ()  # COL=VALUE=>VALUE: two spellings of one group or label
    features: Texts = ()  # if any are given, every other column is left out
    drop: Texts = ()
    categorical: Texts = ()
    allow_feature: Texts = ()
    person: Text | None = None
    time: Text | None = None
    weight: Text | None = None
    evidence: Literal["auto", "sealed", "cross-fitted"] = "auto"
    sealed_share: float | None = Field(None, gt=0, lt=1)
    expectations: Text | None = None  # a folder of suites
    gates: dict[Text, dict[str, JsonValue]] = {}

    limit: Texts = Field((DEFAULT_LIMIT,), min_length=1)
    confidence: float = Field(0.95, gt=0.5, lt=1)
    objective: Literal["auto", "accuracy", "balanced_accuracy"] = "auto"
    cost_ratio: float | None = Field(None, gt=0)
    approve: float | None = Field(None, gt=0, lt=1)
    increasing: Texts = ()
    decreasing: Texts = ()
    free: Texts = ()
    directions: Literal["auto", "given"] = "auto"
    incumbent: Text | None = None
    cutoff: float | None = None
    lower_is_better: bool = False
    tolerance: float | None = Field(None, ge=0)  # of the objective, against the incumbent
    allow_sensitive_at_predict: bool = False
    allow_randomised: bool = False
    require_certified: bool = False

    methods: Texts | None = None
    learners: Texts | None = None
    trials: int | None = Field(None, ge=1)
    time_budget: float | None = Field(None, gt=0)
    folds: int = Field(5, ge=2, le=20)
    seed: int = Field(0, ge=0, lt=2**31)
    jobs: int | None = Field(None, ge=1)
    device: str = "auto"
    cluster: str | None = None
    resume: bool = False

    @property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(Limit.parse(text) for text in self.limit)

    def source_of(self, name: str) -> str:
        """The table's column behind a label or a group, which may be derived."""
        return self.derive[name].column if name in self.derive else name

    @field_validator("name")
    @classmethod
    def _fits_every_registry(cls, name: str) -> str:
        if len(name) > NAME_LENGTH or not _NAME.fullmatch(name):
            raise ValueError(
                f"{name!r} cannot name a model. Use up to {NAME_LENGTH} lower-case letters and "
                "digits, with '-', '_' or '.' only between them."
            )
        return name

    @field_validator("limit")
    @classmethod
    def _can_be_certified(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        limits = dict.fromkeys(Limit.parse(text) for text in texts)
        for limit in limits:
            if limit.allowed == 0:
                raise ValueError(
                    f"'{limit}' allows no gap at all, and no sample can certify 0: a measured gap "
                    "always has a margin of error. `fairops validate` says how tight a limit "
                    "your rows can certify."
                )
        return tuple(map(str, limits))

    @field_validator("methods", "learners")
    @classmethod
    def _split_at_commas(cls, texts: tuple[str, ...] | None) -> tuple[str, ...] | None:
        names = (name.strip() for text in texts or () for name in text.split(","))
        return tuple(dict.fromkeys(filter(None, names))) or None

    @field_validator("sensitive", "protected")
    @classmethod
    def _once_each(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.cost_ratio is not None and self.objective != "auto":
            raise ValueError("--cost-ratio sets the objective, so leave out --objective.")
        for option in ("cutoff", "lower_is_better", "tolerance"):
            if (
                not self.incumbent
                and getattr(self, option) != Settings.model_fields[option].default
            ):
                raise ValueError(f"--{option.replace('_', '-')} goes with --incumbent.")
        directed = Counter((*{*self.increasing}, *{*self.decreasing}, *{*self.free}))
        if twice := [name for name, times in directed.items() if times > 1]:
            raise ValueError(
                f"{twice[0]!r} has more than one of --increasing, --decreasing and --free."
            )
        others = (*self.sensitive, *self.protected, self.person, self.time)
        if self.source_of(self.target) in {self.source_of(name) for name in others if name}:
            raise ValueError(
                f"{self.source_of(self.target)!r} is the target, so it cannot also be a "
                "sensitive, protected, person or time column."
            )
        return self
