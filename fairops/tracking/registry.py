"""Putting a model in the registry, and finding it again."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModel
from mlflow.exceptions import MlflowException

from ..errors import FairopsError, InputError
from ..model.coerce import Values
from ..model.file import FILE_NAME, dumps
from ..model.model import Model
from .artifacts import CERTIFICATE_FILE, Folder, bound_files, digest, read_bound, staged
from .champion import set_champion
from .client import HIDDEN, every, if_permitted, ignoring
from .family import NOTE_TAG
from .history import CHALLENGER, CHAMPION
from .links import report_link, run_link, version_link
from .run_log import RunLog
from .saving import pyfunc_files
from .store import open_store
from .version import DIGEST_TAG, RENEWS_TAG, TUNED_BY_TAG, Version, check_files, violations_of
from .versions import find, registered_model

# `predict` imports this file, so what only a run needs is imported where it is used.
if TYPE_CHECKING:
    from ..evidence.certificate import Certificate

_CLAIM_TAG = f"{HIDDEN}awaits_champion"
_LINKS_TAG = "mlflow.modelVersions"  # by which the UI goes from a logged model to its versions
_MODEL_NAME = "model"  # so that `runs:/RUN/model` loads it


def resolve(reference: str, *, allow_uncertified: bool = False) -> Version:
    """The version that NAME (its champion), NAME@ALIAS or NAME/VERSION names, if it may be used."""
    version = find(open_store(), reference)
    if not allow_uncertified:
        version.require_usable()
    return _warned_if_violated(version)


def _warned_if_violated(version: Version) -> Version:
    if (check := version.standing.deciding_check) and check.verdict == "violated":
        logging.getLogger(__name__).warning(
            f"Warning: {version} is not certified. The check of {check.at[:10]} showed that it "
            f"breaks a limit. Tune again, or go back with `fairops rollback {version.name}`."
        )
    return version


def require_may_register(client: MlflowClient, name: str) -> None:
    """Raise if this user may not add a version to the registered model `name`.

    It tries a harmless write, so that the user learns of this before the search and not after it.
    """
    try:
        with ignoring("RESOURCE_DOES_NOT_EXIST", "BAD_REQUEST"):  # a new name; two at once
            client.set_registered_model_tag(name, f"{HIDDEN}tuned", "true")
    except MlflowException as error:
        if error.error_code != "PERMISSION_DENIED":
            raise
        raise InputError(
            f"The store does not let you add a version to the registered model {name!r}. "
            "Ask its owner for the EDIT permission, or choose another --name."
        ) from None


def register(
    client: MlflowClient,
    run_id: str,
    name: str,
    model: Model,
    certificate: Certificate,
    check_rows: Mapping[str, Values],
    *,
    may_be_champion: bool,
    renews: str | None = None,
) -> Version:
    """Check the run's model as MLflow loads it, and only then log it and make it a version.

    Called again for the same run, it finishes what was left undone. `check_rows` are not stored.
    """
    from .looks import keep_with_model

    content = dumps(model)
    number_by_digest = versions_of_run(client, run_id, name)
    if number_by_digest and digest(content) not in number_by_digest:
        oldest = min(number_by_digest.values())
        raise FairopsError(
            f"Run {run_id} already registered another model, as {name}/{oldest}. "
            "Use that version, or start a new run."
        )
    number = number_by_digest.get(digest(content))
    if number is None:
        folder = model_folder(content, certificate.to_json())
        _require_same_answers(load_back(folder), model, check_rows)
        run = RunLog.of(client, run_id)
        number = add_version(
            run, name, folder, model, certificate, may_be_champion=may_be_champion, renews=renews
        ).version
    keep_with_model(client, run_id, name)
    return _warned_if_violated(set_aliases(client, name, number))


def versions_of_run(client: MlflowClient, run_id: str, name: str) -> dict[str | None, int]:
    """The numbers of the versions that a `tune` certified, by their models' digests.

    Of a version and its copy, the older counts.
    """
    numbers: dict[str | None, int] = {}
    entries = []
    for query in (f"run_id = '{run_id}'", f"tags.`{TUNED_BY_TAG}` = '{run_id}'"):
        entries += every(client.search_model_versions, filter_string=query)
    for version in (Version.of(client, entry) for entry in entries if entry.name == name):
        key = version.tags.get(DIGEST_TAG)  # which anyone can edit, so only if the files are lost
        with suppress(FairopsError):
            key = digest(version.content)
        numbers[key] = min(version.version, numbers.get(key, version.version))
    return numbers


def model_folder(content: bytes, certificate: Mapping[str, Any]) -> dict[str, bytes]:
    return pyfunc_files(content) | bound_files(content, certificate)


def load_back(folder: Mapping[str, bytes]) -> pyfunc.PyFuncModel:
    with staged(folder) as path:
        return pyfunc.load_model(path, suppress_warnings=True)


def _require_same_answers(
    loaded: pyfunc.PyFuncModel, model: Model, rows: Mapping[str, Values]
) -> None:
    decisions, scores = model.predict(rows)
    frame = pd.DataFrame(
        {name: pd.Series(list(rows[name]), dtype=object) for name in model.columns}
    )
    answers = loaded.predict(frame, params={"exact": True})
    if answers["decision"].tolist() != decisions or not np.array_equal(answers["score"], scores):
        raise FairopsError(
            "The model that MLflow loaded back does not decide as the tested one does, "
            "so it was not registered."
        )


def add_version(
    run: RunLog,
    name: str,
    folder: Mapping[str, bytes],
    model: Model,
    certificate: Certificate,
    *,
    may_be_champion: bool = False,
    renews: str | None = None,
    tuned_by: str | None = None,
) -> Version:
    """Log the folder as the run's model, and register it.

    Args:
        renews: The version that it renews.
        tuned_by: The run that certified it, if that is not `run`.
    """
    from .figures import headline, metrics

    client, tuning_run = run.client, replace(run, id=tuned_by or run.id)
    tags = _tags(model, certificate) | {DIGEST_TAG: digest(folder[FILE_NAME])}
    if renews:
        tags[RENEWS_TAG] = renews
    if tuned_by:
        tags[TUNED_BY_TAG] = tuned_by
    twins = list(_logged_before(tuning_run, folder))
    logged = next((twin for twin in twins if twin.source_run_id == run.id), None)
    checks = violations_of(client, tuning_run.id, folder[FILE_NAME], certificate)
    for twin in twins:  # a version that was deleted comes back with its checks
        checks |= check_files(Folder(client, twin.artifact_location))
    if logged is None:
        about = {key: tags[key] for key in ("method", "limits")} | {"tune": tuning_run.short_id}
        (logged,) = run.log_models({_MODEL_NAME: {**folder, **checks}}, about)
    elif checks:
        Folder(client, logged.artifact_location).write(checks)
    if not logged.metrics:  # for the Models tab
        run.log(metrics(headline(certificate), model_id=logged.model_id))
    with ignoring("RESOURCE_ALREADY_EXISTS"):
        client.create_registered_model(name)
    is_vacant = CHAMPION not in client.get_registered_model(name).aliases
    if may_be_champion and certificate.verdict == "certified" and is_vacant:
        tags[_CLAIM_TAG] = "true"
    # One call, so that a version is whole or absent.
    entry = client.create_model_version(
        name,
        logged.artifact_location,
        run.id,
        tags,
        description=_description(run, certificate, renews),
        model_id=logged.model_id,
        await_creation_for=0,  # it is ready at once, and MLflow would announce a wait
    )
    links = json.loads(logged.tags.get(_LINKS_TAG, "[]"))
    links.append({"name": name, "version": int(entry.version)})
    client.set_logged_model_tags(logged.model_id, {_LINKS_TAG: json.dumps(links)})
    version = Version.of(client, entry)
    _name_on_run(run, version, renews)
    return version.show_standing() if version.standing.checks else version


def _name_on_run(run: RunLog, version: Version, renews: str | None) -> None:
    """Name the new version in its run's tags and note."""
    note = run.client.get_run(run.id).data.tags.get(NOTE_TAG, "")
    note += f"\n\nRegistered as {version_link(str(version))}.{_renewal_sentence(renews)}"
    tags = {"version": version.version, NOTE_TAG: note}
    if renews:
        tags[RENEWS_TAG] = renews
    run.log(tags=tags)


def _logged_before(run: RunLog, folder: Mapping[str, bytes]) -> Iterator[LoggedModel]:
    """The logged models of this `tune` with the same model file and certificate as `folder`."""
    wanted = folder[FILE_NAME], json.loads(folder[CERTIFICATE_FILE])
    query = {"experiment_ids": [run.experiment], "filter_string": f"params.tune = '{run.short_id}'"}
    for logged in every(run.client.search_logged_models, **query):
        with suppress(MlflowException, OSError, LookupError, ValueError):  # it is not whole
            files = Folder(run.client, logged.artifact_location)
            if logged.status == "READY" and read_bound(files) == wanted:
                yield logged


def set_aliases(client: MlflowClient, name: str, number: int) -> Version:
    """Bring the aliases up to date after a registration, and give that version."""
    with if_permitted(
        f"{name}/{number} is registered, but the store does not let you move that model's aliases. "
        f"Name the version, or have its owner run `fairops promote {name}/{number}`."
    ):
        # Runs that register at once arrive in any order, so repeat until the newest has the alias.
        while CHALLENGER not in (newest := registered_model(client, name).versions[-1]).aliases:
            newest.set_alias(CHALLENGER)
        _settle_claims(client, name)
    return find(client, f"{name}/{number}")


def _settle_claims(client: MlflowClient, name: str) -> None:
    """Give a vacant champion's place to the oldest version that claims it.

    MLflow cannot set an alias only if it is unset, but it numbers versions atomically, so runs
    that register at once agree on the oldest. Claims are read before the alias and withdrawn
    after it is set: a run that misses a claim therefore sees the champion.
    """
    model = registered_model(client, name)
    claimants = [
        version for version in model.every_version if version.tags.get(_CLAIM_TAG) == "true"
    ]
    eligible = (
        version for version in claimants if version.verdict == "certified" and not version.is_copy
    )
    if first := next(eligible, None):
        # A run that was killed just here has set the alias, but not yet recorded the move.
        is_unrecorded = CHAMPION in first.aliases and not model.moves
        if is_unrecorded or CHAMPION not in client.get_registered_model(name).aliases:
            set_champion(model, first, "register")
    for version in claimants:
        version.set_tag(_CLAIM_TAG, "false")  # to delete a tag takes more rights than to set one


def _tags(model: Model, certificate: Certificate) -> dict[str, str]:
    return {
        "verdict": certificate.verdict,
        "covers": certificate.covers,
        "evidence": certificate.evidence_kind,
        "method": model.method,
        "limits": ", ".join(map(str, certificate.limits)),
        "confidence": str(certificate.confidence),
        "objective": certificate.objective.name,
        "objective_value": f"{certificate.objective_value:.4f}",
        "reads_group": str(model.reads_group).lower(),
        "estimates_group": str(model.rule.estimates_group).lower(),
        "randomised": str(model.rule.randomised).lower(),
        "data_hash": certificate.data_hash,
    }


def _description(run: RunLog, certificate: Certificate, renews: str | None) -> str:
    return (
        f"{certificate.verdict.capitalize()} when tuned. {certificate.in_words()}\n\nOpen the "
        f"[report]({report_link(run)}) or the [run]({run_link(run)}).{_renewal_sentence(renews)}"
    )


def _renewal_sentence(renews: str | None) -> str:
    return f" It renews {version_link(renews)}." if renews else ""
