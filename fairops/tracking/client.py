"""An MLflow client that survives a server's temporary failure.

MLflow repeats a request only if that is harmless. A request that creates something is not, since a
502 may come after the server has done the work. This client first searches for what the request
would have created, and repeats it only if nothing is there.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from mlflow import MlflowClient
from mlflow.environment_variables import (
    MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR,
    MLFLOW_HTTP_REQUEST_MAX_RETRIES,
)
from mlflow.exceptions import MlflowException

# The UI neither shows nor edits a tag under `mlflow.`.
HIDDEN = "mlflow.fairops."
_REQUEST_TAG = f"{HIDDEN}request"


class Client(MlflowClient):
    """An `MlflowClient` whose creating calls are retried without creating anything twice."""

    @property
    def is_remote(self) -> bool:
        return bool(self.tracking_uri.startswith(("http:", "https:")))

    def create_experiment(self, name: str, *rest: Any, **options: Any) -> Any:
        def find_created() -> list[str]:
            experiment = self.get_experiment_by_name(name)
            return [experiment.experiment_id] if experiment else []

        create = partial(super().create_experiment, name, *rest, **options)
        return self._create_once(create, find_created)

    def create_run(
        self, experiment_id: str, start_time: Any = None, tags: Any = None, run_name: Any = None
    ) -> Any:
        tags, query = self._marked(tags)
        create = partial(super().create_run, experiment_id, start_time, tags, run_name)
        return self._create_once(create, lambda: self.search_runs([experiment_id], query))

    def create_logged_model(self, experiment_id: str, *, tags: Any = None, **options: Any) -> Any:
        tags, query = self._marked(tags)
        create = partial(super().create_logged_model, experiment_id, tags=tags, **options)
        return self._create_once(create, lambda: self.search_logged_models([experiment_id], query))

    def log_outputs(self, run_id: str, models: Any) -> None:
        def find_created() -> list[Any]:
            outputs = self.get_run(run_id).outputs.model_outputs
            return [output for output in outputs if output.model_id == models[0].model_id]

        self._create_once(partial(super().log_outputs, run_id, models), find_created)

    def create_registered_model(self, name: str, *rest: Any, **options: Any) -> Any:
        # A second one is refused as existing, which callers must expect of a race in any case.
        return self._create_once(
            partial(super().create_registered_model, name, *rest, **options), list
        )

    def create_model_version(
        self, name: str, source: str, run_id: Any = None, tags: Any = None, **options: Any
    ) -> Any:
        tags, query = self._marked(tags)
        create = partial(super().create_model_version, name, source, run_id, tags, **options)
        return self._create_once(create, lambda: self.search_model_versions(query))

    def _marked(self, tags: dict[str, str] | None) -> tuple[dict[str, str] | None, str]:
        """The tags with a mark of this one request, and the query that finds it."""
        mark = uuid4().hex
        marked = {**(tags or {}), _REQUEST_TAG: mark} if self.is_remote else tags
        return marked, f"tags.`{_REQUEST_TAG}` = '{mark}'"

    def _create_once(
        self, create: Callable[[], Any], find_created: Callable[[], Sequence[Any]]
    ) -> Any:
        """Call `create` until it succeeds, or until `find_created` shows that it took effect."""
        retries = MLFLOW_HTTP_REQUEST_MAX_RETRIES.get() if self.is_remote else 0
        for attempt in range(retries):
            try:
                return create()
            except MlflowException as error:
                if error.get_http_status_code() < 500:
                    raise
            time.sleep(MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR.get() * 2**attempt)
            if created := find_created():
                return created[0]
        return create()


@contextmanager
def ignoring(*codes: str, warning: str | None = None) -> Iterator[None]:
    """Go on after an MLflow error that has one of these codes."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise
        if warning:
            logging.getLogger(__name__).warning(warning)


def if_permitted(warning: str | None = None) -> Any:
    """Skip an optional write, if the store does not give this user the right to make it."""
    return ignoring("PERMISSION_DENIED", warning=warning)


def every(search: Callable[..., Any], **query: Any) -> list[Any]:
    """The entries on all the pages of a search."""
    page = search(**query)
    entries = list(page)
    while page.token:
        page = search(**query, page_token=page.token)
        entries += page
    return entries


def upsert(write: Callable[..., Any], *arguments: str) -> None:
    """Set a tag or an alias, with one retry.

    MLflow looks for the row and then inserts it, so one of two simultaneous first writes fails. Its
    second try finds the row and updates it.
    """
    try:
        write(*arguments)
    except MlflowException:
        write(*arguments)
