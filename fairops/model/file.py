"""The model file: a zip of JSON, NumPy arrays and LightGBM's text. Opening one runs no code.

`model.json` lists the parts, each after those it refers to, and ends with the model. Each part's
name and keys are those of its `stored_as`.
"""

from __future__ import annotations

import io
import json
import zlib
from dataclasses import is_dataclass
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from ..errors import InputError
from .migration import with_fills, with_former_keys
from .model import Model
from .parts import BY_KIND, BY_NAME

FORMAT_VERSION = 4
FILE_NAME = "model.zip"
_TREES = ("trees", "text")  # kept as a file of its own, which LightGBM can open


def dumps(model: Model) -> bytes:
    """The model as bytes; equal models give equal bytes."""
    members: dict[tuple[str, bytes], str] = {}
    parts: dict[str, int] = {}  # by content, so that it is no matter which objects are shared
    positions: dict[int, int] = {}

    def attach(suffix: str, content: bytes) -> dict[str, str]:
        return {suffix: members.setdefault((suffix, content), f"{len(members)}.{suffix}")}

    def pack(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            buffer = io.BytesIO()
            np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
            return attach("npy", buffer.getvalue())
        if isinstance(value, tuple):
            return [pack(item) for item in value]
        if not is_dataclass(value):
            return value.item() if isinstance(value, np.generic) else value
        if id(value) not in positions:
            part = BY_KIND[type(value)]
            fields = {key: getattr(value, field) for field, key in part.keys.items()}
            packed = {
                key: attach("txt", item.encode()) if (part.name, key) == _TREES else pack(item)
                for key, item in fields.items()
            }
            entry = json.dumps({"type": part.name, "fields": packed}, allow_nan=False)
            positions[id(value)] = parts.setdefault(entry, len(parts))
        return {"part": positions[id(value)]}

    pack(model)
    index = json.dumps({"format": FORMAT_VERSION, "parts": list(map(json.loads, parts))})
    files = {name: content for (_, content), name in members.items()}
    stream = io.BytesIO()
    with ZipFile(stream, "w") as archive:
        for name, content in {"model.json": index.encode(), **files}.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED, compresslevel=1)
    return stream.getvalue()


def loads(content: bytes) -> Model:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            return _read(archive)
    except InputError:
        raise
    except (BadZipFile, zlib.error, LookupError, TypeError, ValueError) as error:
        raise InputError(f"This is not a whole fairops model file: {error}") from error


def _read(archive: ZipFile) -> Model:
    index = json.loads(archive.read("model.json"))
    if index["format"] > FORMAT_VERSION:
        raise InputError(
            f"This model file has format {index['format']}, and this fairops reads up to "
            f"{FORMAT_VERSION}. Upgrade fairops to open it."
        )
    parts: list[Any] = []

    def unpack(value: Any) -> Any:
        match value:
            case list():
                return tuple(unpack(item) for item in value)
            case {"part": position}:
                return parts[position]
            case {"txt": name}:
                return archive.read(name).decode()
            case {"npy": name}:
                return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        return value

    for entry in index["parts"]:
        part = BY_NAME[entry["type"].lower()]  # format 1 gave the same names a capital
        names = {key: field for field, key in part.keys.items()}
        arguments = {names[key]: unpack(packed) for key, packed in entry["fields"].items()}
        parts.append(part.kind(**arguments))
    model = parts[-1]
    if not isinstance(model, Model):
        raise TypeError("its last part is not a model")
    if index["format"] == 1:
        model = with_fills(model, parts)
    return with_former_keys(model) if index["format"] < 3 else model
