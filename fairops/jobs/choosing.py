"""`choose`: another of a run's certified points becomes a version, with its own run and report."""

from __future__ import annotations

from ..errors import FairopsError, InputError, NoModelError
from ..model.file import loads
from ..report.version import render_version
from ..tracking.family import if_deleted
from ..tracking.history import CHALLENGER
from ..tracking.points import Point, point_run, points_of, stored_report
from ..tracking.registry import (
    add_version,
    load_back,
    model_folder,
    require_may_register,
    set_aliases,
    versions_of_run,
)
from ..tracking.store import open_store
from ..tracking.version import Version
from ..tracking.versions import find
from ..tracking.views import save_verdicts
from .publishing import publish


def register_point(model: str, point: int) -> Version:
    """Register another of a run's certified points, with its own certificate, run and report.

    Args:
        model: A version that the run registered, as for `certified_points`.
        point: The point's number in that list.

    Returns:
        The new version, which is the challenger; or the point's version, if it has one already.

    Example:
        >>> register_point("loans/1", 1).load().predict(applicants)
    """
    sibling = find(open_store(), model, default_alias=CHALLENGER)
    points = {certified.number: certified for certified in points_of(sibling)}
    if not points:
        raise NoModelError(f"The run of {sibling} certified no model, so there is none to choose.")
    if point not in points:
        raise InputError(
            f"The run of {sibling} has no point {point}: it certified {len(points)}. "
            f"`fairops points {sibling}` lists them."
        )
    number = points[point].version or _register(sibling, points[point])
    return set_aliases(sibling.client, sibling.name, number)


def _register(sibling: Version, point: Point) -> int:
    """Register the point beside another version of its run, and give its version's number."""
    client, name, tuning_run = sibling.client, sibling.name, sibling.tuning_run_id
    if deleted := if_deleted(client, tuning_run):
        cause, command = deleted
        raise FairopsError(
            f"Point {point.number} would be registered beside the run that tuned {sibling}. "
            f"{cause}. Restore it with {command}, and choose again."
        )
    require_may_register(client, name)
    folder = model_folder(point.content, point.stored_certificate)
    load_back(folder)
    with point_run(sibling, point) as run:
        model, renews = loads(point.content), sibling.standing.renews
        version = add_version(
            run, name, folder, model, point.certificate, renews=renews, tuned_by=tuning_run
        )
        # MLflow numbers versions atomically, so of two who choose at once the later one knows it.
        first = versions_of_run(client, tuning_run, name)[point.digest]
        if first == version.version:
            is_as_tuned = version.verdict == point.certificate.verdict
            page = stored_report(version, point) if is_as_tuned else None
            publish(run, name, page or render_version(version))
    if first != version.version:
        client.delete_model_version(name, str(version.version))
        client.delete_run(run.id)
    save_verdicts(client, run.experiment)
    return first
