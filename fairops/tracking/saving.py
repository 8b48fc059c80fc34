"""A model as an MLflow model folder."""

from __future__ import annotations

import json
import platform
from functools import cache
from pathlib import Path

import yaml
from mlflow import pyfunc
from mlflow.models import Model as Manifest
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from ..certify.certificate import Certificate
from ..model.file import FILE_NAME, loads
from ..model.model import Model
from ..output import vendoring

CERTIFICATE_FILE = "certificate.json"
_LABEL_TYPES = {str: "string", bool: "boolean", int: "long", float: "double"}


def save_pyfunc(content: bytes, path: Path, certificate: Certificate | None = None) -> None:
    """Write the model file `content` as a folder that MLflow loads without fairops."""
    code = vendoring.code(vendoring.TO_DECIDE)
    manifest = Manifest(signature=_signature(loads(content)))
    pyfunc.add_to_model(
        manifest,
        loader_module=f"{code.package}.model.pyfunc",
        data=FILE_NAME,
        code=f"{code.package}.zip",
        conda_env="conda.yaml",
        python_env="python_env.yaml",
    )
    path.mkdir(parents=True, exist_ok=True)
    (path / FILE_NAME).write_bytes(content)
    (path / f"{code.package}.zip").write_bytes(code.zipped)
    for name, text in _environment(*vendoring.requirements(content, ("mlflow", "pandas"))).items():
        (path / name).write_text(text, encoding="utf-8")
    if certificate is not None:
        text = json.dumps(certificate.to_json(), indent=2, allow_nan=False)
        (path / CERTIFICATE_FILE).write_text(text, encoding="utf-8")
    manifest.save(str(path / "MLmodel"))


def _signature(model: Model) -> ModelSignature:
    # MLflow quotes the rows when it refuses them, and its casts truncate numbers. So every column
    # is optional and of any type here, and the model does the checking.
    names = dict.fromkeys(model.columns + model.schema.group_columns)
    decision = _LABEL_TYPES[type(model.schema.favourable)]
    return ModelSignature(
        inputs=Schema([ColSpec(AnyType(), name, required=False) for name in names]),
        outputs=Schema([ColSpec(decision, "decision"), ColSpec("double", "score")]),
    )


@cache
def _environment(*pins: str) -> dict[str, str]:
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
        "requirements.txt": "\n".join(pins) + "\n",
        "conda.yaml": yaml.safe_dump(conda),
        "python_env.yaml": yaml.safe_dump(virtual),
    }
