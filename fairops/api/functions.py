"""`fairops.tune` and its like. Each imports its heavy libraries only when it runs."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..config.auditing import AuditOptions, AuditPages, CheckOptions
from ..config.pipeline import checked
from ..config.settings import Settings
from .arguments import (
    Data,
    File,
    frame_or_path,
    pipeline_path,
    require_model_name,
    settings_and_table,
    takes,
)

if TYPE_CHECKING:
    from ..jobs.auditing import Audited
    from ..jobs.checking import Check
    from ..jobs.outcome import Outcome
    from ..jobs.validation import Validated
    from ..model.model import Model


@takes(Settings)
def tune(
    data: Data | None = None, *, pipeline: File | None = None, progress: bool = True, **options: Any
) -> Outcome:
    """Tune every method, certify the best model and register it, as `fairops tune` does.

    An argument left at None takes the pipeline's value, or else its default. Each gate that warns
    issues a `GateWarning`.

    Args:
        data: A pandas or polars DataFrame, or a file's path. Default: the pipeline's table.
        pipeline: A YAML file of these arguments, or a bundled name such as "adult".
        progress: Show how the rows were read, and the trials done, on standard error.
        **options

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
    settings, table = settings_and_table(data, pipeline, options)
    from ..jobs import tuning
    from .watching import watching

    started = time.monotonic()
    with watching(progress, settings.time_budget, started) as watcher:
        outcome = tuning.tune(settings, table, watcher, started)
    outcome.require_verdict()
    return outcome


@takes(Settings)
def validate(
    data: Data | None = None, *, pipeline: File | None = None, progress: bool = True, **options: Any
) -> Validated:
    """Read a table and run the gates, as `fairops validate` does. Nothing is trained or stored.

    It takes the arguments of `tune`, so that one set serves both calls. Each gate that warns or
    stops issues a `GateWarning`. A stop raises nothing: test `passed`, or call `require_passed()`.

    Args:
        data: A pandas or polars DataFrame, or a file's path. Default: the pipeline's table.
        pipeline: A YAML file of these arguments, or a bundled name such as "adult".
        progress: Has no effect here.
        **options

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
    settings, table = settings_and_table(data, pipeline, options)
    from ..gates.running import run_gates
    from ..jobs.renewing import former_schema
    from ..jobs.validation import Validated
    from ..population.prepare import prepare
    from .watching import warn_of

    dataset = prepare(settings, table, former_schema(settings))
    gates = run_gates(dataset, settings)
    warn_of(gates, ("warning", "stopped"), depth=3)
    return Validated(dataset, gates, settings)


@takes(AuditOptions, AuditPages)
def audit(data: Data | None = None, *, pipeline: File | None = None, **options: Any) -> Audited:
    """Audit any system's decisions or scores, as `fairops audit` does. It needs no model or store.

    An argument left at None takes the pipeline's value, or else its default. Each sensitive column
    is reported, and then their intersection.

    Args:
        data: A pandas or polars DataFrame, or a file's path. Default: the pipeline's table.
        pipeline: A YAML file of these arguments, or the one that tuned the model.
        **options

    Returns:
        The `verdict`, and each group's figures in the DataFrame `groups`. A notebook shows the
        page. A limit that is broken raises nothing.

    Raises:
        InputError: An argument or the table is wrong.

    Example:
        >>> found = fairops.audit(
        ...     hires,
        ...     decision="result",
        ...     favourable="hired",
        ...     sensitive=["sex", "race"],
        ...     limit="demographic_parity_ratio>=0.8",
        ... )
        >>> found.verdict
        'kept'
    """
    from ..auditing.request import load_request

    frame, path = frame_or_path(data)
    page_options = {
        name: value for name, value in options.items() if name in AuditPages.model_fields
    }
    pages = checked(AuditPages, page_options)
    request = load_request(pipeline_path(pipeline), options | {"data": path})
    if frame is not None:
        request = request.model_copy(update={"data": None})  # the page must not name that file
    from ..jobs.auditing import run_audit

    return run_audit(request, frame, **dict(pages))


@takes(CheckOptions)
def check(model: str, data: Data, **options: Any) -> Check:
    """Test a registered model on new rows, and record the result on it, as `fairops check` does.

    Args:
        model: "NAME" for its champion, "NAME@ALIAS" or "NAME/VERSION", whatever its verdict.
        data: A DataFrame or a file's path, with the model's columns and its groups. Labels are
            needed only for the objective, and for limits on rates that need outcomes.
        **options

    Returns:
        The result, whatever its `verdict`: "certified", "inconclusive" or "violated".

    Raises:
        InputError: The rows cannot be read, or the model was tuned on some of them.
        NoModelError: The name has no champion.

    Example:
        >>> result = fairops.check("loans", "april.csv", against="loans/1")
        >>> result.verdict, [drift.column for drift in result.drift]
        ('certified', [])
    """
    require_model_name(model, "model")
    frame, path = frame_or_path(data)
    given = checked(CheckOptions, options)
    from ..jobs.checking import run_check
    from ..population.new_rows import CheckRequest

    rows = Path(path or "") if frame is None else frame
    request = CheckRequest(rows, **given.model_dump(exclude={"against", "out"}))
    return run_check(model, request, against=given.against, out=given.out)


def load(model: str, *, allow_uncertified: bool = False) -> Model:
    """Load a registered model, from `MLFLOW_TRACKING_URI` or else the working directory's store.

    Args:
        model: "NAME" for its champion, "NAME@ALIAS" or "NAME/VERSION".
        allow_uncertified: Load a version that is not certified.

    Returns:
        The same kind of object as `outcome.model`, with `predict` and `decisions`.

    Raises:
        InputError: There is no such store, name, alias or version.
        NoModelError: The name has no champion, or the version is not certified.

    Example:
        >>> model = fairops.load("loans@champion")
        >>> decisions, scores = model.predict(applicants)
    """
    require_model_name(model, "model")
    from ..tracking.registry import resolve

    return resolve(model, allow_uncertified=allow_uncertified).load()
