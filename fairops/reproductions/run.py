"""One reproduction, from the data sets to the marked claims."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, did_you_mean
from ..gates.check import run_gates
from ..gates.results import GateReport
from ..tracking.reproductions import log_model, log_reproduction, reproduction_run
from .base import Experiment
from .journal import Finished, FoldJob, digest, recall, run_jobs, write_whole
from .options import Options
from .outcome import QUICK_WARNING, Reproduction
from .panels import png
from .reductions import ReductionsExperiment
from .results import ModelResult, Results, Tested, figures
from .tables import Table, UnavailableError, read, whole
from .thesis import Thesis
from .transfer import Transfer

EXPERIMENTS = {kind.name: kind for kind in (Thesis, Transfer, ReductionsExperiment)}
_OPTIONAL = ("inner_folds", "epochs", "exact_kernel", "blind")


class Listener(NamedTuple):
    """Is told how a reproduction advances."""

    note: Callable[[str], None]
    advanced: Callable[[int, int], None]  # jobs done, and planned


def reproduce(
    name: str, options: Options, out: Path, processes: int | None, listener: Listener
) -> Reproduction:
    experiment = _experiment(name, options)
    try:
        (journal := out / "finished").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write in {out}: {error.strerror}. Give another --out.") from None
    tables, gates, skipped = _load(experiment, listener)
    jobs = [
        FoldJob(title, (table.hash, len(table.rows)), (k, experiment.folds, options.seed), *fitting)
        for title, table in tables.items()
        for fitting in experiment.fittings(table)
        for k in range(experiment.folds)
    ]
    label = name + "-quick" * options.quick
    folder = out / f"{label}-{digest([job.key for job in jobs])[:8]}"
    settings = {"quick": options.quick, "folds": experiment.folds, "seed": options.seed}
    settings |= {key: value for key in experiment.takes if (value := getattr(options, key))}

    with reproduction_run(label, {"experiment": name, **settings}) as run:
        resumed = recall(jobs, journal)
        if resumed:
            listener.note(f"Resuming: {len(resumed)} of {len(jobs)} jobs were finished before.")
        listener.advanced(len(resumed), len(jobs))
        waiting = [job for job in jobs if job not in resumed]
        finished = resumed | run_jobs(
            waiting,
            tables,
            journal,
            processes,
            lambda n: listener.advanced(len(resumed) + n, len(jobs)),
        )
        results = _collect(jobs, finished)
        found = Reproduction(
            experiment=name,
            run_id=run.id,
            folder=folder.resolve(),
            settings=settings,
            results=results,
            claims=experiment.claims(results),
            shortcuts={title: experiment.shortcuts(table) for title, table in tables.items()},
            gates={
                title: {g.name: g.status for g in report.gates if g.status != "passed"}
                for title, report in gates.items()
            },
            skipped=skipped,
            jobs={"fitted": len(waiting), "resumed": len(resumed)},
            seconds=sum(job["seconds"] for job in finished.values()),
        )
        files = _files(experiment, tables, gates, found)
        for file, content in files.items():
            write_whole(folder / file, content)
        for title, models in results.items():
            for model, result in models.items():
                folds = [figures(fold.counts) | dict(fold.chosen) for fold in result.folds]
                histories = [fold.history for fold in result.folds]
                log_model(run, title, model, result.pooled, folds, histories)
        log_reproduction(run, files, found.to_markdown([]))
    return found


def _experiment(name: str, options: Options) -> Experiment:
    if name not in EXPERIMENTS:
        hint = did_you_mean(name, EXPERIMENTS)
        raise InputError(f"Unknown experiment {name!r}.{hint} There are: {', '.join(EXPERIMENTS)}.")
    kind = EXPERIMENTS[name]
    for key in _OPTIONAL:
        if getattr(options, key) and key not in kind.takes:
            raise InputError(f"{name} has no use for --{key.replace('_', '-')}. Leave it out.")
    for source in (*options.only, *options.files):
        if source not in kind.sources:
            raise InputError(
                f"{name} has no data set {source!r}.{did_you_mean(source, kind.sources)} "
                f"It has: {', '.join(kind.sources)}."
            )
    return kind(options)


def _load(
    experiment: Experiment, listener: Listener
) -> tuple[dict[str, Table], dict[str, GateReport], dict[str, str]]:
    """The data sets that can be had, their gates' findings, and why the others cannot."""
    options, tables, gates, skipped = experiment.options, {}, {}, {}
    for name, source in experiment.sources.items():
        if options.only and name not in options.only:
            continue
        try:
            dataset, settings = read(name, source, options)
        except UnavailableError as error:
            skipped[source.title] = str(error)
            listener.note(f"{source.title} is skipped. {error}")
            continue
        table = tables[source.title] = whole(dataset, source)
        table.require_rows_for(experiment.folds)
        report = gates[source.title] = run_gates(dataset, settings)
        words = {"warning": "warns", "stopped": "would stop tune"}
        said = [f"{g.name} {words[g.status]}" for g in report.gates if g.status in words]
        summary = ", ".join(said) or "all passed"
        listener.note(f"{source.title}: {len(table.rows):,} rows. Gates: {summary}.")
    if not tables:
        raise InputError("No data set is left to run on.")
    return tables, gates, skipped


def _collect(jobs: Sequence[FoldJob], finished: Mapping[FoldJob, Finished]) -> Results:
    folds: dict[str, dict[str, list[Tested]]] = {}
    for job in jobs:
        for name, stored in finished[job]["models"].items():
            folds.setdefault(job.title, {}).setdefault(name, []).append(Tested.from_json(stored))
    return {
        title: {name: ModelResult(tuple(own)) for name, own in models.items()}
        for title, models in folds.items()
    }


def _files(
    experiment: Experiment,
    tables: Mapping[str, Table],
    gates: Mapping[str, GateReport],
    found: Reproduction,
) -> dict[str, bytes]:
    images = {}
    for title, table in tables.items():
        notes = [QUICK_WARNING] * experiment.options.quick + [f"{experiment.folds} folds."]
        for stem, figure in experiment.figures(table, found.results[title]).items():
            images[f"{stem}.png"] = png(figure, " ".join([*notes, *found.shortcuts[title]]))
    documents = {
        "results.json": found.to_json(),
        "gates.json": {title: report.to_json() for title, report in gates.items()},
    }
    return {
        "claims.md": found.to_markdown(list(images)).encode(),
        **{name: json.dumps(own, allow_nan=False).encode() for name, own in documents.items()},
        **images,
    }
