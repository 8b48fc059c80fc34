"""Packaging one model version as a bento."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..config import bundled
from ..errors import FairopsError, InputError
from ..output import vendoring
from ..output.atomic import atomic_write
from .runtime import release
from .runtime.access import WORKERS


@dataclass(frozen=True)
class Bento:
    """A built bento."""

    tag: str
    path: Path  # in BentoML's store


def package(
    name: str, version: int, content: bytes, certificate: dict[str, Any], out: Path | None = None
) -> Bento:
    """Put the bento in BentoML's store unless it is there already, and export it to `out`."""
    code = vendoring.code(vendoring.TO_SERVE)
    serving = bundled.folder("serving")
    service = (serving / "service.py").read_bytes()
    pins = vendoring.with_dependencies(vendoring.requirements(content, ["bentoml"]))
    files = release.files(name, version, content, certificate) | {
        "service.py": service.replace(b"from fairops.", f"from {code.package}.".encode()),
        "bentofile.yaml": (serving / "bentofile.yaml").read_bytes(),
        "requirements.txt": "".join(f"{pin}\n" for pin in pins).encode(),
    }
    # The digest tells apart equal names and numbers from two stores, or from two releases of ours.
    digest = sha256(repr(files).encode()).hexdigest()[:12]
    tag = f"{name}:v{version}-{digest}"
    with TemporaryDirectory() as scratch:
        # BentoML sweeps in all that lies beside the service, so it gets a folder of its own.
        stage, export = Path(scratch, "stage"), Path(scratch, "export.bento")
        code.write(stage)
        for file, data in files.items():
            (stage / file).write_bytes(data)
        path = _build(tag, stage, *([export] if out else []))
        if out:
            with atomic_write(out) as temporary:
                shutil.copy(export, temporary)
    return Bento(tag, path)


def check_destination(out: Path) -> None:
    """Refuse an --out that cannot take a bento, before any time goes into building one."""
    if out.suffix != ".bento":
        raise InputError(f"--out must end in .bento, which `bentoml import` expects: {out}")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"--out must name a file in a folder that exists: {out}")


def _build(tag: str, *paths: Path) -> Path:
    """Run `build.py` in a process of its own, and return where it stored the bento."""
    # A second build in one process would reuse the first one's service module, and its model.
    script = Path(__file__).with_name("build.py")
    command = [sys.executable, "-B", "-P", str(script), tag, *map(str, paths)]
    # Neither the builder's worker count nor the place it installed BentoML from goes in.
    environment = os.environ | {WORKERS: "1", "BENTOML_NO_LOCAL_URL": "true"}
    built = subprocess.run(command, env=environment, capture_output=True, text=True)
    if built.returncode:
        cause = built.stderr.strip().rpartition("\n")[2]
        raise FairopsError(f"BentoML could not build {tag}: {cause}")
    return Path(json.loads(built.stdout.splitlines()[-1]))
