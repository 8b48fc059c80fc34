"""What BentoML's supervisor and each of its workers do as they start."""

from __future__ import annotations

import atexit
import gc
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from threading import Thread

import psutil
from starlette.types import ASGIApp

from ...errors import FairopsError
from .access import PARENT, Access
from .app import App
from .counters import Counters
from .release import Release

_COUNTERS = "FAIROPS_COUNTERS"  # the folder that one server's workers share
_SNAPSHOT_SECONDS = 5


@contextmanager
def or_exit() -> Iterator[None]:
    """End the process with the failure's message and status."""
    try:
        yield
    except FairopsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.status)


def start_supervisor(release: Release) -> None:
    """Check the token and the model, and make the folder of counters that the workers share.

    A fault must show here, since BentoML restarts a failing worker for ever.
    """
    with or_exit():
        Access.of(os.environ)
        release.warm_up()
    _end_with_parent()
    # BentoML's own folder of counters is shared by all servers, and each empties it as it starts.
    # This one is not under /tmp, whose cleaners would remove a quiet server's files.
    home = Path(os.environ.get("BENTOML_HOME", "~/bentoml")).expanduser().resolve()
    folder = mkdtemp(prefix="counters-", dir=home)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ.update({_COUNTERS: folder, PARENT: str(os.getpid())})


def start_worker(app: ASGIApp, release: Release) -> App:
    """The middleware that answers in front of BentoML's `app`."""
    release.warm_up()
    _end_with_parent()
    counters = Counters(release.model, Path(os.environ[_COUNTERS]))

    def keep_snapshots() -> None:
        while True:  # whether or not anyone asks for /fairness
            time.sleep(_SNAPSHOT_SECONDS)
            counters.history()

    Thread(target=keep_snapshots, daemon=True).start()
    gc.freeze()  # or each full collection would go through all that the libraries loaded
    return App(app, release, Access.of(os.environ), counters)


def _end_with_parent() -> None:
    """Stop this process once its parent has gone, so that it does not keep the port."""

    def watch(parent: int) -> None:
        while any(ancestor.pid == parent for ancestor in psutil.Process().parents()):
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)

    if PARENT in os.environ:
        Thread(target=watch, args=(int(os.environ[PARENT]),), daemon=True).start()
