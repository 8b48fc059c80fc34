"""The certified points of a run, any of which may be registered without a new test.

The confidence covers all of them at once, whichever is picked afterwards.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mlflow.exceptions import MlflowException

from ..errors import FairopsError, InputError, NoModelError
from ..evidence.certificate import Certificate
from ..model.file import dumps, loads
from .artifacts import Folder, MismatchError, as_json, bound_files, digest, read_bound
from .family import if_deleted
from .history import CHALLENGER
from .registry import (
    add_version,
    load_back,
    model_folder,
    require_may_register,
    set_aliases,
    versions_of_run,
)
from .run_log import RunLog
from .standing import UNVERIFIED, Version
from .store import open_store
from .versions import find

if TYPE_CHECKING:
    from ..selection.findings import Certified

_INDEX_FILE = "points.json"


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

    def to_json(self) -> dict[str, Any]:
        return {
            "point": self.number,
            "candidate": self.candidate,
            "version": self.version,
            **{key: self.stored_certificate[key] for key in ("objective", "limits")},
        }


def log_points(run: RunLog, certified: Sequence[Certified]) -> None:
    files = {_INDEX_FILE: as_json([point.candidate.title for point in certified])}
    for number, point in enumerate(certified, 1):
        own = bound_files(dumps(point.model), point.certificate.to_json())
        files |= {f"points/{number}/{name}": stored for name, stored in own.items()}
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


def register_point(model: str, point: int) -> Version:
    """Register another of a run's certified points, with its own certificate.

    Args:
        model: A version that the run registered, as for `certified_points`.
        point: The point's number in that list.

    Returns:
        The new version, which is the challenger; or the point's version, if it has one already.

    Example:
        >>> register_point("loans/1", 1).load().predict(applicants)
    """
    sibling = find(open_store(), model, default_alias=CHALLENGER)
    points = {each.number: each for each in points_of(sibling)}
    if not points:
        raise NoModelError(f"The run of {sibling} certified no model, so there is none to choose.")
    if point not in points:
        raise InputError(
            f"The run of {sibling} has no point {point}: it certified {len(points)}. "
            f"`fairops points {sibling}` lists them."
        )
    client, run_id, name, own = sibling.client, sibling.run_id, sibling.name, points[point]
    number = own.version
    if number is None:
        if gone := if_deleted(client, run_id):
            raise FairopsError(
                f"Point {point} would be registered as a model of the run that tuned {sibling}. "
                f"{gone[0]}. Restore it with {gone[1]}, and choose again."
            )
        require_may_register(client, name)
        folder = model_folder(own.content, own.stored_certificate)
        load_back(folder)
        loaded = loads(own.content)
        number = add_version(client, run_id, name, folder, loaded, own.certificate, point=point)
    return set_aliases(client, name, number)


def points_of(version: Version) -> list[Point]:
    if version.verdict != UNVERIFIED and version.stored_certificate["format"] == 1:
        raise NoModelError(
            f"The run of {version} kept no model but that one, as runs of fairops 0.1.0 did."
        )
    client, run_id = version.client, version.run_id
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
