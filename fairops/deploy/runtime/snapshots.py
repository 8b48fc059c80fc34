"""Earlier readings of the counters, so that a long good history cannot hide a recent shift."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from ...fairness.rates import Ints

_STEP = 1000  # rows; each number of steps has at most one snapshot


class Snapshots:
    """Files in a folder that the workers share. Their number grows with the log of the rows."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, tallies: list[Ints]) -> None:
        now, numbers = int(tallies[0].sum()) // _STEP, self._numbers()
        if now <= max(numbers, default=0):
            return
        # A link appears whole, and never replaces another worker's snapshot.
        with NamedTemporaryFile("w", dir=self._folder) as temporary, suppress(FileExistsError):
            json.dump([tally.tolist() for tally in tallies], temporary)
            temporary.flush()
            os.link(temporary.name, self._path(now))
        oldest_by_age = {(now - number).bit_length(): number for number in reversed(numbers)}
        for number in set(numbers) - set(oldest_by_age.values()):
            self._path(number).unlink(missing_ok=True)

    def __iter__(self) -> Iterator[tuple[int, list[Ints]]]:
        """Each snapshot's number, from 1, and its tallies; oldest first."""
        for number in self._numbers():
            with suppress(FileNotFoundError):
                yield number, list(map(np.array, json.loads(self._path(number).read_bytes())))

    def _numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("*.snapshot"))

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.snapshot"
