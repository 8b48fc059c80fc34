"""Counts the runs that have tested a model on one table's people.

Running again until a model passes would void the certificate, so each look is on record before it
is taken. The record is kept on the experiment and on the registered model, which outlast the run.
"""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256

from mlflow import MlflowClient
from mlflow.entities import ViewType

from ..config.settings import Settings
from ..data.dataset import Dataset
from ..fairness.limits import Limit
from ..model import coerce
from ..selection.findings import Findings
from .client import HIDDEN, every
from .family import search

_LOOK_TAG = f"{HIDDEN}look"  # on the run from its start; elsewhere with ".RUN_ID" added
_LOOKED_TAG, _FAILED_TAG = "fairops.looked", "fairops.failed"  # as 0.1.0 wrote them on its runs


@dataclass(frozen=True)
class Look:
    number: int
    second_chance: bool  # an earlier look failed one of these limits


@dataclass(frozen=True)
class _Record:
    run_id: str
    data_hash: str
    people: str | None = None  # their fingerprint
    groups: list[str] | None = None  # `_group_keys`; None if it is not known which they were
    at: int = 0  # in nanoseconds; 0 until the look is taken
    failed: list[str] = field(default_factory=list)  # limits

    def to_text(self) -> str:
        return json.dumps(asdict(self))

    def is_of_same_people(self, other: _Record) -> bool:
        return self.data_hash == other.data_hash

    def failed_as_much(self, groups: list[str], limits: tuple[Limit, ...]) -> bool:
        # To show a tighter limit is to show the one that failed.
        return (self.groups is None or bool(set(self.groups) & set(groups))) and any(
            now.metric == before.metric and now.allowed <= before.allowed
            for before in map(Limit.parse, self.failed)
            for now in limits
        )


def look_tags(run_id: str, settings: Settings, dataset: Dataset) -> dict[str, str]:
    """For a new run: whom it would look at."""
    columns = [each for name in settings.sensitive for each in (name, settings.source_of(name))]
    keys = _group_keys(columns, dataset.held_out.groups.names)
    return {_LOOK_TAG: _Record(run_id, dataset.hash, None, keys).to_text()}


def people_of(client: MlflowClient, run_id: str) -> str | None:
    """The fingerprint of the people whom a run tuned on, even if the run is gone."""
    return next((r.people for r in _kept(client) if r.run_id == run_id), None)


def has_looked(client: MlflowClient, run_id: str) -> bool:
    return bool((own := _own(client, run_id)) and own.at)


def take_look(client: MlflowClient, run_id: str, settings: Settings, dataset: Dataset) -> Look:
    """A resumed run keeps its place: it tests the same ladder again."""
    own = _own(client, run_id) or _Record(run_id, dataset.hash)
    own = replace(own, at=own.at or time.time_ns())
    _keep(client, own)
    kept = [record for record in _kept(client) if record.is_of_same_people(own)]
    # 0.1.0 kept no fingerprint, so its looks are known by the hash of any of these tables.
    old = [r for each in {record.data_hash for record in kept} for r in _of_0_1_0(client, each)]
    records = {record.run_id: record for record in (*old, *kept)}.values()
    earlier = [r for r in records if r.run_id != run_id and r.at <= own.at]
    again = any(record.failed_as_much(own.groups or [], settings.limits) for record in earlier)
    return Look(len(earlier) + 1, again)


def record_look(client: MlflowClient, run_id: str, settings: Settings, findings: Findings) -> None:
    if findings.certificate.verdict != "certified" and (own := _own(client, run_id)):
        first = [evidence for rung in findings.ladder[:1] for evidence in rung.evidence or ()]
        failed = {str(e.limit) for e in (*first, *findings.certificate.evidence) if not e.shown}
        _keep(client, replace(own, failed=sorted(failed or settings.limit)))


def keep_with_model(client: MlflowClient, run_id: str, name: str) -> None:
    """So that the look still counts once its whole experiment has been deleted."""
    if (own := _own(client, run_id)) and own.at:
        client.set_registered_model_tag(name, f"{_LOOK_TAG}.{run_id}", own.to_text())


def _own(client: MlflowClient, run_id: str) -> _Record | None:
    text = client.get_run(run_id).data.tags.get(_LOOK_TAG)
    return _Record(**json.loads(text)) if text else None


def _keep(client: MlflowClient, record: _Record) -> None:
    client.set_tag(record.run_id, _LOOK_TAG, record.to_text())
    experiment = client.get_run(record.run_id).info.experiment_id
    client.set_experiment_tag(experiment, f"{_LOOK_TAG}.{record.run_id}", record.to_text())


def _kept(client: MlflowClient) -> Iterator[_Record]:
    experiments = every(client.search_experiments, view_type=ViewType.ALL)
    for holder in (*every(client.search_registered_models), *experiments):
        for key, text in holder.tags.items():
            if key.startswith(_LOOK_TAG):
                yield _Record(**json.loads(text))


def _of_0_1_0(client: MlflowClient, data_hash: str) -> Iterator[_Record]:
    """From its versions, which outlast `mlflow gc`, and then from its runs, which say more."""
    same = f"tags.data_hash = '{data_hash}'"
    for entry in every(client.search_model_versions, filter_string=same):
        if "evidence" not in entry.tags:
            failed = []
            with suppress(KeyError, ValueError):  # edited by hand
                if entry.tags["verdict"] != "certified":
                    failed = [str(Limit.parse(text)) for text in entry.tags["limits"].split(", ")]
            yield _Record(entry.run_id, data_hash, failed=failed)
    for run in search(client, f"{same} AND tags.`{_LOOKED_TAG}` != ''", deleted_too=True):
        failure = json.loads(run.data.tags.get(_FAILED_TAG, '{"limits": [], "sensitive": []}'))
        groups = _group_keys(failure["sensitive"], ())
        yield _Record(run.info.run_id, data_hash, groups=groups, failed=failure["limits"])


def _group_keys(columns: list[str], names: tuple[tuple[str, ...], ...]) -> list[str]:
    """Two runs limit the same groups if a column's name, or the names of its groups, recur."""
    texts = [[column] for column in columns] + [list(own) for own in names]
    folded = {repr(sorted(coerce.key(text) or text for text in own)) for own in texts}
    return sorted(sha256(text.encode()).hexdigest()[:8] for text in folded)
