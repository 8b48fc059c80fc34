"""Runs an experiment's jobs, and keeps each finished one so that a later run need not repeat it."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from .. import __version__
from ..methods.base import Params
from ..output.atomic import write_each
from ..search.schedule import open_workers
from .base import Fitting
from .tables import Table

Finished = dict[str, Any]  # `seconds` of CPU, and each of its `models` as JSON


@dataclass(frozen=True, eq=False)
class FoldJob:
    """One fitting on one fold of one data set."""

    title: str  # of its table
    data: tuple[str, int]  # the table's hash, and how many of its rows are used
    fold: tuple[int, int, int]  # its number, of how many, under which seed
    fitting: Fitting
    settings: Params

    @cached_property
    def key(self) -> str:
        """A hash of all that its result depends on, which names its file in the journal."""
        work = [self.fitting.__module__, self.fitting.__name__, self.settings]
        return digest([__version__, self.title, self.data, self.fold, work])


def digest(document: Any) -> str:
    return sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:32]


def recall(jobs: Sequence[FoldJob], folder: Path) -> dict[FoldJob, Finished]:
    """The results of those jobs that an earlier run finished."""
    finished = {}
    for job in jobs:
        try:
            finished[job] = json.loads((folder / f"{job.key}.json").read_bytes())
        except (FileNotFoundError, ValueError):  # a power cut can leave a file empty
            continue
    return finished


def run_jobs(
    jobs: Sequence[FoldJob],
    tables: Mapping[str, Table],
    folder: Path,
    processes: int | None,
    advanced: Callable[[int], None],
) -> dict[FoldJob, Finished]:
    finished: dict[FoldJob, Finished] = {}
    shared: Any = tables  # workers hand whatever they were given to each job
    with closing(open_workers(shared, processes, None, timed=False)) as workers:
        for job in jobs:
            workers.submit(job, _perform, job)
        while answer := workers.next():
            job, result = answer
            write_each(folder, {f"{job.key}.json": json.dumps(result).encode()})
            finished[job] = result
            advanced(len(finished))
    return finished


def _perform(tables: Mapping[str, Table], job: FoldJob) -> Finished:
    started = time.process_time()
    tested = job.fitting(tables[job.title].fold(*job.fold), job.settings)
    models = {name: model.to_json() for name, model in tested.items()}
    return {"seconds": time.process_time() - started, "models": models}
