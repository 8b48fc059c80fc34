"""`fairops.audit`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from ..auditing.request import load_request
from ..jobs.auditing import Audited, run_audit
from .arguments import Data, File, Several, Value, frame_or_path


def audit(
    data: Data | None = None,
    *,
    pipeline: File | None = None,
    decision: str | None = None,
    favourable: Value | None = None,
    score: str | None = None,
    cutoff: float | None = None,
    approve: float | None = None,
    lower_is_better: bool | None = None,
    target: str | None = None,
    target_favourable: Value | None = None,
    count: str | None = None,
    weight: str | None = None,
    person: str | None = None,
    missing: Several | None = None,
    decimal: Literal["point", "comma"] | None = None,
    header: Several | None = None,
    download: Mapping[str, str] | None = None,
    keep_rows: Mapping[str, Any] | None = None,
    drop_rows: Mapping[str, Any] | None = None,
    derive: Mapping[str, Any] | None = None,
    sensitive: Several | None = None,
    reference: Several | None = None,
    merge: Several | None = None,
    keep_group: Several | None = None,
    pool_below: float | None = None,
    limit: Several | None = None,
    intersect: bool | None = None,
    confidence: float | None = None,
    out: File | None = None,
    local_law_144: File | None = None,
    exclude_small: bool = False,
) -> Audited:
    """Audit any system's decisions or scores, as `fairops audit` does. It needs no model or store.

    An argument left at None takes the pipeline's value, or else its default. Where the command
    repeats an option, give one value or a list.

    Args:
        data: A pandas or polars DataFrame, or a file's path. Default: the pipeline's table.
        pipeline: A YAML file of these arguments, or the one that tuned the model.
        decision: The column of decisions, which has at most two values.
        favourable: The decision that a person would want.
        score: A column of scores, in place of `decision` and `favourable`.
        cutoff: Scores are favourable from this one up. Default: strictly above the median.
        approve: Put the cut-off where it favours this share of people, as nearly as ties allow.
        lower_is_better: The cut-off and below is favourable.
        target: The column of true outcomes, which adds error rates.
        target_favourable: The outcome that deserves the favourable decision.
        count: A column that says how many decisions each row stands for.
        weight: A column of sampling weights. Rates are those of the weighted population.
        person: The column that says whose row it is. One person's rows count as one in intervals.
        missing: Codes for a missing value, as "VALUE" or "COL=VALUE".
        decimal: The decimal mark, where the table leaves open what 1.234 means.
        header: The columns of a file that does not name them.
        download: The `url` and `sha256` of a table to fetch when there is no `data`.
        keep_rows: The values or range that a row must have, such as `{"year": [2025]}`.
        drop_rows: The values or range that leave a row out, such as `{"stage": ["withdrew"]}`.
        derive: Decisions or groups made from a column, each with `column`, `cases` and `otherwise`.
        sensitive: The columns of groups. Each is reported, and then their intersection.
        reference: "COL=VALUE". Compare with this group, and let others be above it.
        merge: "COL=A=>B", to read the group or decision A as B.
        keep_group: "COL=VALUE", for a real group that is spelt like a non-answer.
        pool_below: Pool the groups under this share of the rows into one.
        limit: Such as "demographic_parity_ratio>=0.8". Without one there is no verdict.
        intersect: Limit the sensitive columns' intersections, and not each column.
        confidence: Of intervals and bounds. Default: 0.95.
        out: Also write the audit as an HTML page here.
        local_law_144: Also write the summary of New York City's Local Law 144 here, as HTML.
        exclude_small: Leave categories of under 2% out of that summary's ratios.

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
    arguments = dict(locals())
    frame, arguments["data"] = frame_or_path(data)
    request = load_request(Path(pipeline) if pipeline else None, arguments)
    if frame is not None:
        request = request.model_copy(update={"data": None})  # the page must not name that file
    return run_audit(
        request, frame, out=out, local_law_144=local_law_144, exclude_small=exclude_small
    )
