"""The CPU time of every command, Python function, estimator and route, beside any peer.

    python benchmarks/interfaces.py FOLDER [PART ...] [--store FOLDER]

FOLDER is that of jobs.py. With no PART, all run. Models are tuned once in the store, and kept for
later runs.
"""

from __future__ import annotations

import argparse
import compileall
import cProfile
import inspect
import os
import pstats
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import CODES, Load, Measured, body, drive, measure, new_store, server_cpu

import fairops
from tests.deploy.serving import serving, started

TUNED_ROWS, MANY_ROWS = 6_000, 100_000
LIMIT = "demographic_parity_difference<=0.1"
ROLES = ("--target", "label", "--favourable", "yes", "--sensitive", "sex")
DECIDED = ("--decision", "decision", "--favourable", "yes", "--sensitive", "sex")
DECIDED += ("--target", "label", "--target-favourable", "yes", "--limit", LIMIT)
ANY_VERDICT = "--allow-uncertified"
# Codes with many rare values, which a model reads only if told to, as the peer does.
LONG_LISTS = ("POBP", "OCCP", "diag_1", "diag_2", "diag_3", "medical_specialty")
PERSONAL = ("AGEP", "MAR", "age")  # likewise
LEARNERS = ("lightgbm", "scorecard")
ESTIMATORS = ("Baseline", "Plugin", "Reductions", "Adversarial", "Decoupled", "Covariance")


def narrow(folder: Path) -> pd.DataFrame:
    """Eight columns of the census."""
    people = pd.read_parquet(folder / "acs_income.parquet").drop(columns="RAC1P")
    codes = {name: "c" + people[name].astype("Int64").astype("str") for name in CODES}
    label, sex = people.pop("PINCP") == 1, people.pop("SEX").map({1: "Male", 2: "Female"})
    return people.assign(**codes, label=np.where(label, "yes", "no"), sex=sex)


def wide(folder: Path) -> pd.DataFrame:
    """Forty-five mixed columns of hospital stays."""
    people = pd.read_parquet(folder / "diabetes_readmission.parquet").dropna(subset="gender")
    label, sex = people.pop("readmitted_any") == "no", people.pop("gender")
    people = people.drop(columns=["encounter_id", "patient_nbr", "race", "readmitted"])
    return people.assign(label=np.where(label, "yes", "no"), sex=sex)


TABLES = {"narrow": narrow, "wide": wide}


def with_decisions(rows: pd.DataFrame) -> pd.DataFrame:
    """Those of some system that is right four times in five."""
    is_right = np.random.default_rng(0).random(len(rows)) < 0.8
    return rows.assign(decision=np.where(is_right == (rows["label"] == "yes"), "yes", "no"))


def run(*arguments: object) -> Measured:
    """A command of fairops. Status 5 is a verdict, and no failure."""
    return measure("-m", "fairops", *arguments, statuses=(0, 5))


@dataclass(frozen=True)
class Bench:
    """One table, with its files and models in a folder that outlasts the run."""

    name: str
    options: argparse.Namespace

    @cached_property
    def folder(self) -> Path:
        (folder := self.options.store / self.name).mkdir(parents=True, exist_ok=True)
        return Path(folder)

    @cached_property
    def _people(self) -> pd.DataFrame:
        return TABLES[self.name](self.options.folder).sample(frac=1, random_state=0)

    def rows(self, size: int | None = None) -> pd.DataFrame:
        """Those to tune on; or so many others, which repeat if the table has too few."""
        others = np.arange(TUNED_ROWS, len(self._people))
        places = np.arange(TUNED_ROWS) if size is None else np.resize(others, size)
        return self._people.iloc[places].reset_index(drop=True)

    def file(self, size: int | None = None) -> Path:
        if not (path := self.folder / f"{size or 'tuned'}.csv").exists():
            (with_decisions(self.rows(size)) if size else self.rows()).to_csv(path, index=False)
        return path

    @contextmanager
    def store(self, learner: str) -> Iterator[None]:
        """Work in the store whose model `timed` has this learner. Tune it if it is not there."""
        folder = self.folder / learner
        folder.mkdir(exist_ok=True)
        with chdir(folder):
            if not Path("reports").exists():
                options = ["--data", self.file(), *ROLES, "--limit", LIMIT, "--name", "timed"]
                options += ["--learners", learner, "--jobs", 1]
                options += ["--methods", "plugin", "--trials", 3]
                for name in self.rows().columns.intersection(LONG_LISTS + PERSONAL):
                    options += ["--allow-feature", name]
                seconds = run("tune", *options).cpu_seconds
                print(f"{self.name}, {folder.name}: tuned in {seconds:.0f} CPU s", flush=True)
            yield

    @cached_property
    def pipeline(self) -> Any:
        """The usual one of scikit-learn, with one set of trees of our learner's default size."""
        from lightgbm import LGBMClassifier
        from sklearn.compose import make_column_transformer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OrdinalEncoder

        rows = self.rows()
        features = rows.drop(columns=["label", "sex"])
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        words = list(features.select_dtypes(exclude="number"))
        return make_pipeline(
            make_column_transformer((encoder, words), remainder="passthrough"),
            LGBMClassifier(n_estimators=150, num_leaves=20, n_jobs=1, verbose=-1),
        ).fit(features, rows["label"])

    def race(self, work: str, ours: Callable[[], float], **rivals: Callable[[], float]) -> None:
        """Each side gives its CPU seconds. They take turns, and the least of each counts."""
        if not re.search(self.options.only, work):
            return
        sides = [ours, *rivals.values()]
        least, *theirs = np.min(
            [[side() for side in sides] for _ in range(self.options.repeats)], 0
        )
        beside = "".join(
            f"; {least / other:.2f} of {name.replace('_', ' ')} ({other:.3g} s)"
            for name, other in zip(rivals, theirs, strict=True)
        )
        print(f"{self.name}, {work}: {least:.3g} s{beside}", flush=True)


def cpu_of(function: Callable[..., Any], *arguments: Any, **options: Any) -> Callable[[], float]:
    """A timer of one call in this process. A quick call is repeated."""

    def timed() -> float:
        calls, began = 0, time.process_time()
        while (seconds := time.process_time() - began) < 0.2:
            function(*arguments, **options)
            calls += 1
        return seconds / calls

    return timed


def command(*arguments: object) -> Callable[[], float]:
    """A timer of one command of fairops, imports included."""
    return lambda: run(*arguments).cpu_seconds


def statement(setup: str, code: str) -> Callable[[], float]:
    """A timer of `code` in a new Python."""
    script = f"import time, pandas, fairops\n{setup}\nbegan = time.process_time()\n{code}\n"
    script += "print(time.process_time() - began)"
    return lambda: measure("-W", "ignore", "-c", script).result


def startup(bench: Bench) -> None:
    """Commands that have little to do, beside an import of pandas and MLflow."""
    bare = {"a_bare_import": lambda: measure("-c", "import pandas, mlflow").cpu_seconds}
    one_row = ("predict", "timed/1", bench.file(1), "--out", "out.csv", ANY_VERDICT)
    for learner in bench.options.learners:
        with bench.store(learner):
            bench.race(f"{learner}, predict 1 row", command(*one_row), **bare)
    with bench.store("scorecard"):
        for words in (
            ["--help"],
            ["models"],
            ["points", "timed/1"],
            ["choose", "timed/1", "1"],
            ["promote", "timed/1", ANY_VERDICT],
            ["export", "timed/1", "--out", "card.sql", ANY_VERDICT],
            ["export", "timed/1", "--out", "card.csv", ANY_VERDICT],
        ):
            bench.race(" ".join(words).removesuffix(f" {ANY_VERDICT}"), command(*words), **bare)


def commands(bench: Bench) -> None:
    """Commands that read a file. They have no peer."""
    many, learners = bench.file(MANY_ROWS), bench.options.learners
    predict = partial(command, "predict", "timed/1", "--out", "out.csv", ANY_VERDICT)
    for learner in learners:
        for work, timed in {
            f"predict {MANY_ROWS:,} rows": predict(many),
            "predict --reasons 10,000 rows": predict(bench.file(10_000), "--reasons"),
            "check 1,000 rows": command("check", "timed/1", bench.file(1_000)),
            f"check {MANY_ROWS:,} rows": command("check", "timed/1", many),
            "package": command("package", "timed/1", "--out", "timed.bento", ANY_VERDICT),
        }.items():
            with bench.store(learner):
                bench.race(f"{learner}, {work}", timed)
    for size in (10_000, MANY_ROWS):
        validate = command("validate", "--data", bench.file(size), *ROLES, "--drop", "decision")
        audit = command("audit", bench.file(size), *DECIDED)
        bench.race(f"validate {size:,} rows", validate)
        bench.race(f"audit {size:,} rows", audit)


def python(bench: Bench) -> None:
    """Models beside scikit-learn's pipeline; audits and metrics beside Fairlearn."""
    from fairlearn import metrics as theirs

    from fairops import metrics as ours

    for learner in bench.options.learners:
        with bench.store(learner):
            model = fairops.load("timed/1", allow_uncertified=True)
        for size in (1, 1_000, MANY_ROWS):
            rows = bench.rows(size).drop(columns=["label", "sex"])
            peer = cpu_of(bench.pipeline.predict, rows)
            work = f"{learner}, model.predict {size:,} rows"
            bench.race(work, cpu_of(model.predict, rows), a_pipeline=peer)
    rates = ("selection_rate", "true_positive_rate", "false_positive_rate")
    for size in (1_000, MANY_ROWS):
        rows = with_decisions(bench.rows(size))
        both = {"y_true": rows["label"] == "yes", "y_pred": rows["decision"] == "yes"}
        both["sensitive_features"] = rows["sex"]
        roles = {"decision": "decision", "favourable": "yes", "sensitive": "sex", "limit": LIMIT}
        roles |= {"target": "label", "target_favourable": "yes"}
        audit = cpu_of(
            lambda *rows, **roles: fairops.audit(*rows, **roles).to_json(), rows, **roles
        )
        frame = cpu_of(theirs.MetricFrame, metrics={r: getattr(theirs, r) for r in rates}, **both)
        bench.race(f"fairops.audit {size:,} rows", audit, MetricFrame=frame)
        for name in ("demographic_parity_difference", "equalized_odds_difference"):
            timed, peer = (cpu_of(getattr(each, name), **both) for each in (ours, theirs))
            bench.race(f"{name} {size:,} rows", timed, Fairlearn=peer)
    setup = f"rows = pandas.read_csv({str(bench.file(10_000))!r}).drop(columns='decision')"
    for name, arguments in {
        "load": "'timed/1', allow_uncertified=True",
        "check": "'timed/1', rows",
        "validate": "rows, target='label', favourable='yes', sensitive='sex'",
    }.items():
        call = f"fairops.{name}({arguments})"
        timed = statement(f"{setup}\n{call}", call)  # the first call loads the libraries
        with bench.store(bench.options.learners[0]):
            bench.race(f"fairops.{name}", timed)


def estimators(bench: Bench) -> None:
    """Each one's fit on 2,000 rows and its decisions on 10,000."""
    setup = f"""
import lightgbm
from fairops import estimators
X = pandas.read_csv({str(bench.file(10_000))!r}).drop(columns="decision")
y, sex = X.pop("label"), X.pop("sex")
"""
    for name in ESTIMATORS:
        code = f"model = estimators.{name}Classifier(limit={LIMIT!r}, favourable='yes')\n"
        code += "model.fit(X[:2000], y[:2000], sensitive_features=sex[:2000])\n"
        group = ", sensitive_features=sex" if name == "Decoupled" else ""
        code += f"model.predict(X{group})"
        bench.race(f"{name}Classifier", statement(setup, code))


def routes(bench: Bench) -> None:
    """One worker's CPU to start and for a request, beside `mlflow models serve`."""
    import mlflow

    rows = bench.rows(10_000).drop(columns="label")
    features = rows.drop(columns="sex")
    if not (saved := bench.folder / "pipeline").exists():
        signature = mlflow.models.infer_signature(features, bench.pipeline.predict(features))
        options = {"pip_requirements": [], "serialization_format": "cloudpickle"}
        mlflow.sklearn.save_model(bench.pipeline, saved, signature=signature, **options)

    def cost(server: Any, route: str, size: int, key: str = "rows") -> Callable[[], float]:
        # Ours is also sent the group, and counts it. MLflow would log a warning about it.
        table, callers = rows if key == "rows" else features, 4 if size == 1 else 1
        starts = range(0, min(100 * size, len(rows)), size or 1)
        bodies = cycle([body(table[at : at + size], key) for at in starts] or [b""])
        return lambda: drive(server, route, bodies, 1.5, callers, Load()).cost

    theirs = [sys.executable, "-m", "mlflow", "models", "serve", "-m", saved, "--workers", 1]
    with started([*theirs, "--env-manager", "local"], "/ping") as peer:
        peer_start = partial(float, server_cpu(peer))
        for learner in bench.options.learners:
            with bench.store(learner), serving("timed/1", ANY_VERDICT) as ours:
                our_start = partial(float, server_cpu(ours))
                bench.race(f"{learner}, start", our_start, MLflow=peer_start)
                for size in (1, 1_000):
                    rival = cost(peer, "/invocations", size, "dataframe_records")
                    work = f"{learner}, /predict {size:,} rows"
                    bench.race(work, cost(ours, "/predict", size), MLflow=rival)
                reads = [(route, 0) for route in ("/fairness", "/model", "/metrics", "/docs.json")]
                for route, size in [("/explain", 1), ("/explain", 1_000), *reads]:
                    work = f"{learner}, {route} {size:,} rows" if size else f"{learner}, {route}"
                    bench.race(work, cost(ours, route, size))


def compare(work: str, more: Measured, less: Measured) -> None:
    print(
        f"{work}: {more.cpu_seconds / less.cpu_seconds:.2f} times the CPU "
        f"({more.cpu_seconds:.1f} s), {more.peak_bytes / less.peak_bytes:.2f} times the memory "
        f"({more.peak_bytes / 1e6:,.0f} MB)",
        flush=True,
    )


def million(bench: Bench) -> None:
    """A million rows against 100,000."""
    predict = ("predict", "timed/1", "--out", "out.csv", ANY_VERDICT)
    jobs = [
        (learner, f"{learner}, {work}", words)
        for learner in bench.options.learners
        for work, words in {
            "predict": predict,
            "predict --reasons": (*predict, "--reasons"),
            "check": ("check", "timed/1"),
        }.items()
    ]
    jobs.append((jobs[0][0], "audit", ("audit", *DECIDED)))
    jobs.append((jobs[0][0], "validate", ("validate", *ROLES, "--drop", "decision", "--data")))
    for learner, work, words in jobs:
        if re.search(bench.options.only, work):
            with bench.store(learner):
                more, less = (run(*words, bench.file(n)) for n in (10 * MANY_ROWS, MANY_ROWS))
            compare(f"{bench.name}, {work}", more, less)


def invented(
    rows: int = 10_000, columns: int = 10, groups: int = 2, strata: int = 2, seed: int = 0
) -> pd.DataFrame:
    """No real table comes in two widths. Every fifth column is a category."""
    rng = np.random.default_rng(seed)
    group, x = rng.integers(groups, size=rows), rng.normal(size=(rows, columns))
    x[:, :3] += 0.6 * np.linspace(-1, 1, groups)[group, None]
    merit = x[:, :6] @ [1, 0.6, 0, 1, -0.8, 0.4] + rng.logistic(size=rows)
    table = pd.DataFrame(x.round(2)).add_prefix("x")
    table = table.assign(
        **{name: np.where(table[name] > 0, "a", "b") for name in table.columns[4::5]}
    )
    job = rng.integers(strata, size=rows)
    return table.assign(
        sex=[f"g{each}" for each in group],
        job=[f"j{each}" for each in job],
        label=np.where(merit > 0, "yes", "no"),
    )


@cache
def workflow(learner: str, *options: object, **shape: int) -> dict[str, Measured]:
    """Each command in turn on an invented table. The limit is one that 20 groups can show."""
    with new_store():
        invented(**shape).to_csv("old.csv", index=False)
        with_decisions(invented(**shape, seed=1)).to_csv("new.csv", index=False)
        given = ["--data", "old.csv", *ROLES, "--limit", "demographic_parity_difference<=0.3"]
        search = ["--learners", learner, "--methods", "plugin", "--trials", 1, "--jobs", 1]
        predict = ("predict", "timed/1", "new.csv", "--out", "out.csv", ANY_VERDICT)
        within = options if "--within" in options else ()
        return {
            "validate": run("validate", *given, *options),
            "tune": run("tune", *given, *options, *search, "--name", "timed"),
            "predict": run(*predict),
            "predict --reasons": run(*predict, "--reasons"),
            "check": run("check", "timed/1", "new.csv"),
            "audit": run("audit", "new.csv", *DECIDED, *within),
        }


def shapes(options: argparse.Namespace) -> None:
    """Ten times the rows, columns, groups or strata; 20 strata or five tiers against one."""
    for learner in options.learners:
        each = partial(workflow, learner)
        within, approve = partial(each, "--within", "job"), partial(each, "--approve")
        for work, (more, less) in {
            "100,000 rows against 10,000": (partial(each, rows=100_000), each),
            "100 columns against 10": (partial(each, columns=100), each),
            "20 groups against 2": (partial(each, groups=20), each),
            "20 strata against 2": (partial(within, strata=20), within),
            "20 strata against none": (partial(within, strata=20), each),
            "5 tiers against 1": (partial(approve, "0.1,0.2,0.3,0.4,0.5"), partial(approve, 0.5)),
        }.items():
            for name in more() if re.search(options.only, work) else ():
                compare(f"{learner}, {name}, {work}", more()[name], less()[name])


def tiers(options: argparse.Namespace) -> None:
    """`fairops.tune` with ten tiers, on four times the strata. Each stratum has 2,000 rows."""
    shares = [tier / 20 for tier in range(5, 15)]
    for learner in options.learners:
        seconds = {}
        for strata in (2, 5, 20):  # the first run loads the libraries
            rows = invented(rows=2_000 * strata, strata=strata)
            with new_store():
                began = time.process_time()
                outcome = tune(rows, learners=learner, within="job", approve=shares)
                seconds[strata] = time.process_time() - began
            print(f"{learner}, {strata} strata: {seconds[strata]:.1f} s, {outcome.verdict}")
        print(f"{learner}: {seconds[20] / seconds[5]:.1f} times the CPU", flush=True)


def tune(rows: pd.DataFrame, **options: Any) -> Any:
    """One trial of `plugin` on an invented table, in this process."""
    roles = {"target": "label", "favourable": "yes", "sensitive": "sex"}
    search = {"methods": "plugin", "trials": 1, "jobs": 1, "progress": False}
    limit = "demographic_parity_difference<=0.3"
    return fairops.tune(rows, limit=limit, **roles, **search, **options)


def adjust(bench: Bench) -> None:
    """`tune --adjust` on the pipeline's score for 6,000 other people, beside a new model."""
    rows = bench.rows(TUNED_ROWS)
    scores = bench.pipeline.predict_proba(rows.drop(columns=["label", "sex"]))[:, 1]
    rows.assign(score=scores).to_csv(path := bench.folder / "scored.csv", index=False)
    given = ("tune", "--data", path, *ROLES, "--limit", "demographic_parity_difference<=0.05")
    adjusted = command(*given, "--jobs", 1, "--adjust", "score", "--cutoff", 0.5)
    new_model = command(*given, "--jobs", 1, "--drop", "score")
    bench.race("tune --adjust", in_new_store(adjusted), a_new_model=in_new_store(new_model))


def in_new_store(timer: Callable[[], float]) -> Callable[[], float]:
    """The same timer, which finds no earlier run each time."""

    def timed() -> float:
        with new_store():
            return timer()

    return timed


def cores(options: argparse.Namespace) -> None:
    """`fairops tune` on Adult, on one core and on two. Its seconds need an idle machine."""
    for jobs in (1, 2):
        with new_store():
            ran = run("tune", "--jobs", jobs, "--json")
        print(
            f"--jobs {jobs}: {ran.seconds:.1f} s, {ran.cpu_seconds:.1f} CPU s, "
            f"{ran.peak_bytes / 1e9:.2f} GB, {ran.result['verdict']}, "
            f"accuracy {ran.result['objective']['value']:.4f}",
            flush=True,
        )


def report(options: argparse.Namespace) -> None:
    """The share of a default run on Adult that goes on its report, by Python's profiler."""
    with new_store(), cProfile.Profile() as profile:
        fairops.tune(pipeline="adult", jobs=1, progress=False)
    functions = pstats.Stats(profile).get_stats_profile()
    drawing = ("render_run", "front_picture")
    seconds = sum(functions.func_profiles[name].cumtime for name in drawing)
    print(f"The report takes {seconds / functions.total_tt:.1%} of the run", flush=True)


ON_EACH_TABLE = (startup, commands, python, estimators, routes, adjust, million)
ON_OTHER_TABLES = (shapes, tiers, cores, report)
PARTS: dict[str, Any] = {part.__name__: part for part in (*ON_EACH_TABLE, *ON_OTHER_TABLES)}


def main(arguments: Sequence[str] | None = None) -> None:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parts = "".join(f"\n  {name:<11}{inspect.getdoc(part)}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(usage=f"{__doc__}{parts}")
    parser.add_argument("folder", type=path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--store", type=path, metavar="FOLDER")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    parser.add_argument("--only", default="", metavar="REGEX", help="the work that matches it")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_intermixed_args(arguments)
    if not set(options.parts) <= set(PARTS):
        parser.error(f"choose from: {', '.join(PARTS)}")
    warnings.simplefilter("ignore")  # the peers' own
    compileall.compile_dir(Path(fairops.__file__).parent, quiet=1)  # as pip does
    # `mlflow models serve` finds uvicorn on the path.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with new_store() as scratch:
        os.environ["BENTOML_HOME"], options.store = (
            str(scratch / "bentoml"),
            options.store or scratch,
        )
        benches = [Bench(name, options) for name in options.tables]
        for name in options.parts:
            print(f"\n== {name}", flush=True)
            for subject in benches if PARTS[name] in ON_EACH_TABLE else [options]:
                PARTS[name](subject)


if __name__ == "__main__":
    main()
