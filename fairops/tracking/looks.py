"""The count of looks: the runs that have tested a model on one table, known by its hash.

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
from ..fairness.limits import Limit
from ..model import coerce
from ..population.dataset import Dataset
from ..selection.findings import Findings
from .client import HIDDEN, every
from .family import search
from .version import implies

_LOOK_TAG = f"{HIDDEN}look"  # on the run; elsewhere with ".RUN_ID" added
_LOOKED_TAG, _FAILED_TAG = "fairops.looked", "fairops.failed"  # as 0.1.0 wrote them on its runs


@dataclass(frozen=True)
class Look:
    """A run's place among those that have tested a model on its table."""

    number: int
    second_chance: bool  # an earlier look failed one of these limits


@dataclass(frozen=True)
class _Record:
    """What the store keeps of one look."""

    run_id: str
    data_hash: str
    groups: list[str] | None = None  # `_group_keys`; None if it is not known which they were
    at: int = 0  # in nanoseconds; 0 for a look of 0.1.0
    failed: list[str] = field(default_factory=list)  # limits

    @classmethod
    def from_text(cls, text: str) -> _Record:
        stored = json.loads(text)
        stored.pop("people", None)  # the sketch of a table's people that 0.2.0 and 0.3.0 kept
        return cls(**stored)

    def to_text(self) -> str:
        return json.dumps(asdict(self))

    def failed_as_much(self, groups: list[str], limits: tuple[Limit, ...]) -> bool:
        """Whether this look failed one of these limits, or a looser one, for the same groups."""
        shares_groups = self.groups is None or bool(set(self.groups) & set(groups))
        return shares_groups and any(implies(limits, Limit.parse(text)) for text in self.failed)


def has_looked(client: MlflowClient, run_id: str) -> bool:
    return _record_of(client, run_id) is not None


def take_look(client: MlflowClient, run_id: str, settings: Settings, dataset: Dataset) -> Look:
    """Record that this run tests a model on this table, and count the runs that did before it.

    A resumed run keeps its place, since it tests the same points again.
    """
    columns = [column for name in settings.sensitive for column in (name, settings.source_of(name))]
    groups = _group_keys(columns, dataset.held_out.groups.names)
    this_look = _record_of(client, run_id)
    this_look = this_look or _Record(run_id, dataset.hash, groups, time.time_ns())
    _store_record(client, this_look)
    every_record = (*_records_of_0_1_0(client, dataset.hash), *_stored_records(client))
    by_run = {record.run_id: record for record in every_record if record.data_hash == dataset.hash}
    earlier = [record for record in by_run.values() if record.at < this_look.at]
    second_chance = any(record.failed_as_much(groups, settings.limits) for record in earlier)
    return Look(len(earlier) + 1, second_chance)


def record_look(client: MlflowClient, run_id: str, settings: Settings, findings: Findings) -> None:
    """Add to an uncertified run's look the limits that it failed to show."""
    if findings.certificate.verdict == "certified":
        return
    record = _record_of(client, run_id)
    if record is None:
        return
    tested = list(findings.certificate.evidence)
    if findings.ladder:
        tested += findings.ladder[0].evidence or ()
    failed = {str(evidence.limit) for evidence in tested if not evidence.shown}
    _store_record(client, replace(record, failed=sorted(failed or settings.limit)))


def keep_with_model(client: MlflowClient, run_id: str, name: str) -> None:
    """Copy a run's look to the registered model, so that it outlasts the run's experiment."""
    if record := _record_of(client, run_id):
        client.set_registered_model_tag(name, f"{_LOOK_TAG}.{run_id}", record.to_text())


def _record_of(client: MlflowClient, run_id: str) -> _Record | None:
    text = client.get_run(run_id).data.tags.get(_LOOK_TAG)
    return _Record.from_text(text) if text else None


def _store_record(client: MlflowClient, record: _Record) -> None:
    client.set_tag(record.run_id, _LOOK_TAG, record.to_text())
    experiment = client.get_run(record.run_id).info.experiment_id
    client.set_experiment_tag(experiment, f"{_LOOK_TAG}.{record.run_id}", record.to_text())


def _stored_records(client: MlflowClient) -> Iterator[_Record]:
    experiments = every(client.search_experiments, view_type=ViewType.ALL)
    for holder in (*every(client.search_registered_models), *experiments):
        for key, text in holder.tags.items():
            if key.startswith(_LOOK_TAG):
                yield _Record.from_text(text)


def _records_of_0_1_0(client: MlflowClient, data_hash: str) -> Iterator[_Record]:
    """The looks that release 0.1.0 took at this table.

    Its versions come first, since they outlast `mlflow gc`. Its runs follow and replace them, since
    they also name the groups.
    """
    same_table = f"tags.data_hash = '{data_hash}'"
    for entry in every(client.search_model_versions, filter_string=same_table):
        if "evidence" not in entry.tags:
            failed = []
            with suppress(KeyError, ValueError):  # edited by hand
                if entry.tags["verdict"] != "certified":
                    failed = [str(Limit.parse(text)) for text in entry.tags["limits"].split(", ")]
            yield _Record(entry.run_id, data_hash, failed=failed)
    for run in search(client, f"{same_table} AND tags.`{_LOOKED_TAG}` != ''", deleted_too=True):
        failure = json.loads(run.data.tags.get(_FAILED_TAG, '{"limits": [], "sensitive": []}'))
        groups = _group_keys(failure["sensitive"], ())
        yield _Record(run.info.run_id, data_hash, groups=groups, failed=failure["limits"])


def _group_keys(columns: list[str], names: tuple[tuple[str, ...], ...]) -> list[str]:
    """Short hashes of each sensitive column's name, and of each set of group names.

    Two runs that share any of these are taken to limit the same groups.
    """
    name_sets = [[column] for column in columns] + [list(groups) for groups in names]
    folded = {repr(sorted(coerce.key(text) or text for text in name_set)) for name_set in name_sets}
    return sorted(sha256(text.encode()).hexdigest()[:8] for text in folded)
