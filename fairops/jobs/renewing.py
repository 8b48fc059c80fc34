"""What a renewal takes from the version that it renews."""

from __future__ import annotations

from typing import Any

from ..tracking.checks import settings_of
from ..tracking.store import open_store
from ..tracking.versions import find

# These were about the old table, or about that one run.
_NOT_INHERITED = {
    *("data", "download", "renew", "resume", "cluster", "jobs", "device", "time_budget"),
    *("incumbent", "cutoff", "lower_is_better", "tolerance"),
}


def inherited_settings(model: str) -> dict[str, Any]:
    """The settings that a version was tuned with, as the keys of a pipeline file."""
    settings = settings_of(find(open_store(), model))
    return settings.model_dump(exclude=_NOT_INHERITED, exclude_defaults=True)
