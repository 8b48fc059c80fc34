"""A registered version and its files: the model, its certificate, later checks, and any waiver.

These are files, each bound to the model's digest, because anyone can edit a tag in MLflow's UI.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..errors import FairopsError, NoModelError
from ..model.file import FILE_NAME, loads
from ..model.model import Model
from .artifacts import (
    CERTIFICATE_FILE,
    DIGESTS_FILE,
    Folder,
    MismatchError,
    as_json,
    digest,
    read_bound,
)
from .client import HIDDEN, every, if_permitted, upsert
from .display import show_on_run, standing_tags, with_standing
from .history import moves_in, user
from .standing import Standing

if TYPE_CHECKING:  # it imports SciPy's solvers, which deciding does not need
    from ..evidence.assessment import Verdict
    from ..evidence.certificate import Certificate
    from ..fairness.limits import Limit

DIGEST_TAG = "model_sha256"
RENEWS_TAG = "renews"
TUNED_BY_TAG = f"{HIDDEN}tuned_by"  # on a point that was chosen later: the run that certified it
UNVERIFIED = "unverified"  # the verdict of a version whose files are lost or changed
_CHECK_PREFIX = "check-"
_WAIVER_TAG = "allow_uncertified"
_SHARED_WAIVER_FILE = "waiver.json"  # of 0.2.0, which names no version


@dataclass(frozen=True)
class Version:
    """One version in the registry. Its tags are for show: all else is read from its files.

    A copy that MLflow makes shares its original's files, and so its certificate and its checks.
    Its waiver and its moves are its own.
    """

    name: str
    version: int
    aliases: tuple[str, ...] = field(compare=False)
    run_id: str
    created: datetime
    tags: Mapping[str, str] = field(repr=False, compare=False)
    client: MlflowClient = field(repr=False, compare=False)
    is_copy: bool = field(repr=False, compare=False)

    @classmethod
    def of(
        cls, client: MlflowClient, entry: ModelVersion, aliases: tuple[str, ...] = ()
    ) -> Version:
        created = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=entry.creation_timestamp)
        is_copy, number = entry.source.startswith("models:/"), int(entry.version)
        return cls(entry.name, number, aliases, entry.run_id, created, entry.tags, client, is_copy)

    def __str__(self) -> str:
        return f"{self.name}/{self.version}"

    @cached_property
    def is_ours(self) -> bool:
        """Whether fairops made the model, though its files may since have been lost."""
        if DIGEST_TAG in self.tags:
            return True
        try:
            with self._reading():
                return {CERTIFICATE_FILE, FILE_NAME} <= self._folder.names
        except FairopsError:
            return False

    @property
    def tuning_run_id(self) -> str:
        """The run of the `tune` that certified it, which for a chosen point is not its own."""
        return self.tags.get(TUNED_BY_TAG, self.run_id)

    @property
    def content(self) -> bytes:
        """The model file, checked to be the one that the certificate is about."""
        return self._stored[0]

    def load(self) -> Model:
        return loads(self.content)

    @property
    def stored_certificate(self) -> dict[str, Any]:
        """The JSON of `own_certificate`, as it was stored."""
        return self._stored[1]

    @cached_property
    def own_certificate(self) -> Certificate:
        """The certificate from the run that tuned it."""
        return self._parsed(self.stored_certificate)

    @cached_property
    def standing(self) -> Standing:
        """Its verdict now, from its certificate and its checks."""
        with self._reading():
            names = (name for name in self._folder.names if name.startswith(_CHECK_PREFIX))
            when_tuned, renews = self.stored_certificate["verdict"], self.tags.get(RENEWS_TAG)
            return Standing.of(str(self), when_tuned, map(self._read_record, names), renews)

    def certificate(self) -> Certificate:
        """Its certificate, with the verdict that it has now."""
        certificate, standing = self.own_certificate, self.standing
        check = standing.deciding_check
        if check is None or check.verdict == certificate.verdict:
            return certificate
        explanation = f"{standing.in_words} {check.document['explanation']}".strip()
        return replace(certificate, verdict=cast("Verdict", check.verdict), explanation=explanation)

    def certificate_to_serve(self) -> dict[str, Any]:
        """The JSON of `certificate()`, with the checks behind its verdict."""
        return self.certificate().to_json() | self.standing.to_json()

    @property
    def verdict(self) -> str:
        try:
            return self.standing.verdict
        except FairopsError:
            return UNVERIFIED

    @property
    def is_usable(self) -> bool:
        with suppress(FairopsError):
            self.require_usable()
            return True
        return False

    def require_usable(self) -> None:
        """Raise unless this version may decide: it was certified at some time, or has a waiver.

        A check that fails later shows in the verdict, but stops no service.
        """
        if not self.standing.was_ever_certified and self._waived_verdict is None:
            raise self._uncertified_error()

    @property
    def needs_waiver(self) -> bool:
        """Whether promotion takes a waiver: it is not certified now, and no one accepted that."""
        return self.standing.verdict not in ("certified", self._waived_verdict)

    def require_promotable(self) -> None:
        if self.needs_waiver:
            raise self._uncertified_error()

    def waive(self) -> None:
        """Record that the user accepts this one version, with the verdict that it has now."""
        self._write_record(self._waiver_file, version=str(self), verdict=self.verdict, by=user())

    def record_check(self, run_id: str, document: Mapping[str, Any]) -> Version:
        """Keep a check's result with the model. Gives the version as it then stands.

        A violation also reaches each version that was tuned apart and is the very same model.
        """
        self._write_record(f"{_CHECK_PREFIX}{run_id}.json", run_id=run_id, check=document)
        updated = self.show_standing()
        for other in _versions_with_model(self.client, self.content, self.run_id) - {self}:
            with suppress(FairopsError, MlflowException):  # it may be another team's
                if other._folder == self._folder:
                    other.show_standing()
                elif updated.verdict == "violated":
                    other._add_refutation(updated._refutation(other.content, other.own_certificate))
        return updated

    def show_standing(self) -> Version:
        """Make its tags and description say what its files now do, and give it as it stands."""
        entry = self.client.get_model_version(self.name, str(self.version))
        current = replace(self, tags=entry.tags)
        tags = standing_tags(current.standing) | {DIGEST_TAG: digest(current.content)}
        if current._waived_verdict or _WAIVER_TAG in current.tags:
            tags[_WAIVER_TAG] = "true" if current._waived_verdict else "false"
        if current.standing.checks and current._has_own_run:
            show_on_run(self.client, current.standing, self.run_id)
        with if_permitted():
            description = entry.description or ""
            if (headed := with_standing(self.client, current.standing, description)) != description:
                self.client.update_model_version(self.name, str(self.version), headed)
            for key, value in tags.items() - current.tags.items():
                self.set_tag(key, value)
            return replace(self, tags={**current.tags, **tags})
        return current

    def set_tag(self, key: str, value: str) -> None:
        upsert(self.client.set_model_version_tag, self.name, str(self.version), key, value)

    def set_alias(self, alias: str) -> None:
        upsert(self.client.set_registered_model_alias, self.name, alias, str(self.version))

    @cached_property
    def _folder(self) -> Folder:
        location = self.client.get_model_version_download_uri(self.name, str(self.version))
        if location.startswith("runs:/"):
            run_id, _, path = location.removeprefix("runs:/").partition("/")
            return Folder.of_run(self.client, run_id, path)
        return Folder(self.client, location)

    @cached_property
    def _stored(self) -> tuple[bytes, dict[str, Any]]:
        """The model file and the certificate's JSON, checked to be the pair that was stored."""
        with self._reading():
            if DIGESTS_FILE in self._folder.names:
                return read_bound(self._folder)
            run = Folder.of_run(self.client, self.run_id)
            # 0.1.0 kept the model's digest as a tag, and a copy of the certificate in the run.
            content = self._folder.read(FILE_NAME)
            certificate = json.loads(self._folder.read(CERTIFICATE_FILE))
            copy = json.loads(run.read(CERTIFICATE_FILE))
            if certificate["format"] != 1 or certificate != copy:
                raise MismatchError(CERTIFICATE_FILE)
            if (tagged := self.tags.get(DIGEST_TAG)) and tagged != digest(content):
                raise MismatchError(FILE_NAME)
            return content, certificate

    def _read_record(self, name: str) -> dict[str, Any]:
        """Read a check's or a waiver's file, which must be about this very model."""
        record: dict[str, Any] = json.loads(self._folder.read(name))
        if record["model_sha256"] != digest(self.content):
            raise MismatchError(name)
        return record

    def _write_record(self, name: str, **fields: Any) -> None:
        """Write a check's or a waiver's file, with the time and the model's digest."""
        written_at = datetime.now(UTC).isoformat(timespec="microseconds")
        record = {"model_sha256": digest(self.content), "at": written_at, **fields}
        self._folder.write({name: as_json(record)})

    def _refutation(self, content: bytes, certificate: Certificate) -> dict[str, bytes]:
        """The file of the check that violated it, if that also refutes this certified model."""
        check = self.standing.deciding_check
        if not check or check.verdict != "violated" or content != self.content:
            return {}
        if not all(implies(certificate.limits, limit) for limit in self.own_certificate.limits):
            return {}
        name = f"{_CHECK_PREFIX}{check.run_id}.json"
        with self._reading():
            return {name: self._folder.read(name)}

    def _add_refutation(self, refutation: Mapping[str, bytes]) -> None:
        """Store the file of a check that found the same model in violation as another version."""
        if refutation:
            try:
                self._folder.write(refutation)
            except (FairopsError, MlflowException, OSError):
                logging.getLogger(__name__).warning(
                    f"Warning: {self} is the same model, and the store does not let you record the "
                    "violation there. Ask its owner to check it."
                )
            self.show_standing()

    def _parsed(self, certificate: dict[str, Any]) -> Certificate:
        from ..evidence.certificate import Certificate

        with self._reading():
            return Certificate.from_json(certificate)

    @property
    def _has_own_run(self) -> bool:
        """Whether its run holds this version's certificate.

        Up to 0.3.0, a point that was chosen later shared the run of the one that was tuned.
        """
        try:
            of_run = Folder.of_run(self.client, self.run_id).read(CERTIFICATE_FILE)
        except (MlflowException, OSError):
            return False
        return bool(json.loads(of_run) == self.stored_certificate)

    @property
    def _waiver_file(self) -> str:
        """The name of this version's waiver file.

        The creation time tells it from a copy's, and stays the same if the model is renamed.
        """
        return f"waiver-{self.version}-{self.created:%Y%m%dT%H%M%S%f}.json"

    @cached_property
    def _waived_verdict(self) -> str | None:
        """The verdict that a user accepted with --allow-uncertified, or None if no one did."""
        is_tagged = self.tags.get(_WAIVER_TAG) == "true"
        with self._reading():
            if self._waiver_file in self._folder.names:
                return str(self._read_record(self._waiver_file)["verdict"])
            # 0.2.0 tagged the version that it waived, and a later copy inherits that tag.
            if is_tagged and _SHARED_WAIVER_FILE in self._folder.names:
                record = self._read_record(_SHARED_WAIVER_FILE)
                is_inherited = self.is_copy and datetime.fromisoformat(record["at"]) < self.created
                return None if is_inherited else str(record["verdict"])
        # 0.1.0 kept only the tag, which its `rollback` also set unasked. Its `promote` did ask.
        actions = [move.action for move in moves_in([self.tags]) if move.champion == self.version]
        is_of_0_1_0 = self.stored_certificate["format"] == 1 and not self.is_copy
        was_asked = is_of_0_1_0 and is_tagged and actions[:1] == ["promote"]
        return self.standing.when_tuned if was_asked else None

    def _uncertified_error(self) -> NoModelError:
        check = self.standing.deciding_check
        source = f", by the check of {check.at[:10]}" if check else ""
        return NoModelError(
            f"{self} is not certified: its verdict is {self.verdict}{source}. "
            "To use it all the same, add --allow-uncertified."
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn any failure to read the version's files into an error that names the version."""
        try:
            yield
        except FairopsError:
            raise
        except MismatchError as error:
            raise FairopsError(
                f"{error} of {self} has changed since it was stored, so no certificate covers "
                "this model. Restore the version's files, or use another version."
            ) from None
        except (MlflowException, OSError) as error:
            raise FairopsError(
                f"Cannot fetch the files of {self}, from run {self.run_id}. "
                "Check that they still exist and can be reached."
            ) from error
        except (LookupError, ValueError) as error:
            raise FairopsError(f"Cannot read the certificate of {self}: {error}") from error


def implies(limits: Iterable[Limit], other: Limit) -> bool:
    """Whether meeting `limits` means meeting `other`, since one of them is at least as tight."""
    return any(limit.metric == other.metric and limit.allowed <= other.allowed for limit in limits)


def check_files(folder: Folder) -> dict[str, bytes]:
    """The records that checks have left in a model's folder."""
    return {name: folder.read(name) for name in folder.names if name.startswith(_CHECK_PREFIX)}


def violations_of(
    client: MlflowClient, run_id: str, content: bytes, certificate: Certificate
) -> dict[str, bytes]:
    """The files of the checks that found this very model in violation, as any version.

    A new version inherits them, so that tuning the same model again does not clear its record.
    """
    files: dict[str, bytes] = {}
    for other in _versions_with_model(client, content, run_id):
        with suppress(FairopsError):
            files |= other._refutation(content, certificate)
    return files


def _versions_with_model(client: MlflowClient, content: bytes, run_id: str) -> set[Version]:
    """The versions, under any name, that may hold this model: by their tag, or by their run."""
    entries = []
    for query in (f"tags.{DIGEST_TAG} = '{digest(content)}'", f"run_id = '{run_id}'"):
        entries += every(client.search_model_versions, filter_string=query)
    return {Version.of(client, entry) for entry in entries}
