"""A version's standing as MLflow's UI shows it: in the tags and notes of the version and its run.

These are only for show. Anyone can edit them, so nothing is ever decided by them.
"""

from __future__ import annotations

import re
from contextlib import suppress

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from .family import NOTE_TAG, OUTCOME_TAG
from .links import report_link
from .run_log import RunLog
from .standing import CheckRecord, Standing

_STANDING_LINE = re.compile(r"^Now \w+\. Last check: .*$\s*", re.MULTILINE)
_LINKED_CHECKS = 5  # MLflow keeps 5,000 characters of a note


def standing_tags(standing: Standing) -> dict[str, str]:
    tags = {"verdict": standing.verdict}
    if standing.checks:
        tags["last_check"] = standing.checks[-1].in_words()
    return tags


def with_standing(client: MlflowClient, standing: Standing, note: str) -> str:
    """The note with the standing as its first line, and any older such line removed."""
    if not standing.checks:
        return note
    last, deciding = standing.checks[-1], standing.deciding_check
    line = f"Now {standing.verdict}. Last check: {_linked(client, last)}."
    earlier = [
        check
        for check in standing.checks[:-1]
        if check is deciding or check in standing.checks[-_LINKED_CHECKS:]
    ]
    if earlier:
        line += f" Before: {'; '.join(_linked(client, check) for check in reversed(earlier))}."
    return f"{line}\n\n{_STANDING_LINE.sub('', note).strip()}"


def show_on_run(client: MlflowClient, standing: Standing, run_id: str) -> None:
    """Put the standing in the version's row of the Verdicts view, and on its run's page."""
    with suppress(MlflowException):  # the run may have been deleted, or be another user's
        run = client.get_run(run_id)
        note = with_standing(client, standing, run.data.tags.get(NOTE_TAG, ""))
        tags = standing_tags(standing) | {OUTCOME_TAG: standing.verdict, NOTE_TAG: note}
        RunLog(client, run_id, run.info.experiment_id).log(tags=tags)


def _linked(client: MlflowClient, check: CheckRecord) -> str:
    """A Markdown link to a check's page, or plain text if its run is gone."""
    try:
        return f"[{check.in_words()}]({report_link(RunLog.of(client, check.run_id))})"
    except MlflowException:  # `mlflow gc` has removed its run
        return check.in_words()
