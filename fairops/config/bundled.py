"""Where the folders that travel with fairops are."""

from pathlib import Path
from typing import Literal


def folder(name: Literal["pipelines", "expectations", "serving"]) -> Path:
    """A bundled folder: inside the package if installed from a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
