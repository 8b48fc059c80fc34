"""Reading the registry: versions, and the models and certificates behind them."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ..certify.certificate import Certificate
from ..errors import FairopsError, InputError, NoModelError, did_you_mean
from ..model.file import FILE_NAME, loads
from ..model.model import Model
from .saving import CERTIFICATE_FILE

CHAMPION, CHALLENGER = "champion", "challenger"
MODEL_FOLDER = "model"  # among the run's artifacts
DIGEST_TAG = "model_sha256"
ACCEPTED_TAG = "allow_uncertified"


@dataclass(frozen=True)
class Version:
    name: str
    version: int
    aliases: tuple[str, ...]
    run_id: str
    verdict: str
    created: datetime
    tags: Mapping[str, str] = field(repr=False, compare=False)
    client: MlflowClient = field(repr=False, compare=False)

    def __str__(self) -> str:
        return f"{self.name}/{self.version}"

    @property
    def is_usable(self) -> bool:
        """Certified, or promoted by someone who chose to do without a certificate."""
        return self.verdict == "certified" or self.tags.get(ACCEPTED_TAG) == "true"

    def require_usable(self) -> None:
        if not self.is_usable:
            raise NoModelError(
                f"{self} is not certified: its verdict is {self.verdict}. "
                "To use it all the same, add --allow-uncertified."
            )

    @cached_property
    def content(self) -> bytes:
        """The model file, checked to be the one that was registered."""
        content = self._artifact(FILE_NAME)
        if sha256(content).hexdigest() != self.tags[DIGEST_TAG]:
            raise FairopsError(
                f"The model file of {self} has changed since it was registered, so its "
                f"certificate no longer covers it. Restore the artifacts of run {self.run_id}."
            )
        return content

    def load(self) -> Model:
        return loads(self.content)

    def certificate(self) -> Certificate:
        try:
            return Certificate.from_json(json.loads(self._artifact(CERTIFICATE_FILE)))
        except (LookupError, ValueError) as error:
            raise FairopsError(f"Cannot read the certificate of {self}: {error}") from error

    def _artifact(self, name: str) -> bytes:
        with TemporaryDirectory() as folder:
            try:
                path = self.client.download_artifacts(self.run_id, f"{MODEL_FOLDER}/{name}", folder)
            except (MlflowException, OSError) as error:
                raise FairopsError(
                    f"Cannot fetch {name} of {self} from the artifacts of run {self.run_id}. "
                    "Check that they still exist and can be reached."
                ) from error
            return Path(path).read_bytes()


def names(client: MlflowClient) -> list[str]:
    return sorted(model.name for model in _every(client.search_registered_models))


def versions(client: MlflowClient, name: str) -> list[Version]:
    """The versions that fairops registered under a name, oldest first."""
    try:
        aliases = client.get_registered_model(name).aliases
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        known = names(client)
        hint = did_you_mean(name, known) or (
            " `fairops models` lists them." if known else " `fairops tune` registers one."
        )
        raise InputError(f"There is no registered model named {name!r}.{hint}") from None
    quoted = f'"{name}"' if "'" in name else f"'{name}'"
    found = [
        Version(
            name=name,
            version=int(entry.version),
            aliases=tuple(sorted(a for a, v in aliases.items() if int(v) == int(entry.version))),
            run_id=entry.run_id,
            verdict=entry.tags["verdict"],
            created=datetime.fromtimestamp(entry.creation_timestamp // 1000, UTC),
            tags=entry.tags,
            client=client,
        )
        for entry in _every(client.search_model_versions, filter_string=f"name = {quoted}")
        if DIGEST_TAG in entry.tags
    ]
    return sorted(found, key=lambda version: version.version)


def holder(known: list[Version], alias: str) -> Version | None:
    return next((version for version in known if alias in version.aliases), None)


def find(client: MlflowClient, reference: str, *, default_alias: str = CHAMPION) -> Version:
    """The version that NAME, NAME@ALIAS or NAME/VERSION names, whatever its verdict."""
    name, slash, number = reference.removeprefix("models:/").partition("/")
    name, at, alias = (name, "", "") if slash else name.partition("@")
    known = versions(client, name)
    if not known:
        raise NoModelError(f"{name!r} has no version that fairops registered.")
    if slash:
        found = next((version for version in known if str(version.version) == number), None)
        if found is None:
            raise InputError(f"{name!r} has no version {number!r}. The newest is {known[-1]}.")
        return found
    alias = alias if at else default_alias
    if found := holder(known, alias):
        return found
    if alias == CHAMPION:
        newest = known[-1]
        flag = "" if newest.is_usable else " --allow-uncertified"
        raise NoModelError(
            f"{name!r} has no champion. Its newest version, {newest}, is {newest.verdict}. "
            f"Name that version, or make it champion with `fairops promote {newest}{flag}`."
        )
    hint = did_you_mean(alias, (each for version in known for each in version.aliases))
    raise InputError(f"{name!r} has no alias {alias!r}.{hint}")


def _every(search: Callable[..., Any], **query: str) -> list[Any]:
    page = search(**query)
    entries = list(page)
    while page.token:
        page = search(**query, page_token=page.token)
        entries += page
    return entries
