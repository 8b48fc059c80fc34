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
    AfterValidator,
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

MAX_TIERS = 10
# What MLflow, a bento's tag, NAME@ALIAS and NAME/VERSION can all take.
NAME_LENGTH = 63
_CAPS = ("bad_rate", "precision", "precision_group_min", "false_positive_rate")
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
    """Some of a column's values: those listed, or the numbers in a range.

    `min` and `max` are inside the range. `above` and `below` are its ends, but outside it.
    """

    values: Texts = ()
    min: float | None = None
    max: float | None = None
    above: float | None = None
    below: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping | Match) else {"values": given}

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        lows, highs = (
            {*ends} - {None} for ends in ((self.min, self.above), (self.max, self.below))
        )
        if bool(self.values) == bool(lows or highs):
            raise ValueError("Give either a list of values or a range, such as {min: 25, max: 60}.")
        if None not in (self.min, self.above) or None not in (self.max, self.below):
            raise ValueError("A range takes one of min and above, and one of max and below.")
        low = next((end for end in lows if end is not None), -np.inf)
        high = next((end for end in highs if end is not None), np.inf)
        if low > high or (low == high and None in (self.min, self.max)):
            raise ValueError("The range is empty, since its lower end is not under its upper.")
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


class ReasonWording(_Record):
    """How the reason for some columns is worded: one `text`, or one for each side."""

    columns: Texts = Field(min_length=1)
    text: Text | None = None
    high: Text | None = None
    low: Text | None = None

    @model_validator(mode="after")
    def _has_one_wording(self) -> Self:
        if bool(self.text) == bool(self.high or self.low):
            raise ValueError("Give either `text`, or `high` and `low`.")
        return self


class Download(_Record):
    url: str = Field(pattern=r"^https?://")
    sha256: str = Field(pattern=r"^[0-9a-fA-F]{64}$")


Unlabelled = Literal["worst-case", "ignore"]


def _shares(value: Any) -> Any:
    """One share, a list of them, or text with commas between them."""
    parts = [] if value is None else _several(value)
    return [
        each for part in parts for each in (part.split(",") if isinstance(part, str) else [part])
    ]


def _ascending(shares: tuple[float, ...]) -> tuple[float, ...]:
    if not all(0 < share < 1 for share in shares):
        raise ValueError("A share must lie between 0 and 1: write 30% as 0.3.")
    if len(shares) > MAX_TIERS:
        raise ValueError(f"There can be at most {MAX_TIERS} tiers.")
    if list(shares) != sorted(set(shares)):
        raise ValueError("Tiers are cumulative shares, so each must be above the one before.")
    return shares


Shares = Annotated[tuple[float, ...], BeforeValidator(_shares), AfterValidator(_ascending)]


class PopulationOptions(_Record):
    """Where a table is, and who its rows are. Every command that judges rows takes these."""

    data: Text | None = None
    download: Download | None = None  # used when there is no `data`
    header: Texts = ()  # the columns of a file that does not name them
    decimal: Literal["point", "comma"] | None = None
    missing: Texts = ()  # codes for a missing value: VALUE, or COL=VALUE
    keep_rows: dict[Text, Match] = {}
    drop_rows: dict[Text, Match] = {}
    derive: dict[Text, Derived] = {}
    sensitive: Texts = Field(min_length=1)
    intersect: bool = False
    pool_below: float | None = Field(None, gt=0, lt=0.5)
    reference: Texts = ()  # COL=VALUE
    keep_group: Texts = ()  # COL=VALUE: a real group, though it is spelt like a non-answer
    merge: Texts = ()  # COL=VALUE=>VALUE: two spellings of one group or label
    within: Text | None = None
    person: Text | None = None
    weight: Text | None = None
    unlabelled: Unlabelled = "worst-case"

    def source_of(self, name: str) -> str:
        """The table's column behind a label or a group, which may be derived."""
        return self.derive[name].column if name in self.derive else name

    @field_validator("sensitive")
    @classmethod
    def _each_group_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))


class Settings(PopulationOptions):
    name: Text
    date_order: Literal["dmy", "mdy"] | None = None

    target: Text
    favourable: Text
    protected: Texts = ()
    features: Texts = ()  # if any are given, every other column is left out
    drop: Texts = ()
    categorical: Texts = ()
    allow_feature: Texts = ()
    code: Texts = ()  # COL=VALUE: in a column of numbers, a category of its own
    reasons: dict[Text, ReasonWording] = {}  # by code
    time: Text | None = None
    evidence: Literal["auto", "sealed", "cross-fitted"] = "auto"
    sealed_share: float | None = Field(None, gt=0, lt=1)
    expectations: Text | None = None  # a folder of suites
    gates: dict[Text, dict[str, JsonValue]] = {}

    limit: Texts = Field((DEFAULT_LIMIT,), min_length=1)
    confidence: float = Field(0.95, gt=0.5, lt=1)
    objective: Literal["auto", "accuracy", "balanced_accuracy", "selection_rate"] = "auto"
    cost_ratio: float | None = Field(None, gt=0)
    approve: Shares = ()
    increasing: Texts = ()
    decreasing: Texts = ()
    free: Texts = ()
    directions: Literal["auto", "given"] = "auto"
    incumbent: Text | None = None
    cutoff: float | None = None
    lower_is_better: bool = False
    tolerance: float | None = Field(None, ge=0)  # of the objective, against the incumbent
    renew: Text | None = None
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

    @field_validator("protected")
    @classmethod
    def _once_each(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.cost_ratio is not None and self.objective != "auto":
            raise ValueError("--cost-ratio sets the objective, so leave out --objective.")
        if self.objective == "selection_rate":
            if self.approve:
                raise ValueError(
                    "--objective selection_rate seeks the share, so leave out --approve."
                )
            if not any(limit.metric in _CAPS for limit in self.limits):
                raise ValueError(
                    "With --objective selection_rate, these limits would let everyone be approved. "
                    "Add one that caps the mistakes, such as --limit 'bad_rate<=0.05'."
                )
        if self.within in self.derive:
            raise ValueError("--within takes one of the table's own columns, not a derived one.")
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
