"""The code and the pinned libraries that travel with a logged model or a bento.

Vendored code takes a name made from its own hash, so it neither shadows an installed fairops nor
collides with the copy in another version's model.
"""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from importlib.metadata import requires, version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_MONITORING = ("__init__", "constraints", "counts", "gaps", "groups", "limits", "rates", "unnamed")
# Patterns under fairops/. Each set imports nothing of ours from outside itself.
TO_DECIDE = ("errors.py", "model/**/*.py")
TO_SERVE = (
    *TO_DECIDE,
    *(f"fairness/{name}.py" for name in _MONITORING),
    "deploy/__init__.py",
    "deploy/runtime/*.*",
)


@dataclass(frozen=True, eq=False)
class Code:
    """A copy of some of fairops, as a package with a name of its own."""

    package: str
    files: Mapping[str, bytes]  # by path inside the package

    def write(self, folder: Path) -> None:
        """Put the package in `folder`."""
        for name, content in self.files.items():
            path = folder / self.package / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    @cached_property
    def zipped(self) -> bytes:
        """The package as one small file, which Python imports from as it does from a folder."""
        stream = io.BytesIO()
        with ZipFile(stream, "w") as archive:
            for name, content in self.files.items():
                archive.writestr(ZipInfo(f"{self.package}/{name}"), content, ZIP_DEFLATED)
        return stream.getvalue()


@cache
def code(patterns: tuple[str, ...]) -> Code:
    """The files under fairops/ that match these patterns, named by their hash."""
    root = Path(__file__).parents[1]
    paths = sorted(path for pattern in patterns for path in root.glob(pattern))
    files = {"__init__.py": b""}
    for path in paths:
        files[path.relative_to(root).as_posix()] = path.read_bytes()
    return Code(f"fairops_{sha256(repr(files).encode()).hexdigest()[:12]}", files)


def requirements(content: bytes, libraries: Iterable[str]) -> list[str]:
    """Pins of what the model file `content` needs to decide, and of further `libraries`."""
    with ZipFile(io.BytesIO(content)) as archive:
        has_trees = any(name.endswith(".txt") for name in archive.namelist())
    names = {"numpy", *libraries}
    if has_trees:
        names.add("lightgbm")
    return [_pin(name) for name in sorted(names)]


def with_dependencies(pins: Iterable[str]) -> list[str]:
    """These pins and those of all that they need, as installed here: a lock without a network."""
    waiting = [Requirement(pin) for pin in pins]
    seen: set[tuple[str, str]] = set()
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        for extra in {"", *wanted.extras} - {extra for other, extra in seen if other == name}:
            seen.add((name, extra))
            needs = map(Requirement, requires(name) or ())
            waiting += [
                need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})
            ]
    return sorted({_pin(name) for name, _ in seen})


@cache
def _pin(library: str) -> str:
    # A local label, as in 2.1+cpu, names a build that no index offers.
    return f"{library}=={version(library).partition('+')[0]}"
