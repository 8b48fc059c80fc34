"""Where networks train."""

from __future__ import annotations

import re
from collections.abc import Sequence
from ctypes import CDLL
from functools import cache

from ..errors import InputError

# On an H200, a hidden layer of 512 units trained a fifth faster than on one CPU core. Networks 30
# wide took two or three times as long, since each step is too small to pay for its launch.
GPU_WIDTH = 512

_GPU = re.compile(r"cuda(?::(\d+))?")
_DRIVERS = ("libcuda.so.1", "nvcuda.dll")


def check_device(name: str) -> str:
    """`name`, if it is `auto`, `cpu`, or a `cuda` or `cuda:N` that this process can see."""
    if name in ("auto", "cpu"):
        return name
    match = _GPU.fullmatch(name)
    if not match:
        raise InputError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    gpus = _gpu_count()
    if int(match[1] or 0) >= gpus:
        raise InputError(
            f"There is no device {name!r}: torch can use {gpus} GPUs here. "
            "Use --device auto or cpu."
        )
    return name


def training_device(name: str, hidden: Sequence[int]) -> str:
    """The torch device for a network with these hidden widths.

    Call it in the process that trains: a cluster's workers need not have the caller's hardware.
    """
    if name != "auto":
        return check_device(name)
    return "cuda" if max(hidden, default=0) >= GPU_WIDTH and _gpu_works() else "cpu"


@cache
def _gpu_works() -> bool:
    """Whether torch can compute on a GPU. One that is listed may be full, taken or too old."""
    if not _gpu_count():
        return False
    import torch

    try:
        return bool(torch.ones(1, device="cuda").sum().item())
    except RuntimeError:
        return False


def _gpu_count() -> int:
    # Importing torch takes seconds, and without the driver it can find nothing.
    if not any(map(_loads, _DRIVERS)):
        return 0
    import torch

    # `device_count` alone also counts a GPU that the driver cannot start.
    return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0


def _loads(library: str) -> bool:
    try:
        CDLL(library)
    except OSError:
        return False
    return True
