"""Everything that a run can be told, by flag, by pipeline file or from Python."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import JsonValue, field_validator, model_validator

from .options import (
    Record,
    Shares,
    Text,
    Texts,
    Trait,
    groups,
    in_use,
    judging,
    model,
    output,
    search,
    table,
)
from .records import Derived, Download, Match, ReasonWording

if TYPE_CHECKING:
    from ..fairness.limits import Limit

# What MLflow, a bento's tag, NAME@ALIAS and NAME/VERSION can all take.
NAME_LENGTH = 63
_NAME = re.compile(r"[a-z0-9]([a-z0-9._-]*[a-z0-9])?")

Unlabelled = Literal["worst-case", "ignore"]
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]
DECIMAL_HELP = "'point' or 'comma', where the table leaves open what 1.234 means."
DATE_ORDER_HELP = "'dmy' or 'mdy', where the table leaves open what 01/02/2024 means."
UNLABELLED_HELP = (
    "For rates that need outcomes: 'worst-case' assumes the worst of the blank ones, and 'ignore' "
    "leaves those rows out."
)


def parse_limits(texts: tuple[str, ...]) -> tuple[Limit, ...]:
    """Each limit once, in the order given."""
    from ..fairness.limits import Limit

    return tuple(dict.fromkeys(map(Limit.parse, texts)))


class PopulationOptions(Record):
    """Where a table is, and who its rows are. Every command that judges rows takes these."""

    data: Text | None = table(
        None,
        "FILE",
        "CSV, Parquet, Excel, SAS, Stata, SPSS or ARFF.",
        Trait.OF_ONE_RUN,
        Trait.INCIDENTAL,
    )
    download: Download | None = table(
        None,
        None,
        "The `url` and `sha256` of a table to fetch when there is no `data`.",
        Trait.OF_ONE_RUN,
        Trait.QUOTES_VALUES,
    )
    header: Texts = table((), None, "The columns of a file that does not name them.")
    decimal: DecimalMark | None = table(None, "MARK", DECIMAL_HELP, Trait.DATA_OPTION)
    missing: Texts = table(
        (),
        "[COL=]VALUE",
        "A code for a missing value.",
        Trait.ADDS,
        Trait.QUOTES_VALUES,
        Trait.DATA_OPTION,
    )
    keep_rows: dict[Text, Match] = table(
        {},
        None,
        'The values or range that a row must have, such as `{"age": {"min": 18}}`.',
        Trait.QUOTES_VALUES,
    )
    drop_rows: dict[Text, Match] = table(
        {},
        None,
        'The values or range that leave a row out, such as `{"status": ["void"]}`.',
        Trait.QUOTES_VALUES,
    )
    derive: dict[Text, Derived] = table(
        {},
        None,
        "Labels or groups made from a column, with `column`, `cases` and `otherwise`.",
        Trait.QUOTES_VALUES,
    )
    weight: Text | None = table(
        None, "COL", "Sampling weights. Rates are those of the weighted population."
    )
    person: Text | None = table(
        None,
        "COL",
        "The column of people or clusters, if they have several rows.",
        Trait.DATA_OPTION,
    )

    sensitive: Texts = groups(..., "COL", "The limits hold for this column's groups.", min_length=1)
    intersect: bool = groups(False, "", "Limit the sensitive columns' intersections, not each one.")
    within: Text | None = groups(None, "COL", "Each limit holds inside each value of this column.")
    reference: Texts = groups(
        (),
        "COL=VALUE",
        "Limit only how much worse off than this group the others are.",
    )
    merge: Texts = groups(
        (),
        "COL=A=>B",
        "Read the group or label A as B.",
        Trait.ADDS,
        Trait.QUOTES_VALUES,
        Trait.DATA_OPTION,
    )
    keep_group: Texts = groups(
        (),
        "COL=VALUE",
        "A real group that is spelt like a non-answer.",
        Trait.ADDS,
        Trait.QUOTES_VALUES,
        Trait.DATA_OPTION,
    )
    pool_below: float | None = groups(
        None,
        "SHARE",
        "Pool the groups, or strata, under this share of the rows.",
        Trait.DATA_OPTION,
        gt=0,
        lt=0.5,
    )
    unlabelled: Unlabelled = judging("worst-case", "HOW", UNLABELLED_HELP)

    def source_of(self, name: str) -> str:
        """The table's column behind a label or a group, which may be derived."""
        return self.derive[name].column if name in self.derive else name

    @field_validator("sensitive", "protected", check_fields=False)
    @classmethod
    def _each_group_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))


class Settings(PopulationOptions):
    """The options of `tune` and `validate`."""

    target: Text = table(..., "COL", "The yes-or-no column to predict.")
    favourable: Text = table(..., "VALUE", "The label that is good for the person, such as '>50K'.")
    date_order: DateOrder | None = table(None, "ORDER", DATE_ORDER_HELP, Trait.DATA_OPTION)
    features: Texts = table(
        (), None, "The only columns that the model may read. Default: all that have no other role."
    )
    drop: Texts = table((), "COL", "Leave a column out.", Trait.ADDS, Trait.DATA_OPTION)
    categorical: Texts = table(
        (), "COL", "Read a column of codes as categories.", Trait.ADDS, Trait.DATA_OPTION
    )
    order: dict[Text, Texts] = table(
        {},
        None,
        'Ordered categories, lowest first, such as `{"grade": ["low", "high"]}`.',
        Trait.QUOTES_VALUES,
        Trait.DATA_OPTION,
    )
    code: Texts = table(
        (),
        "COL=VALUE",
        "Read this number as a code, not an amount. COL=none guesses no codes.",
        Trait.ADDS,
        Trait.QUOTES_VALUES,
        Trait.DATA_OPTION,
    )
    allow_feature: Texts = table(
        (),
        "COL",
        "Accept a feature that was stopped, left out, or protected for its name.",
        Trait.ADDS,
        Trait.DATA_OPTION,
    )
    expectations: Text | None = table(
        None, None, "A folder of your own Great Expectations suites.", Trait.INCIDENTAL
    )
    gates: dict[Text, dict[str, JsonValue]] = table(
        {}, None, "Changes to the bundled gates, by name.", Trait.QUOTES_VALUES
    )
    protected: Texts = groups(
        (), "COL", "Never a feature. It is reported, but not limited.", Trait.ADDS
    )

    limit: Texts = judging(
        ("demographic_parity_difference<=0.05",),
        "EXPR",
        "Such as 'demographic_parity_ratio>=0.8' or 'bad_rate<=0.05', in quotes. All must hold.",
        min_length=1,
    )
    confidence: float = judging(0.95, "LEVEL", "The certificate's confidence.", gt=0.5, lt=1)
    evidence: Literal["auto", "sealed", "cross-fitted"] = judging(
        "auto",
        "KIND",
        "'sealed' sets test rows aside, 'cross-fitted' holds out each row in turn, and 'auto' "
        "seals only large tables.",
    )
    sealed_share: float | None = judging(
        None,
        "SHARE",
        "The share to seal. Default: 5,000 rows, within 0.25 to 0.5.",
        Trait.DATA_OPTION,
        gt=0,
        lt=1,
    )
    time: Text | None = judging(
        None, "COL", "Seal the latest rows by this column.", Trait.DATA_OPTION
    )
    require_certified: bool = judging(
        False,
        "",
        "Fail unless the verdict is certified: status 4, or NoModelError.",
        Trait.INCIDENTAL,
    )

    name: Text = model(..., "NAME", "The registered model. Default: the pipeline's or file's stem.")
    renew: Text | None = model(
        None,
        "MODEL",
        "Use this version's name and settings on a new table.",
        Trait.OF_ONE_RUN,
    )
    new_people: bool = model(
        False,
        "",
        "None of these people trained the renewed model, or one that it leans on. So lean on it, "
        "and change few decisions.",
        Trait.OF_ONE_RUN,
    )
    objective: Literal["auto", "accuracy", "balanced_accuracy", "selection_rate"] = model(
        "auto",
        "NAME",
        "'accuracy', 'balanced_accuracy', or 'selection_rate' to approve as many as the limits "
        "allow. 'auto' takes the first, or the second if a label is under 20% of the rows.",
    )
    cost_ratio: float | None = model(
        None, "R", "Seek the least cost, a wrong approval costing this many wrong refusals.", gt=0
    )
    approve: Shares = model(
        (), "SHARES", "Favour this share of people. Several, as in 0.25,0.5, are cumulative tiers."
    )
    unlabelled_odds: float | None = model(
        None,
        "X",
        "In training, a row with no outcome has X times the odds of a like row with one. 1 turns "
        "this off. Default: 0.25; 4 if those who looked worst have the outcomes; 0 under a "
        "worst-case cap on mistakes.",
        Trait.DATA_OPTION,
        ge=0,
        allow_inf_nan=False,
    )
    increasing: Texts = model((), "COL", "Raising this number never lowers the score.", Trait.ADDS)
    decreasing: Texts = model((), "COL", "Raising this number never raises the score.", Trait.ADDS)
    free: Texts = model(
        (),
        "COL",
        "Infer no direction for this column, and let the adjustment use it in any way.",
        Trait.ADDS,
    )
    directions: Literal["auto", "given"] = model(
        "auto", "HOW", "'auto' infers the clear directions, and 'given' infers none."
    )
    reasons: dict[Text, ReasonWording] = model(
        {},
        None,
        "Your reason codes, each with `columns`, and `text`, `high`, `low` or `missing`.",
        Trait.QUOTES_VALUES,
    )
    allow_sensitive_at_predict: bool = model(False, "", "Let a model that reads the group win.")

    incumbent: Text | None = in_use(
        None,
        "COL",
        "The decisions or scores of the system in use. A fairer model is sought.",
        Trait.OF_ONE_RUN,
    )
    adjust: Text | None = in_use(
        None,
        "COL",
        "Keep this score, and add a table of points to it only if the limits need one. With "
        "--cutoff or --approve.",
    )
    cutoff: float | None = in_use(
        None, "X", "If either is a score: favourable from this one up.", Trait.OF_ONE_RUN
    )
    lower_is_better: bool = in_use(
        False, "", "The cut-off and below is favourable.", Trait.OF_ONE_RUN
    )
    tolerance: float | None = in_use(
        None,
        "X",
        "How much of the incumbent's objective may be given up. Default: 0.",
        Trait.OF_ONE_RUN,
        ge=0,
    )

    methods: Texts | None = search(
        None,
        "A,B",
        "Of baseline, decoupled, covariance, adversarial, reductions and plugin. Default: all.",
        Trait.OF_ONE_RUN,
    )
    learners: Texts | None = search(
        None,
        "A,B",
        "'scorecard' alone gives a points table. Default: lightgbm, logistic, mlp and scorecard.",
    )
    trials: int | None = search(
        None, "N", "For each method. Default: more for the promising ones.", Trait.OF_ONE_RUN, ge=1
    )
    time_budget: float | None = search(
        None,
        "SECONDS",
        "Search for this many seconds. Such a run may not repeat exactly.",
        Trait.OF_ONE_RUN,
        gt=0,
    )
    folds: int = search(5, "N", "Folds of the cross-validation.", ge=2, le=20)
    seed: int = search(0, "N", "Moves the folds and trials, never the sealed rows.", ge=0, lt=2**31)
    jobs: int | None = search(
        None, "N", "Fits at once. Default: all cores.", Trait.OF_ONE_RUN, Trait.INCIDENTAL, ge=1
    )
    device: str = search(
        "auto", "DEVICE", "For the networks: 'auto', 'cpu' or 'cuda'.", Trait.OF_ONE_RUN
    )
    cluster: str | None = search(
        None, "ADDRESS", "Run the fits on this Dask scheduler.", Trait.OF_ONE_RUN, Trait.INCIDENTAL
    )
    resume: bool = search(
        False,
        "",
        "Carry on an interrupted run with the same data and settings.",
        Trait.OF_ONE_RUN,
        Trait.INCIDENTAL,
    )
    # It is never stored, so it can differ when a run is resumed.
    verbose: bool = output(
        False,
        "",
        "Also print the columns, the front and the other details.",
        Trait.INCIDENTAL,
        exclude=True,
    )

    @property
    def limits(self) -> tuple[Limit, ...]:
        return parse_limits(self.limit)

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
        limits = parse_limits(texts)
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

    @model_validator(mode="before")
    @classmethod
    def _without_retired_keys(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The stored settings and the pipeline files of earlier releases may have this key."""
        return {key: value for key, value in given.items() if key != "allow_randomised"}

    @model_validator(mode="after")
    def _adjusts_one_score(self) -> Self:
        score = self.adjust
        if not score:
            return self
        if self.incumbent:
            raise ValueError(
                "--adjust keeps the system in use, and --incumbent seeks another. Give one of them."
            )
        if (self.cutoff is None) == (not self.approve):
            raise ValueError(
                "--adjust takes one of --cutoff, the score that is favourable today, and "
                "--approve, the share to favour."
            )
        if self.objective == "selection_rate":
            raise ValueError("--adjust keeps the share favoured, so leave out --objective.")
        for option in ("methods", "learners", "trials", "time_budget", "cluster"):
            if getattr(self, option):
                flag = option.replace("_", "-")
                raise ValueError(f"--adjust searches for no model, so leave out --{flag}.")
        against = self.increasing if self.lower_is_better else self.decreasing
        coded = [option.rpartition("=")[0] for option in self.code]
        if score in (*against, *self.free, *self.categorical, *self.order, *coded, self.within):
            raise ValueError(
                f"--adjust reads {score!r} as a number, of which more is better unless you add "
                "--lower-is-better. No other option may say how to read it, but --missing."
            )
        if any(score in wording.columns for wording in self.reasons.values()):
            raise ValueError(
                f"A reason cannot name {score!r}, since a score is no cause. The model that made "
                "it must give the reasons for it."
            )
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.cost_ratio is not None and self.objective != "auto":
            raise ValueError("--cost-ratio sets the objective, so leave out --objective.")
        if self.objective == "selection_rate":
            if self.approve:
                raise ValueError(
                    "--objective selection_rate seeks the share, so leave out --approve."
                )
            if not any(limit.caps_mistakes for limit in self.limits):
                raise ValueError(
                    "With --objective selection_rate, these limits would let everyone be approved. "
                    "Add one that caps the mistakes, such as --limit 'bad_rate<=0.05'."
                )
        if self.new_people and not self.renew:
            raise ValueError("--new-people goes with --renew.")
        if self.within in self.order:
            raise ValueError("Each value of --within is a stratum, so that column takes no order.")
        if self.within in self.derive:
            raise ValueError("--within takes one of the table's own columns, not a derived one.")
        if self.tolerance is not None and not self.incumbent:
            raise ValueError("--tolerance goes with --incumbent.")
        describes_a_score = self.cutoff is not None or self.lower_is_better
        if describes_a_score and not (self.incumbent or self.adjust):
            flag = "--lower-is-better" if self.cutoff is None else "--cutoff"
            raise ValueError(f"{flag} goes with --incumbent or --adjust.")
        directed = Counter([*set(self.increasing), *set(self.decreasing), *set(self.free)])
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
