"""`fairops.tune` and `fairops.validate`."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, ParamSpec, TypeVar

import pandas as pd

from ..config.pipeline import load_settings
from ..config.settings import Settings
from ..gates.check import run_gates
from ..jobs import tuning
from ..jobs.outcome import Outcome
from ..jobs.validation import Validated
from ..population.prepare import prepare
from .arguments import Data, File, Several, Value, frame_or_path
from .watching import warn_of, watching

P = ParamSpec("P")
R = TypeVar("R")


def tune(
    data: Data | None = None,
    *,
    pipeline: File | None = None,
    target: str | None = None,
    favourable: Value | None = None,
    features: Several | None = None,
    drop: Several | None = None,
    categorical: Several | None = None,
    allow_feature: Several | None = None,
    missing: Several | None = None,
    weight: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    header: Several | None = None,
    download: Mapping[str, str] | None = None,
    keep_rows: Mapping[str, Any] | None = None,
    drop_rows: Mapping[str, Any] | None = None,
    derive: Mapping[str, Any] | None = None,
    sensitive: Several | None = None,
    intersect: bool | None = None,
    protected: Several | None = None,
    reference: Several | None = None,
    merge: Several | None = None,
    keep_group: Several | None = None,
    pool_below: float | None = None,
    limit: Several | None = None,
    confidence: float | None = None,
    evidence: Literal["auto", "sealed", "cross-fitted"] | None = None,
    sealed_share: float | None = None,
    person: str | None = None,
    time: str | None = None,
    require_certified: bool | None = None,
    expectations: File | None = None,
    gates: Mapping[str, Mapping[str, Any]] | None = None,
    name: str | None = None,
    objective: Literal["auto", "accuracy", "balanced_accuracy"] | None = None,
    cost_ratio: float | None = None,
    approve: float | Sequence[float] | None = None,
    within: str | None = None,
    unlabelled: str | None = None,
    increasing: Several | None = None,
    decreasing: Several | None = None,
    free: Several | None = None,
    directions: Literal["auto", "given"] | None = None,
    allow_sensitive_at_predict: bool | None = None,
    allow_randomised: bool | None = None,
    incumbent: str | None = None,
    cutoff: float | None = None,
    lower_is_better: bool | None = None,
    tolerance: float | None = None,
    methods: Several | None = None,
    learners: Several | None = None,
    trials: int | None = None,
    time_budget: float | None = None,
    folds: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    resume: bool | None = None,
    progress: bool = True,
) -> Outcome:
    """Tune every method, certify the best model and register it, as `fairops tune` does.

    An argument left at None takes the pipeline's value, or else its default. Where the command
    repeats an option, give one value or a list. Each gate that warns issues a `GateWarning`.

    Args:
        data: A pandas or polars DataFrame, or a file's path. Default: the pipeline's table.
        pipeline: A YAML file of these arguments, or a bundled name such as "adult".
        target: The yes-or-no column to predict.
        favourable: The label that is good for the person.
        features: The only columns that the model may read. Default: all that have no other role.
        drop: Columns to leave out.
        categorical: Columns of codes, to read as categories.
        allow_feature: Features to accept although a gate stopped them or left them out.
        missing: Codes for a missing value, as "VALUE" or "COL=VALUE".
        weight: A column of sampling weights. Rates are those of the weighted population.
        decimal: The decimal mark, where the table leaves open what 1.234 means.
        date_order: Where the table leaves open what 01/02/2024 means.
        header: The columns of a file that does not name them.
        download: The `url` and `sha256` of a table to fetch when there is no `data`.
        keep_rows: The values or range that a row must have, such as `{"age": {"min": 18}}`.
        drop_rows: The values or range that leave a row out, such as `{"status": ["void"]}`.
        derive: Labels or groups made from a column, each with `column`, `cases` and `otherwise`.
        sensitive: The columns whose groups the limits hold for.
        intersect: Limit the sensitive columns' intersections, and not each column.
        protected: Columns that are never features, and are reported but not limited.
        reference: "COL=VALUE". That column's limits only say that no group falls below this one.
        merge: "COL=A=>B", to read the group or label A as B.
        keep_group: "COL=VALUE", for a real group that is spelt like a non-answer.
        pool_below: Pool the groups under this share of the rows into one.
        limit: Such as "demographic_parity_ratio>=0.8". All must hold. Default:
            "demographic_parity_difference<=0.05".
        confidence: Of the certificate. Default: 0.95.
        evidence: Which rows vouch for the model. Default: "auto", which goes by the counts.
        sealed_share: Default: enough for 5,000 rows, within 0.25 to 0.5.
        person: The column that says whose row it is, to keep each person on one side of a split.
        time: Seal the latest rows by this column.
        require_certified: Raise `NoModelError` unless the verdict is "certified".
        expectations: A folder of your own Great Expectations suites.
        gates: Changes to the bundled gates, by name.
        name: Of the registered model. Default: the pipeline's or file's stem, else "model".
        objective: Default: accuracy, or balanced accuracy if a label is under 20% of the rows.
        cost_ratio: Seek the least cost, a wrong approval costing this many wrong refusals.
        approve: The share of people who get the favourable decision. Several are tiers.
        within: Each limit holds inside each value of this column.
        unlabelled: For rates that need outcomes, "worst-case" bounds over the blanks, and "ignore"
            speaks only of the rows that have one.
        increasing: Numbers that never lower the score when they rise.
        decreasing: Numbers that never raise the score when they rise.
        free: Numbers for which no direction is inferred.
        directions: "given" infers no direction at all. Default: "auto".
        allow_sensitive_at_predict: Let a model that reads the group win.
        allow_randomised: Let a randomised model win.
        incumbent: The decisions or scores of the system in use, to compare with.
        cutoff: If the incumbent gives scores, they are favourable from this one up.
        lower_is_better: The cut-off and below is favourable.
        tolerance: How much worse than the incumbent's an objective still counts as comparable.
        methods: Of "baseline", "decoupled", "covariance", "adversarial", "reductions" and
            "plugin". Default: all.
        learners: Default: logistic regression, LightGBM and a small MLP.
        trials: For each method. Default: the method's own count.
        time_budget: Search for this many seconds. Such a run may not repeat exactly.
        folds: Of the cross-validation. Default: 5.
        seed: Moves the folds and trials, never the sealed rows. Default: 0.
        jobs: Fits at once. Default: all cores.
        device: For the networks: "auto", "cpu" or "cuda".
        cluster: The address of a Dask scheduler to run the fits on.
        resume: Carry on an interrupted run that has the same data and settings.
        progress: Show how the rows were read, and the trials done, on standard error.

    Returns:
        The verdict, the registered model and its report. A notebook shows the report.

    Raises:
        InputError: An argument or the table is wrong.
        GateError: A gate stopped the run.
        NoModelError: No candidate may be used.

    Example:
        >>> outcome = fairops.tune(
        ...     loans,
        ...     target="repaid",
        ...     favourable="good",
        ...     sensitive="sex",
        ...     limit="demographic_parity_ratio>=0.8",
        ...     name="loans",
        ... )
        >>> outcome.verdict
        'certified'
    """
    return _tune(*_read(locals()), progress)


def _tune(settings: Settings, table: pd.DataFrame | None, progress: bool) -> Outcome:
    started = time.monotonic()
    with watching(progress, settings.time_budget, started) as watcher:
        outcome = tuning.tune(settings, table, watcher, started)
    outcome.require_verdict()
    return outcome


def _read(arguments: Mapping[str, Any]) -> tuple[Settings, pd.DataFrame | None]:
    table, path = frame_or_path(arguments.get("data"))
    options = {name: arguments.get(name) for name in Settings.model_fields} | {"data": path}
    return load_settings(arguments.get("pipeline"), options, has_table=table is not None), table


def _with_arguments_of(
    original: Callable[P, Any],
) -> Callable[[Callable[[Mapping[str, Any]], R]], Callable[P, R]]:
    """Give a function of a mapping another's parameters, for `help` and for type checkers."""
    signature = inspect.signature(original)

    def decorate(function: Callable[[Mapping[str, Any]], R]) -> Callable[P, R]:
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return function(signature.bind(*args, **kwargs).arguments)

        call.__name__ = call.__qualname__ = function.__name__
        call.__doc__, returned = function.__doc__, function.__annotations__["return"]
        call.__signature__ = signature.replace(return_annotation=returned)  # type: ignore[attr-defined]
        return call

    return decorate


@_with_arguments_of(tune)
def validate(arguments: Mapping[str, Any]) -> Validated:
    """Read a table and run the gates, as `fairops validate` does. Nothing is trained or stored.

    Each gate that warns or stops issues a `GateWarning`. A stop raises nothing: test `passed`, or
    call `require_passed()`.

    Args:
        data: A pandas or polars DataFrame, or a file's path. Default: the pipeline's table.
        pipeline: A YAML file of arguments, or a bundled name such as "adult".
        target: The yes-or-no column to predict.
        favourable: The label that is good for the person.
        sensitive: The columns whose groups the limits hold for.
        limit: Such as "demographic_parity_ratio>=0.8". The outlook says if the rows can show it.

        Every other argument is that of `tune`, so that one set serves both calls.

    Returns:
        How each column was read, the groups, the gates and the outlook for a certificate. A
        notebook shows them as a page.

    Raises:
        InputError: An argument or the table is wrong.

    Example:
        >>> found = fairops.validate(loans, target="repaid", favourable="good", sensitive="sex")
        >>> found.passed
        True
    """
    settings, table = _read(arguments)
    dataset = prepare(settings, table)
    gates = run_gates(dataset, settings)
    warn_of(gates, ("warning", "stopped"))
    return Validated(dataset, gates, settings)
