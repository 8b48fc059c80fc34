"""Where networks train."""

from __future__ import annotations

import re
from ctypes import CDLL

from ..errors import InputError

_GPU = re.compile(r"cuda(?::(\d+))?")
_DRIVERS = ("libcuda.so.1", "nvcuda.dll")


def resolve_device(name: str) -> str:
    """The torch device for `auto`, `cpu`, `cuda` or `cuda:N`."""
    if name == "cpu":
        return name
    if name == "auto":
        return "cuda" if _gpu_count() else "cpu"
    match = _GPU.fullmatch(name)
    if not match:
        raise InputError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    if int(match[1] or 0) >= (found := _gpu_count()):
        raise InputError(
            f"There is no device {name!r}: torch finds {found} GPUs here. Use --device auto or cpu."
        )
    return name


def _gpu_count() -> int:
    # Importing torch takes seconds, and without the driver it can find nothing.
    if not any(map(_loads, _DRIVERS)):
        return 0
    import torch

    return int(torch.cuda.device_count())


def _loads(library: str) -> bool:
    try:
        CDLL(library)
    except OSError:
        return False
    return True
