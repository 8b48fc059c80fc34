"""A model as an MLflow model folder."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from functools import cache

import yaml
from mlflow import pyfunc
from mlflow.models import Model as Manifest
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from ..model.file import FILE_NAME, loads
from ..model.model import Model
from ..model.pyfunc import EXACT, UNNAMED
from ..output import vendoring
from .artifacts import MANIFEST_FILE

_LABEL_TYPES = {str: "string", bool: "boolean", int: "long", float: "double"}
# A refusal has no tier, and `spark_udf` cannot return a null for a long.
_ANSWER_TYPES = {"score": "double", "probability": "double", "tier": "double", "points": "long"}
_NULLABLE = ("probability", "tier")


def fold_folders(contents: Sequence[bytes]) -> dict[str, dict[str, bytes]]:
    """An MLflow model folder for each fold's model file, by the folder's name.

    All the folds read the same columns, so only the first file is opened.
    """
    first = loads(contents[0]) if contents else None
    return {f"fold-{k}": pyfunc_files(content, first) for k, content in enumerate(contents)}


def pyfunc_files(content: bytes, like: Model | None = None) -> dict[str, bytes]:
    """The model file `content` as a folder that MLflow loads without fairops."""
    model, code = like or loads(content), vendoring.code(vendoring.TO_DECIDE)
    columns = (*dict.fromkeys(model.columns + model.schema.group_columns), UNNAMED)
    answers = model.decisions({name: [] for name in model.columns})._asdict()
    types = _ANSWER_TYPES | {"decision": _LABEL_TYPES[type(model.schema.favourable)]}
    outputs = tuple((name, types[name]) for name in answers)
    return {
        MANIFEST_FILE: _manifest(code.package, columns, outputs),
        FILE_NAME: content,
        f"{code.package}.zip": code.zipped,
        **_environment(*vendoring.requirements(content, ("mlflow", "pandas"))),
    }


@cache
def _manifest(
    package: str, columns: tuple[str, ...], outputs: tuple[tuple[str, str], ...]
) -> bytes:
    # MLflow quotes the rows when it refuses them, and its casts truncate numbers. So every column
    # is optional and of any type here, and the model does the checking.
    signature = ModelSignature(
        inputs=Schema([ColSpec(AnyType(), name, required=False) for name in columns]),
        outputs=Schema([ColSpec(kind, name, name not in _NULLABLE) for name, kind in outputs]),
        params=ParamSchema([ParamSpec(EXACT, "boolean", False)]),
    )
    manifest = Manifest(signature=signature, model_uuid=None)
    pyfunc.add_to_model(
        manifest,
        loader_module=f"{package}.model.pyfunc",
        data=FILE_NAME,
        code=f"{package}.zip",
        conda_env="conda.yaml",
        python_env="python_env.yaml",
    )
    return yaml.safe_dump({k: v for k, v in manifest.to_dict().items() if v is not None}).encode()


@cache
def _environment(*pins: str) -> dict[str, bytes]:
    python = platform.python_version()
    conda = {
        "name": "fairops-model",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": list(pins)}],
    }
    virtual = {
        "python": python,
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    return {
        "requirements.txt": "".join(f"{pin}\n" for pin in pins).encode(),
        "conda.yaml": yaml.safe_dump(conda).encode(),
        "python_env.yaml": yaml.safe_dump(virtual).encode(),
    }
