"""Putting a model in the registry, and finding it again."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from mlflow import MlflowClient, pyfunc
from mlflow.exceptions import MlflowException

from ..certify.certificate import Certificate
from ..errors import FairopsError
from ..model.coerce import Values
from ..model.file import dumps
from ..model.model import Model
from .moves import crown, history, point
from .saving import save_pyfunc
from .store import open_store
from .versions import (
    CHALLENGER,
    CHAMPION,
    DIGEST_TAG,
    MODEL_FOLDER,
    Version,
    find,
    versions,
)
from .views import WORKFLOW

__all__ = ["Version", "register", "resolve"]

_CLAIM_TAG = "awaits_champion"


def resolve(reference: str, *, allow_uncertified: bool = False) -> Version:
    """The version that NAME (its champion), NAME@ALIAS or NAME/VERSION names, if it may be used."""
    version = find(open_store(), reference)
    if not allow_uncertified:
        version.require_usable()
    return version


def register(
    client: MlflowClient,
    run_id: str,
    name: str,
    model: Model,
    certificate: Certificate,
    check_rows: Mapping[str, Values],
    *,
    may_be_champion: bool,
) -> Version:
    """Log the run's model, check it as MLflow loads it, and only then make it a version.

    Called again for the same run, it finishes what was left undone. `check_rows` are not stored.
    """
    content = dumps(model)
    digest = sha256(content).hexdigest()
    made = client.search_model_versions(f"run_id = '{run_id}'")
    entry = next((entry for entry in made if entry.name == name), None)
    if entry is None:
        with TemporaryDirectory() as folder:
            save_pyfunc(content, Path(folder), certificate)
            client.log_artifacts(run_id, folder, MODEL_FOLDER)
        _check(client, run_id, model, check_rows)
        _create_name(client, name)
        tags = _tags(model, certificate) | {DIGEST_TAG: digest}
        if may_be_champion and certificate.verdict == "certified" and _is_vacant(client, name):
            tags[_CLAIM_TAG] = "true"
        # One call, so that a version is whole or absent.
        entry = client.create_model_version(
            name,
            f"runs:/{run_id}/{MODEL_FOLDER}",
            run_id,
            tags=tags,
            description=_description(client, run_id, certificate),
        )
    elif entry.tags.get(DIGEST_TAG) != digest:
        raise FairopsError(
            f"Run {run_id} already registered another model, as {name}/{entry.version}. "
            "Use that version, or start a new run."
        )
    _point_challenger(client, name)
    _settle_claims(client, name)
    return find(client, f"{name}/{entry.version}")


def _check(client: MlflowClient, run_id: str, model: Model, rows: Mapping[str, Values]) -> None:
    decisions, scores = model.predict(rows)
    frame = pd.DataFrame(
        {name: pd.Series(list(rows[name]), dtype=object) for name in model.columns}
    )
    with TemporaryDirectory() as folder:
        path = client.download_artifacts(run_id, MODEL_FOLDER, folder)
        answers = pyfunc.load_model(path, suppress_warnings=True).predict(frame)
    if answers["decision"].tolist() != decisions or not np.array_equal(answers["score"], scores):
        raise FairopsError(
            "The model that MLflow loaded back does not decide as the tested one does, "
            "so it was not registered."
        )


def _create_name(client: MlflowClient, name: str) -> None:
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _is_vacant(client: MlflowClient, name: str) -> bool:
    return CHAMPION not in client.get_registered_model(name).aliases


def _point_challenger(client: MlflowClient, name: str) -> None:
    """At the newest version, in whatever order runs that register at once arrive here."""
    while CHALLENGER not in (newest := versions(client, name)[-1]).aliases:
        point(newest, CHALLENGER)


def _settle_claims(client: MlflowClient, name: str) -> None:
    """Give a vacant champion's place to the oldest version that claims it.

    MLflow cannot set an alias only if it is unset, but it numbers versions atomically, so runs
    that register at once agree on the oldest. Claims are read before the alias and withdrawn
    after it is set: a run that misses a claim therefore sees the champion.
    """
    known = versions(client, name)
    claimants = [version for version in known if _CLAIM_TAG in version.tags]
    # A run killed while crowning has set the alias, but not yet recorded the move.
    is_unrecorded = bool(claimants) and CHAMPION in claimants[0].aliases and not history(known)
    if is_unrecorded or (claimants and _is_vacant(client, name)):
        crown(claimants[0], "register", known)
    for version in claimants:
        client.delete_model_version_tag(name, str(version.version), _CLAIM_TAG)


def _tags(model: Model, certificate: Certificate) -> dict[str, str]:
    objective = certificate.objective
    return {
        "verdict": certificate.verdict,
        "method": model.method,
        "limits": ", ".join(map(str, certificate.limits)),
        "confidence": str(certificate.confidence),
        "objective": objective.name,
        "objective_value": f"{objective.value(certificate.counts):.4f}",
        "reads_group": str(model.rule.reads_group).lower(),
        "estimates_group": str(model.rule.estimates_group).lower(),
        "randomised": str(model.rule.randomised).lower(),
        "data_hash": certificate.data_hash,
    }


def _description(client: MlflowClient, run_id: str, certificate: Certificate) -> str:
    # Relative to MLflow's page, since the address that it is served at is not known here.
    run = f"#/experiments/{client.get_run(run_id).info.experiment_id}/runs/{run_id}"
    return (
        f"{certificate.verdict.capitalize()}. {certificate.in_words()}\n\n"
        f"Open the [report]({run}/artifacts/report.html?{WORKFLOW}) or the [run]({run}?{WORKFLOW})."
    )
