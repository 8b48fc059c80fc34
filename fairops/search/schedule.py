"""Keeps the workers busy with the trials of all studies, until they or the time run out."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from joblib import cpu_count

from ..config.settings import Settings
from ..errors import NoModelError
from ..methods.base import Params
from ..methods.table import METHODS
from ..selection.candidates import Trial, usable
from ..selection.problem import Problem
from ..selection.trials import Fitted, fit_trial
from ..selection.workers import Inline, Workers
from .pool import Process, ProcessPool, spare_processes
from .study import Study

_CLOSING_SECONDS = 3.0  # for the report and the registry
_SETTLING_SHARE = 0.5  # of the longest trial's time, for setting and serving the chosen rule


def started_early(settings: Settings) -> AbstractContextManager[list[Process]]:
    """The `spares` of `open_workers`, if the run will have several processes here."""
    size = 0 if settings.cluster else min(jobs_of(settings) or cpu_count(), len(METHODS))
    return spare_processes(size if size > 1 else 0)


def jobs_of(settings: Settings) -> int | None:
    """The fits to run at once; None for all cores. Adjusting a score is not worth a process."""
    return 1 if settings.adjust else settings.jobs


def open_workers(
    problem: Problem,
    jobs: int | None,
    cluster: str | None,
    timed: bool,
    spares: list[Process] | None = None,
) -> Workers:
    if cluster:
        from .cluster import Cluster

        return Cluster(problem, cluster)
    size = jobs or cpu_count()  # unlike the standard count, it heeds a container's quota
    # Only a fit in another process can be cut short when time runs out.
    return Inline(problem) if size == 1 and not timed else ProcessPool(problem, size, spares)


def search(
    studies: Sequence[Study],
    trials: Mapping[str, int],
    workers: Workers,
    logging: Callable[[Fitted], AbstractContextManager[None]],
    deadline: float | None = None,
) -> tuple[list[Trial], bool]:
    """Run each study up to its number of trials. Gives all trials, and whether time ran out.

    A result is told to its study inside `logging`, so that the two stores agree after a crash.
    `deadline`, on `time.monotonic`, is for the whole run.
    """
    by_method = {study.method: study for study in studies}
    out = 0

    def start(study: Study, number: int, params: Params) -> None:
        nonlocal out
        workers.submit(study.method, fit_trial, study.method, number, params)
        out += 1

    for study in studies:
        for number, params in study.unfinished():
            start(study, number, params)
    while True:
        while out < workers.slots and (ready := _next_study(studies, trials)):
            start(ready, *ready.ask())
        left = _seconds_left(finished(studies), deadline)
        done = None if left is not None and left <= 0 else workers.next(left)
        if done is None:
            break
        out -= 1
        with logging(done[1]):
            by_method[done[0]].tell(done[1].trial)

    for study in studies:
        for number, params in study.unfinished():
            study.tell(Trial(study.method, number, params, (), 0.0, "The time budget ran out."))
    return finished(studies), out > 0


def _next_study(studies: Sequence[Study], trials: Mapping[str, int]) -> Study | None:
    """The one that is furthest behind, so that all advance together."""
    ready = [s for s in studies if s.asked < trials[s.method] and s.can_ask]
    return min(ready, key=lambda s: s.asked / METHODS[s.method].trials, default=None)


def finished(studies: Sequence[Study]) -> list[Trial]:
    return [study.finished[number] for study in studies for number in sorted(study.finished)]


def _seconds_left(trials: Sequence[Trial], deadline: float | None) -> float | None:
    """Time for searching, after what the choice will need; None while nothing may stop it."""
    if deadline is None:
        return None
    try:
        eligible = usable(trials)
    except NoModelError:
        return None if len(trials) < 2 * len(METHODS) else deadline - time.monotonic()
    if not any(c.feasible for c in eligible) and len({trial.method for trial in trials}) < 2:
        return None  # a verdict on the baseline alone would be of no use
    settling = _SETTLING_SHARE * max(trial.seconds for trial in trials)
    return deadline - time.monotonic() - settling - _CLOSING_SECONDS
