"""One reproduction, from the data sets to the marked claims."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, did_you_mean
from ..gates.results import GateReport
from ..gates.running import run_gates
from ..output.atomic import write_each
from ..tracking.family import ROOT_TAG
from ..tracking.figures import history_metrics, metrics
from ..tracking.run_log import RunLog
from ..tracking.runs import command_run
from .base import Experiment, Options
from .claims import Claim
from .drawing import png
from .journal import Finished, FoldJob, digest, recall, run_jobs
from .reductions import ReductionsExperiment
from .results import ModelResult, Results, Tested
from .tables import Table, UnavailableError, read, whole
from .thesis import Thesis
from .transfer import Transfer

EXPERIMENTS = {kind.name: kind for kind in (Thesis, Transfer, ReductionsExperiment)}
_OPTIONAL = ("inner_folds", "epochs", "exact_kernel", "blind")
_LONGEST_NOTE = 5000  # that every MLflow store takes
QUICK_WARNING = "A quick run uses few rows and short fits. It checks the machinery, not the claims."


@dataclass(frozen=True, eq=False)
class Reproduction:
    """The results of one experiment, with its marked claims."""

    experiment: str
    run_id: str
    folder: Path
    settings: Mapping[str, Any]
    results: Results
    claims: Sequence[Claim]
    shortcuts: Mapping[str, Sequence[str]]  # by data set, as are the next two
    gates: Mapping[str, Mapping[str, str]]  # the status of each that did not pass
    skipped: Mapping[str, str]
    jobs: Mapping[str, int]  # how many were fitted now, and how many resumed
    seconds: float  # of CPU in all its jobs, resumed ones too

    def to_json(self) -> dict[str, Any]:
        results = {
            title: {name: result.to_json() for name, result in models.items()}
            for title, models in self.results.items()
        }
        claims = [claim.to_json() for claim in self.claims]
        return vars(self) | {"folder": str(self.folder), "results": results, "claims": claims}

    def to_markdown(self, images: Sequence[str]) -> str:
        heading = ("Claim", "Cases, and when one agrees", "Mark", "Agree", "Median (range)")
        rows: list[Sequence[str]] = [heading, ["---"] * len(heading)]
        for claim in self.claims:
            rows.append((claim.statement, claim.rule, claim.mark, claim.tally, claim.numbers))
        notes = [
            f"- {title}: {' '.join(shortcuts)}"
            for title, shortcuts in self.shortcuts.items()
            if shortcuts
        ]
        notes += [f"- {title} was skipped." for title in self.skipped]
        parts = [
            f"# {self.experiment}",
            QUICK_WARNING if self.settings["quick"] else "",
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
            "Rates and ratios are in percentage points.",
            "\n".join(notes),
        ]
        parts += [f"![{Path(name).stem}]({name})" for name in images]
        return "\n\n".join(filter(None, parts)) + "\n"


class Listener(NamedTuple):
    """The callbacks that are told how a reproduction advances."""

    note: Callable[[str], None]
    advanced: Callable[[int, int], None]  # jobs done, and planned


def reproduce(
    name: str, options: Options, out: Path, processes: int | None, listener: Listener
) -> Reproduction:
    """Run an experiment, write its files under `out`, and log it in MLflow.

    Jobs that an earlier run finished in the same folder are not fitted again.
    """
    experiment = _experiment(name, options)
    journal = out / "finished"
    try:
        journal.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write in {out}: {error.strerror}. Give another --out.") from None
    tables, gates, skipped = _load(experiment, listener)
    jobs = [
        FoldJob(
            title, (table.hash, len(table.rows)), (fold, experiment.folds, options.seed), *fitting
        )
        for title, table in tables.items()
        for fitting in experiment.fittings(table)
        for fold in range(experiment.folds)
    ]
    label = f"{name}-quick" if options.quick else name
    folder = out / f"{label}-{digest([job.key for job in jobs])[:8]}"
    settings = {"quick": options.quick, "folds": experiment.folds, "seed": options.seed}
    settings |= {key: value for key in experiment.takes if (value := getattr(options, key))}

    with command_run("reproduce", "reproduction", label, {"experiment": name, **settings}) as run:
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
            lambda done: listener.advanced(len(resumed) + done, len(jobs)),
        )
        results = _collect(jobs, finished)
        reproduction = Reproduction(
            experiment=name,
            run_id=run.id,
            folder=folder.resolve(),
            settings=settings,
            results=results,
            claims=experiment.claims(results),
            shortcuts={title: experiment.shortcuts(table) for title, table in tables.items()},
            gates={
                title: {gate.name: gate.status for gate in report.gates if gate.status != "passed"}
                for title, report in gates.items()
            },
            skipped=skipped,
            jobs={"fitted": len(waiting), "resumed": len(resumed)},
            seconds=sum(job["seconds"] for job in finished.values()),
        )
        files = _files(experiment, tables, gates, reproduction)
        write_each(folder, files)
        _log_models(run, results)
        run.attach(files)
        run.log(tags={"mlflow.note.content": reproduction.to_markdown([])[:_LONGEST_NOTE]})
    return reproduction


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
            dataset, settings = read(name, source, options.files.get(name), options.quick)
        except UnavailableError as error:
            skipped[source.title] = str(error)
            listener.note(f"{source.title} is skipped. {error}")
            continue
        table = tables[source.title] = whole(dataset, source)
        table.require_rows_for(experiment.folds)
        report = gates[source.title] = run_gates(dataset, settings)
        words = {"warning": "warns", "stopped": "would stop tune"}
        findings = [
            f"{gate.name} {words[gate.status]}" for gate in report.gates if gate.status in words
        ]
        summary = ", ".join(findings) or "all passed"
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
        title: {name: ModelResult(tuple(tested)) for name, tested in models.items()}
        for title, models in folds.items()
    }


def _files(
    experiment: Experiment,
    tables: Mapping[str, Table],
    gates: Mapping[str, GateReport],
    reproduction: Reproduction,
) -> dict[str, bytes]:
    images = {}
    notes = [QUICK_WARNING] if experiment.options.quick else []
    notes.append(f"{experiment.folds} folds.")
    for title, table in tables.items():
        for stem, figure in experiment.figures(table, reproduction.results[title]).items():
            images[f"{stem}.png"] = png(figure, " ".join([*notes, *reproduction.shortcuts[title]]))
    documents = {
        "results.json": reproduction.to_json(),
        "gates.json": {title: report.to_json() for title, report in gates.items()},
    }
    return {
        "claims.md": reproduction.to_markdown(list(images)).encode(),
        **{
            name: json.dumps(document, allow_nan=False).encode()
            for name, document in documents.items()
        },
        **images,
    }


def _log_models(run: RunLog, results: Results) -> None:
    """Log a child run for each model, with a trial's metric keys and a step for each fold."""
    for title, models in results.items():
        for model, result in models.items():
            values = metrics(result.pooled) + history_metrics(
                [fold.history for fold in result.folds]
            )
            for number, figures in result.by_fold.iterrows():
                values += metrics(figures, "fold/", number)
            child = run.child("model", f"{title}: {model}", {ROOT_TAG: run.id})
            child.log(values, {"data": title, "model": model})
            child.end()
