"""Writing a file whole or not at all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import InputError


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` if all goes well."""
    path = path.resolve()
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".fairops-") as folder:
            draft = Path(folder, path.name)
            yield draft
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def write_each(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write each of these files whole, making the folder if need be."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with atomic_write(folder / name) as draft:
            draft.write_bytes(content)
