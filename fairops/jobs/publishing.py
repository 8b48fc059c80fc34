"""Where a run's report goes. It is written once, and nothing changes it afterwards."""

from __future__ import annotations

from pathlib import Path

from ..output.atomic import atomic_write
from ..report.links import for_mlflow
from ..tracking.artifacts import REPORT_FILE
from ..tracking.run_log import RunLog


def report_path(name: str, run_id: str) -> Path:
    return Path("reports", f"{name}-{run_id[:8]}.html").resolve()


def publish(run: RunLog, name: str, page: str) -> Path:
    """Put the page in the working folder, and among the run's artifacts."""
    path = report_path(name, run.id)
    path.parent.mkdir(exist_ok=True)
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
    run.attach({REPORT_FILE: for_mlflow(page).encode()})
    return path
