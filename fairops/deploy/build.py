"""A script, `build.py TAG STAGE [EXPORT]`: builds one bento, and prints where it is stored."""

from __future__ import annotations

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import bentoml
from bentoml.exceptions import NotFound
from filelock import FileLock


def main(tag: str, stage: str, export: str | None = None) -> None:
    """Build the folder `stage` as `tag`, unless the store has that bento whole."""
    home = Path(os.environ.get("BENTOML_HOME", "~/bentoml")).expanduser()
    with FileLock(home / "fairops.lock"):
        stored = _stored(tag)
        if not (stored and _is_whole(stored, Path(stage))):
            with suppress(NotFound):
                bentoml.delete(tag)
            bentofile, (name, version) = str(Path(stage, "bentofile.yaml")), tag.split(":")
            bentoml.bentos.build_bentofile(bentofile, name=name, version=version, build_ctx=stage)
        if export:
            bentoml.export_bento(tag, export)
    print(json.dumps(bentoml.get(tag).path))


def _stored(tag: str) -> Path | None:
    """The bento's folder in the store, cleared of bytecode; None if there is none."""
    try:
        stored = Path(bentoml.get(tag).path)
    except Exception:  # it is absent, or its bento.yaml is, or that cannot be read
        return None
    # Serving leaves bytecode behind, which holds paths of this machine.
    for cache in list(stored.rglob("__pycache__")):
        shutil.rmtree(cache)
    return stored


def _is_whole(stored: Path, stage: Path) -> bool:
    """Whether the stored bento is complete and unedited."""
    parts = ("env/python/requirements.txt", "env/docker/Dockerfile")
    has_parts = all((stored / part).is_file() for part in parts)
    return has_parts and _contents(stored / "src") == _contents(stage)


def _contents(folder: Path) -> dict[Path, bytes]:
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


if __name__ == "__main__":
    main(*sys.argv[1:])
