"""The options that `tune` and `validate` share. Each is also a key of the pipeline file."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

DECIMAL_HELP = "'point' or 'comma', where the file leaves open what 1.234 means."
DATE_ORDER_HELP = "'dmy' or 'mdy', where the file leaves open what 01/02/2024 means."

# For each panel: the setting's name, its type, the word for its value, and its help.
_PANELS: dict[str, list[tuple[str, Any, str | None, str]]] = {
    "Table": [
        ("data", str, "FILE", "CSV or TSV (compressed too), Parquet, Excel or ARFF."),
        ("target", str, "COL", "The yes-or-no column to predict."),
        ("favourable", str, "VALUE", "The label that is good for the person. Quote '>50K'."),
        ("drop", list[str], "COL", "Leave a column out. Repeatable."),
        ("categorical", list[str], "COL", "Read a column of codes as categories. Repeatable."),
        ("allow_feature", list[str], "COL", "Accept a feature that was stopped or left out."),
        ("missing", list[str], "[COL=]VALUE", "A code for a missing value. Repeatable."),
        ("weight", str, "COL", "Sampling weights: rates are those of the weighted population."),
        ("decimal", str, "MARK", DECIMAL_HELP),
        ("date_order", str, "ORDER", DATE_ORDER_HELP),
    ],
    "Groups": [
        ("sensitive", list[str], "COL", "The limits hold for this column's groups. Repeatable."),
        ("within", str, "COL", "Each limit holds inside each value of this column."),
        ("unlabelled", str, "HOW", "For rates that need outcomes: 'worst-case' or 'ignore'."),
        ("intersect", bool, None, "Limit the sensitive columns' intersections instead."),
        ("protected", list[str], "COL", "Never a feature; reported, not limited. Repeatable."),
        ("reference", list[str], "COL=VALUE", "No group may fall below this one. Repeatable."),
        ("merge", list[str], "COL=A=>B", "Read the group or label A as B. Repeatable."),
        ("keep_group", list[str], "COL=VALUE", "A real group, spelt like a non-answer."),
        ("pool_below", float, "SHARE", "Pool the groups under this share of the rows into one."),
    ],
    "Limit and certificate": [
        (
            "limit",
            list[str],
            "EXPR",
            "Such as 'equalized_odds_difference<=0.1' or 'demographic_parity_ratio>=0.8', in "
            "quotes. Repeatable; all must hold. Default: 'demographic_parity_difference<=0.05'.",
        ),
        ("confidence", float, "LEVEL", "Of the certificate. Default: 0.95."),
        ("evidence", str, "KIND", "'sealed' or 'cross-fitted'. Default: 'auto', by the counts."),
        ("sealed_share", float, "SHARE", "Default: enough for 5,000 rows, within 0.25 to 0.5."),
        ("person", str, "COL", "Keep a person's rows on one side of every split."),
        ("time", str, "COL", "Seal the latest rows by this column."),
        ("require_certified", bool, None, "Exit with status 4 unless the verdict is certified."),
    ],
    "Model": [
        ("name", str, "NAME", "The registered model. Default: the pipeline's or the file's stem."),
        (
            "objective",
            str,
            "NAME",
            "'accuracy' or 'balanced_accuracy'. Default: the second if a label is under 20%.",
        ),
        ("cost_ratio", float, "R", "Least cost, a wrong approval costing R wrong refusals."),
        (
            "approve",
            str,
            "SHARES",
            "Favour this share of people. Several, as in 0.2,0.5, are tiers.",
        ),
        ("increasing", list[str], "COL", "Raising this number never lowers the score. Repeatable."),
        ("decreasing", list[str], "COL", "Raising this number never raises the score. Repeatable."),
        ("free", list[str], "COL", "Infer no direction for this column. Repeatable."),
        ("directions", str, "HOW", "'given' infers no direction at all. Default: 'auto'."),
        ("allow_sensitive_at_predict", bool, None, "Let a model that reads the group win."),
        ("allow_randomised", bool, None, "Let a randomised model win."),
    ],
    "The system in use": [
        ("incumbent", str, "COL", "Its decisions or scores, to compare with. Not a feature."),
        ("cutoff", float, "X", "If those are scores: favourable from this one up."),
        ("lower_is_better", bool, None, "The cut-off and below is favourable."),
        ("tolerance", float, "X", "How much worse an objective still counts as comparable."),
    ],
    "Search": [
        (
            "methods",
            list[str],
            "A,B",
            "Of baseline, decoupled, covariance, adversarial, reductions, plugin. Default: all.",
        ),
        ("learners", list[str], "A,B", "Default: logistic regression, LightGBM and a small MLP."),
        ("trials", int, "N", "For each method. Default: the method's own count."),
        ("time_budget", float, "SECONDS", "Search for this long. Such a run may not repeat."),
        ("folds", int, "N", "Default: 5."),
        ("seed", int, "N", "Moves the folds and trials, never the sealed rows. Default: 0."),
        ("jobs", int, "N", "Fits at once. Default: all cores."),
        ("device", str, "DEVICE", "For the networks: 'auto', 'cpu' or 'cuda'."),
        ("cluster", str, "ADDRESS", "Run the fits on this Dask scheduler."),
        ("resume", bool, None, "Carry on an interrupted run with the same data and settings."),
    ],
}
_PIPELINE = typer.Argument(
    metavar="PIPELINE",
    help="A YAML file or a bundled name. Options override it. With neither it nor --data: adult.",
    show_default=False,
)


def _parameter(name: str, kind: Any, about: Any) -> inspect.Parameter:
    # None means "not given", which lets the pipeline's value or the default through.
    annotation = Annotated[kind | None, about]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _flag(name: str, kind: Any) -> str:
    """A switch has a `--no-` form, which turns a pipeline's `true` off."""
    spelt = name.replace("_", "-")
    return f"--{spelt}/--no-{spelt}" if kind is bool else f"--{spelt}"


def _options() -> list[inspect.Parameter]:
    return [
        _parameter(
            name,
            kind,
            typer.Option(
                _flag(name, kind),
                metavar=word,
                help=text,
                rich_help_panel=panel,
                show_default=False,
            ),
        )
        for panel, options in _PANELS.items()
        for name, kind, word, text in options
    ]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the pipeline and its options, in place of its parameter `settings`."""
    options = _options()
    # The command's module need not import Settings, which is slow, just to name it.
    signature = inspect.signature(command, eval_str=True, locals={"Settings": object})
    own = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in signature.parameters.items()
        if name != "settings"
    ]

    @wraps(command)
    def parsed(pipeline: str | None, **given: Any) -> None:
        from ..config.pipeline import load_settings

        flags = {option.name: given.pop(option.name) for option in options}
        flags = {name: value for name, value in flags.items() if value != []}
        command(settings=load_settings(pipeline, flags), **given)

    parameters = [_parameter("pipeline", str, _PIPELINE), *options, *own]
    parsed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    parsed.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return parsed
