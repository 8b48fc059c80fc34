"""Links inside MLflow's UI. They are relative, since its address is not known here."""

from __future__ import annotations

from urllib.parse import quote

from .run_log import RunLog

WORKFLOW = "workflowType=machine_learning"  # without it in a link, MLflow opens on its GenAI view


def run_link(run: RunLog, page: str = "") -> str:
    return f"#/experiments/{run.experiment}/runs/{run.id}{page}?{WORKFLOW}"


def report_link(run: RunLog) -> str:
    return run_link(run, "/artifacts/report.html")


def version_link(version: str) -> str:
    """A link in Markdown to the page of NAME/VERSION."""
    name, _, number = version.rpartition("/")
    return f"[{version}](#/models/{quote(name, safe='')}/versions/{number}?{WORKFLOW})"
