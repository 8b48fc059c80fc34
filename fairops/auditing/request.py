"""From an audit's options and any pipeline file, to what is audited."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from ..config.auditing import AuditOptions
from ..config.options import Texts, Trait, names_with
from ..config.pipeline import checked, find_pipeline, read_pipeline
from ..config.settings import Settings, parse_limits
from ..errors import InputError, did_you_mean
from ..fairness.limits import Limit
from ..population.attributes import ValueRules

_ADDED_TO = names_with(Trait.ADDS, AuditOptions)
OPTIONS = tuple(AuditOptions.model_fields)
_CUTTING = ("cutoff", "approve", "lower_is_better")


class Request(AuditOptions):
    """An audit's options, checked against each other."""

    # A pipeline that tuned a model may speak of columns that a file of its decisions lacks.
    target_is_optional: bool = False
    optional_missing: Texts = ()

    @property
    def limits(self) -> tuple[Limit, ...]:
        return parse_limits(self.limit)

    @property
    def needs_outcomes(self) -> list[Limit]:
        return [limit for limit in self.limits if limit.needs_outcomes]

    @property
    def roles(self) -> list[str]:
        """The columns that have a role, derived ones by their own names."""
        single = (
            self.decision,
            self.score,
            self.target,
            self.person,
            self.weight,
            self.count,
            self.within,
        )
        return [*filter(None, single), *self.sensitive]

    @model_validator(mode="after")
    def _has_decisions(self) -> Self:
        if (self.decision is None) == (self.score is None):
            raise ValueError("Name either a column of decisions with --decision, or --score.")
        if self.decision and self.favourable is None:
            raise ValueError("Name the decision that a person would want with --favourable.")
        if self.decision and (self.cutoff is not None or self.approve or self.lower_is_better):
            raise ValueError(
                "--cutoff, --approve and --lower-is-better turn a score into decisions. Name its "
                "column with --score, in place of --decision."
            )
        if self.score and self.favourable is not None:
            raise ValueError(
                "A score has no --favourable value: high scores are favourable, or low ones with "
                "--lower-is-better. The true outcome's is --target-favourable."
            )
        if self.cutoff is not None and self.approve:
            raise ValueError("--approve sets the cut-off, so leave out --cutoff.")
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.target is None) != (self.target_favourable is None):
            raise ValueError(
                "--target and --target-favourable go together: the column of true outcomes, and "
                "its favourable value."
            )
        for column in self.roles:
            if self.roles.count(column) > 1:
                raise ValueError(f"The column {column!r} is named twice. Give each one role.")
        if self.count and self.person:
            raise ValueError("With --count a row stands for many people, so leave out --person.")
        if not 0.5 < self.confidence < 1:
            raise ValueError("--confidence must lie between 0.5 and 1: write 95% as 0.95.")
        return self

    @model_validator(mode="after")
    def _can_be_tested(self) -> Self:
        for limit in self.limits:
            if not limit.allowed:
                raise ValueError(f"No sample can show '{limit}', as it allows no gap. Loosen it.")
        if self.target is None and self.needs_outcomes:
            raise ValueError(
                f"'{self.needs_outcomes[0]}' needs the true outcomes. Add --target and "
                "--target-favourable, or limit demographic parity, which needs none."
            )
        return self


def load_request(pipeline: str | Path | None, overrides: Mapping[str, Any]) -> Request:
    """A pipeline's keys, if any, under `overrides`. An override of None is not given."""
    flags = {name: overrides[name] for name in OPTIONS if overrides.get(name) is not None}
    path = find_pipeline(pipeline) if pipeline else None
    stored = _from_pipeline(path, flags) if path else {}
    request = checked(Request, stored | flags, path, flags)
    kept = checked(Request, stored | flags | _only(stored, _ADDED_TO), path)
    # A pipeline may merge columns that this audit does not read, but a flag that does is a slip.
    flagged = {key: getattr(request, key) for key in _ADDED_TO if key in flags}
    given = ValueRules(request.derive, **flagged)
    labels = [*filter(None, (request.decision, request.target))]
    given.require_known(labels, [*request.sensitive, *filter(None, [request.within])])
    joined = {}
    for key in _ADDED_TO:
        values = (*getattr(kept, key), *getattr(request, key))
        joined[key] = tuple(dict.fromkeys(values))
    return request.model_copy(update=joined)


def _from_pipeline(path: Path, flags: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that concern this audit, so that the file that tuned a model can audit it too."""
    stored, known = read_pipeline(path), {*OPTIONS, *Settings.model_fields}
    for key in stored:
        if key not in known:
            raise InputError(f"{path} has the unknown key {key!r}.{did_you_mean(key, known)}")
    values = _only(stored, OPTIONS)
    values["optional_missing"] = stored.get("missing", ())
    if "target" in stored and flags.get("target", stored["target"]) == stored["target"]:
        values.setdefault("target_favourable", stored.get("favourable"))
        values["target_is_optional"] = not flags.keys() & {"target", "target_favourable"}

    unwanted: set[str] = set()
    if flags.keys() & {"decision", "score"}:
        unwanted |= {"decision", "score"}
    if flags.get("decision") == stored.get("target") and "decision" in flags:
        unwanted |= {"target", "target_favourable"}  # the labels themselves are being audited
    score = flags.get("score", None if "decision" in flags else stored.get("score"))
    if score:
        unwanted.add("favourable")
    if not score or score not in (stored.get("score"), stored.get("incumbent")):
        unwanted |= {*_CUTTING}  # they are about another column
    if flags.keys() & {"cutoff", "approve"}:
        unwanted |= {"cutoff", "approve"}
    if "score" not in stored and "cutoff" in stored:
        unwanted.add("approve")  # the new model's share, beside the incumbent's cut-off
    return {key: value for key, value in values.items() if key not in unwanted}


def _only(values: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: values[key] for key in keys if key in values}
