"""A script, `build.py TAG STAGE [EXPORT]`: builds one bento, and prints where it is stored."""

from __future__ import annotations

import json
import shutil
import sys
from pathlib import Path

import bentoml
from bentoml._internal.configuration.containers import BentoMLContainer
from filelock import FileLock


def main(tag: str, stage: str, export: str | None = None) -> None:
    name, version = tag.split(":")
    stored = Path(BentoMLContainer.bento_store_dir.get(), name, version)
    with FileLock(Path(BentoMLContainer.tmp_bento_store_dir.get(), "fairops.lock")):
        # Serving leaves bytecode behind, which holds paths of this machine.
        for cache in list(stored.rglob("__pycache__")):
            shutil.rmtree(cache)
        if not _is_whole(stored, Path(stage)):
            shutil.rmtree(stored, ignore_errors=True)
            bentofile = str(Path(stage, "bentofile.yaml"))
            bentoml.bentos.build_bentofile(bentofile, name=name, version=version, build_ctx=stage)
        if export:
            bentoml.export_bento(tag, export)
    print(json.dumps(str(stored)))


def _is_whole(stored: Path, stage: Path) -> bool:
    """False for a bento that is absent, was edited, or was left half written."""
    parts = ("bento.yaml", "env/python/requirements.txt", "env/docker/Dockerfile")
    has_parts = all((stored / part).is_file() for part in parts)
    return has_parts and _contents(stored / "src") == _contents(stage)


def _contents(folder: Path) -> dict[Path, bytes]:
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


if __name__ == "__main__":
    main(*sys.argv[1:])
