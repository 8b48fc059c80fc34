"""The certified points of a run, any of which may be registered without a new test.

The confidence covers all of them at once, whichever is picked afterwards.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mlflow.exceptions import MlflowException

from ..errors import FairopsError, NoModelError
from ..evidence.certificate import Certificate
from ..model.file import dumps, loads
from .artifacts import (
    CERTIFICATE_FILE,
    Folder,
    MismatchError,
    as_json,
    bound_files,
    digest,
    read_bound,
)
from .family import KIND_TAG, NOTE_TAG, end, ending_on_error
from .figures import headline, metrics
from .history import CHALLENGER
from .links import report_link, run_link
from .registry import versions_of_run
from .run_log import RunLog
from .store import open_store
from .version import UNVERIFIED, Version
from .versions import find

if TYPE_CHECKING:
    from ..selection.findings import Certified

# What a point's draft report has in place of what is known only once the point is chosen.
VERSION_TO_COME, RUN_TO_COME = "VERSION-TO-COME", "RUN-TO-COME"

_INDEX_FILE, _DRAFT_FILE = "points.json", "report.draft"
_PROFILE_FILE = "profile.json"
_SHARED_FILES = ("settings.json", _PROFILE_FILE, "gates.json")
_SHARED_TAGS = ("model", "limits", "evidence", "data_hash", "looks", "fairops.version")


@dataclass(frozen=True)
class Point:
    """A model that its run certified.

    Attributes:
        number: Its place among them, from 1. The one that the run chose is last.
        candidate: Its name in the report and the MLflow UI.
        certificate: Its own, with its objective and bounds on the held-out rows.
        version: Its version in the registry, or None if it has not been registered.
    """

    number: int
    candidate: str
    certificate: Certificate = field(repr=False)
    version: int | None
    content: bytes = field(repr=False)
    stored_certificate: dict[str, Any] = field(repr=False)

    @property
    def digest(self) -> str:
        return digest(self.content)

    def to_json(self) -> dict[str, Any]:
        return {
            "point": self.number,
            "candidate": self.candidate,
            "version": self.version,
            **{key: self.stored_certificate[key] for key in ("objective", "limits")},
            "ranges": self.stored_certificate.get("ranges"),
        }


def log_points(
    run: RunLog, certified: Sequence[Certified], drafts: Sequence[str], profiles: Sequence[bytes]
) -> None:
    """Keep each point for `choose`.

    `drafts` and `profiles` are the reports and the profiles of all but the last. They are written
    now, since the rows that they come from are not stored.
    """
    files = {_INDEX_FILE: as_json([point.candidate.title for point in certified])}
    for number, point in enumerate(certified, 1):
        bound = bound_files(dumps(point.model), point.certificate.to_json())
        files |= {f"points/{number}/{name}": content for name, content in bound.items()}
    for number, (page, profile) in enumerate(zip(drafts, profiles, strict=True), 1):
        files[f"points/{number}/{_PROFILE_FILE}"] = profile
        files[f"points/{number}/{_DRAFT_FILE}"] = page.encode()
    run.attach(files)


def certified_points(model: str) -> list[Point]:
    """List the models that one run certified, of which it registered only the last.

    Args:
        model: A version that the run registered: "NAME/VERSION", "NAME@ALIAS", or "NAME" for the
            challenger.

    Returns:
        The points, most cautious first. An uncertified run has none.

    Example:
        >>> [point.certificate.objective_value for point in certified_points("loans")]
    """
    return points_of(find(open_store(), model, default_alias=CHALLENGER))


@contextmanager
def point_run(sibling: Version, point: Point) -> Iterator[RunLog]:
    """A new run for a point that is being chosen, with all that a check reads from a `tune`."""
    client, certificate = sibling.client, point.certificate
    tuning_run = RunLog.of(client, sibling.tuning_run_id)
    tuning = client.get_run(tuning_run.id).data
    created = client.create_run(
        tuning_run.experiment,
        tags={KIND_TAG: "tuned-point"},
        run_name=f"{sibling.name} point {point.number} of [{tuning_run.short_id}]",
    )
    run = RunLog(client, created.info.run_id, tuning_run.experiment)
    with ending_on_error(client, [run.id]):
        folder = Folder.of_run(client, tuning_run.id)
        files = {name: folder.read(name) for name in _SHARED_FILES if name in folder.names}
        folder = Folder.of_run(client, tuning_run.id, f"points/{point.number}")
        if _PROFILE_FILE in folder.names:  # the points of 0.3.0 and earlier share their run's
            files[_PROFILE_FILE] = folder.read(_PROFILE_FILE)
        run.attach(files | {CERTIFICATE_FILE: as_json(point.stored_certificate)})
        note = (
            f"{certificate.in_words()}\n\nThis is point {point.number} of [the run that tuned it]"
            f"({run_link(tuning_run)}). Open its own [report]({report_link(run)})."
        )
        tags = {key: tuning.tags[key] for key in _SHARED_TAGS if key in tuning.tags}
        tags |= {"verdict": certificate.verdict, "candidate": point.candidate, NOTE_TAG: note}
        tags |= {"method": loads(point.content).method, "point": point.number}
        run.log(metrics(headline(certificate)), tuning.params, tags)
        yield run
        end(client, run.id, "FINISHED", client.get_run(run.id).data.tags["verdict"])


def stored_report(version: Version, point: Point) -> str | None:
    """The report that the `tune` left for this point, made out to its new version."""
    folder = Folder.of_run(version.client, version.tuning_run_id, f"points/{point.number}")
    if _DRAFT_FILE not in folder.names:
        return None
    page = folder.read(_DRAFT_FILE).decode()
    return page.replace(VERSION_TO_COME, str(version.version)).replace(RUN_TO_COME, version.run_id)


def points_of(version: Version) -> list[Point]:
    """The certified points of the run that tuned this version, read from that run's artifacts."""
    if version.verdict != UNVERIFIED and version.stored_certificate["format"] == 1:
        raise NoModelError(
            f"The run of {version} kept no model but that one, as runs of fairops 0.1.0 did."
        )
    client, run_id = version.client, version.tuning_run_id
    numbers = versions_of_run(client, run_id, version.name)
    points = []
    try:
        run = Folder.of_run(client, run_id)
        for number, title in enumerate(json.loads(run.read(_INDEX_FILE)), 1):
            content, stored = read_bound(Folder(client, f"{run.location}/points/{number}"))
            certificate, registered = Certificate.from_json(stored), numbers.get(digest(content))
            points.append(Point(number, title, certificate, registered, content, stored))
    except (MlflowException, MismatchError, OSError) as error:
        raise FairopsError(
            f"The points of {version} are among the artifacts of run {run_id}, which have changed, "
            "are gone or cannot be reached. If `mlflow gc` has removed the run, tune again."
        ) from error
    return points
