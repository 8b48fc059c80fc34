"""Reading the registry: versions, and the models and certificates behind them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..errors import FairopsError, InputError, NoModelError, did_you_mean
from ..model.file import FILE_NAME, loads
from ..model.model import Model
from . import standing
from .artifacts import Folder
from .client import HIDDEN, every, if_permitted
from .history import CHALLENGER as CHALLENGER
from .history import CHAMPION as CHAMPION
from .history import Move, moves_in, user
from .standing import CERTIFICATE_FILE, DIGESTS_FILE, Check, MismatchError

if TYPE_CHECKING:  # it imports SciPy's solvers, which deciding does not need
    from ..evidence.certificate import Certificate

DIGEST_TAG = "model_sha256"
UNVERIFIED = "unverified"  # the verdict of a version whose files are lost or changed
_WAIVER_TAG = "allow_uncertified"
_SHARED_WAIVER_FILE = "waiver.json"  # of 0.2.0, which names no version
_CHECK_LINE = re.compile(r"\ANow \w+\. Last check: .*")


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
    def content(self) -> bytes:
        """The model file, checked to be the one that the certificate is about."""
        return self._stored[0]

    def load(self) -> Model:
        return loads(self.content)

    def file(self, name: str) -> bytes:
        """One that lies beside the model file."""
        with self._reading():
            return self._folder.read(name)

    @property
    def stored_certificate(self) -> dict[str, Any]:
        """The JSON of `own_certificate`, as it was stored."""
        return self._stored[1]

    @cached_property
    def own_certificate(self) -> Certificate:
        """The certificate from the run that tuned it."""
        return self._parsed(self.stored_certificate)

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """Oldest first."""
        with self._reading():
            return standing.read_checks(self._folder, self.content, self._stored[1]["verdict"])

    @property
    def deciding_check(self) -> Check | None:
        """The first that showed a limit broken, or else the latest that showed them all kept."""
        return next((check for check in reversed(self.checks) if check.is_decisive), None)

    def certificate(self) -> Certificate:
        """The one that stands: the deciding check's if it gave one, else the version's own."""
        if (check := self.deciding_check) and check.document.get("certificate"):
            return self._parsed(check.document["certificate"])
        return self.own_certificate

    @property
    def verdict(self) -> str:
        try:
            return self._verdicts[-1]
        except FairopsError:
            return UNVERIFIED

    @property
    def is_usable(self) -> bool:
        with suppress(FairopsError):
            self.require_usable()
            return True
        return False

    def require_usable(self) -> None:
        """To decide. A check that fails later shows in the verdict, but stops no service."""
        if "certified" not in self._verdicts and self._waived_verdict is None:
            raise self._uncertified()

    @property
    def needs_waiver(self) -> bool:
        """To become champion: it is not certified now, and nobody has accepted that."""
        return self._verdicts[-1] not in ("certified", self._waived_verdict)

    def require_promotable(self) -> None:
        if self.needs_waiver:
            raise self._uncertified()

    def waive(self) -> None:
        """Record that the user accepts this one version, with the verdict that it has now."""
        fields = {"version": str(self), "verdict": self.verdict, "by": user()}
        standing.write_record(self._folder, self._waiver_file, self.content, **fields)

    def record_check(self, run_id: str, document: Mapping[str, Any]) -> Version:
        """Keep a check's result with the model. Gives the version as it then stands."""
        standing.write_check(self._folder, self.content, run_id, document)
        for other in with_model(self.client, self.content, self.run_id):
            with suppress(FairopsError, MlflowException):  # it may be another team's
                if other != self and other._folder == self._folder:
                    other.show_standing()
        return self.show_standing()

    def show_standing(self) -> Version:
        """Make its tags and description say what its files now do, and give it as it stands."""
        entry = self.client.get_model_version(self.name, str(self.version))
        now = replace(self, tags=entry.tags)
        tags = {"verdict": now._verdicts[-1], DIGEST_TAG: standing.digest(now.content)}
        if now._waived_verdict or _WAIVER_TAG in now.tags:
            tags[_WAIVER_TAG] = "true" if now._waived_verdict else "false"
        with if_permitted():
            if now.checks:
                tags["last_check"] = now.checks[-1].in_words()
                # The description stays below this line, whatever the user added to it.
                rest = _CHECK_LINE.sub("", entry.description or "").strip()
                words = f"Now {now.verdict}. Last check: {tags['last_check']}.\n\n{rest}"
                if words != entry.description:
                    self.client.update_model_version(self.name, str(self.version), words)
            for key, value in tags.items() - now.tags.items():
                self.set_tag(key, value)
            return replace(self, tags={**now.tags, **tags})
        return now

    def set_tag(self, key: str, value: str) -> None:
        _upsert(self.client.set_model_version_tag, self.name, str(self.version), key, value)

    def set_alias(self, alias: str) -> None:
        _upsert(self.client.set_registered_model_alias, self.name, alias, str(self.version))

    @cached_property
    def _folder(self) -> Folder:
        location = self.client.get_model_version_download_uri(self.name, str(self.version))
        if location.startswith("runs:/"):
            run_id, _, path = location.removeprefix("runs:/").partition("/")
            return Folder.of_run(self.client, run_id, path)
        return Folder(self.client, location)

    @cached_property
    def _stored(self) -> tuple[bytes, dict[str, Any]]:
        with self._reading():
            if DIGESTS_FILE in self._folder.names:
                return standing.read_bound(self._folder)
            run = Folder.of_run(self.client, self.run_id)
            return standing.read_format_1(self._folder, run, self.tags.get(DIGEST_TAG))

    def _parsed(self, certificate: dict[str, Any]) -> Certificate:
        from ..evidence.certificate import Certificate

        with self._reading():
            return Certificate.from_json(certificate)

    @property
    def _verdicts(self) -> list[str]:
        """Each that it has had, the present one last."""
        later = [check.verdict for check in self.checks if check.is_decisive]
        return [self.stored_certificate["verdict"], *later]

    @property
    def _waiver_file(self) -> str:
        """Its time tells it from a copy's, and outlasts a change of the model's name."""
        return f"waiver-{self.version}-{self.created:%Y%m%dT%H%M%S%f}.json"

    @cached_property
    def _waived_verdict(self) -> str | None:
        is_tagged = self.tags.get(_WAIVER_TAG) == "true"
        with self._reading():
            if self._waiver_file in self._folder.names:
                record = standing.read_record(self._folder, self._waiver_file, self.content)
                return str(record["verdict"])
            # 0.2.0 tagged the version that it waived, and a later copy inherits that tag.
            if is_tagged and _SHARED_WAIVER_FILE in self._folder.names:
                record = standing.read_record(self._folder, _SHARED_WAIVER_FILE, self.content)
                is_inherited = self.is_copy and datetime.fromisoformat(record["at"]) < self.created
                return None if is_inherited else str(record["verdict"])
        # 0.1.0 kept only the tag, which its `rollback` also set unasked. Its `promote` did ask.
        own = [move.action for move in moves_in([self.tags]) if move.champion == self.version]
        is_of_0_1_0 = self.stored_certificate["format"] == 1 and not self.is_copy
        return self._verdicts[0] if is_of_0_1_0 and is_tagged and own[:1] == ["promote"] else None

    def _uncertified(self) -> NoModelError:
        source = f", by the check of {check.at[:10]}" if (check := self.deciding_check) else ""
        return NoModelError(
            f"{self} is not certified: its verdict is {self.verdict}{source}. "
            "To use it all the same, add --allow-uncertified."
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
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


@dataclass(frozen=True)
class RegisteredModel:
    """All that is under one name, at one moment."""

    name: str
    every_version: list[Version]  # oldest first, whatever registered them
    moves: list[Move]

    @property
    def versions(self) -> list[Version]:
        return [version for version in self.every_version if version.is_ours]

    def holder(self, alias: str) -> Version | None:
        return next((v for v in self.every_version if alias in v.aliases), None)

    def numbered(self, number: int | str | None) -> Version | None:
        return next((v for v in self.every_version if str(v.version) == str(number)), None)


def _names(client: MlflowClient) -> list[str]:
    return sorted(model.name for model in every(client.search_registered_models))


def registered_model(client: MlflowClient, name: str) -> RegisteredModel:
    try:
        model = client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        known = _names(client)
        hint = did_you_mean(name, known) or (
            " `fairops models` lists them." if known else " `fairops tune` registers one."
        )
        raise InputError(f"There is no registered model named {name!r}.{hint}") from None
    quoted = f'"{name}"' if "'" in name else f"'{name}'"
    found = []
    for entry in every(client.search_model_versions, filter_string=f"name = {quoted}"):
        aliases = (
            alias for alias, held in model.aliases.items() if int(held) == int(entry.version)
        )
        found.append(Version.of(client, entry, tuple(sorted(aliases))))
    found.sort(key=lambda version: version.version)
    own_tags = (version.tags for version in found if not version.is_copy)
    return RegisteredModel(name, found, moves_in([model.tags, *own_tags]))


def with_model(client: MlflowClient, content: bytes, run_id: str) -> set[Version]:
    """The versions, under any name, that may hold this model: by their tag, or by their run."""
    queries = f"tags.{DIGEST_TAG} = '{standing.digest(content)}'", f"run_id = '{run_id}'"
    entries = (
        e for query in queries for e in every(client.search_model_versions, filter_string=query)
    )
    return {Version.of(client, entry) for entry in entries}


def our_models(client: MlflowClient) -> list[RegisteredModel]:
    """Those that bear a mark of fairops, since a team's registry holds too many files to read."""
    marked = {
        model.name
        for model in every(client.search_registered_models)
        if any(key.startswith(HIDDEN) for key in model.tags)
    }
    tagged = every(client.search_model_versions, filter_string=f"tags.{DIGEST_TAG} != ''")
    return [registered_model(client, name) for name in sorted(marked | {e.name for e in tagged})]


def versions(client: MlflowClient, name: str) -> list[Version]:
    """The versions that fairops registered under a name, oldest first."""
    return registered_model(client, name).versions


def find(client: MlflowClient, reference: str, *, default_alias: str = CHAMPION) -> Version:
    """The version that NAME, NAME@ALIAS or NAME/VERSION names, whatever its verdict."""
    name, slash, number = reference.removeprefix("models:/").partition("/")
    name, at, alias = (name, "", "") if slash else name.partition("@")
    alias = alias if at else default_alias
    model = registered_model(client, name)
    found = model.numbered(number) if slash else model.holder(alias)
    if found and found.is_ours:
        return found
    if not model.versions:
        raise NoModelError(f"{name!r} has no version that fairops registered.")
    newest = model.versions[-1]
    if found:
        subject = str(found) if slash else f"The {alias} of {name!r}, version {found.version},"
        raise NoModelError(
            f"{subject} was not registered by fairops, and has no certificate. "
            f"{_way_on(newest, alias if not slash else None)}"
        )
    if slash:
        raise InputError(f"{name!r} has no version {number!r}. The newest is {newest}.")
    if alias in (CHAMPION, CHALLENGER):
        cause = _why_no_champion(model) if alias == CHAMPION else ""
        raise NoModelError(f"{name!r} has no {alias}.{cause} {_way_on(newest, alias)}")
    hint = did_you_mean(alias, (each for v in model.every_version for each in v.aliases))
    raise InputError(f"{name!r} has no alias {alias!r}.{hint}")


def _why_no_champion(model: RegisteredModel) -> str:
    if not model.moves:
        return ""
    last = model.moves[-1]
    if model.numbered(last.champion):
        return f" The alias was taken off version {last.champion}, or off a later one, in MLflow."
    way_back = f" `fairops rollback {model.name}` goes back to the one before."
    return f" Its last one, version {last.champion}, was deleted.{way_back * bool(last.previous)}"


def _way_on(newest: Version, alias: str | None) -> str:
    flag = "" if newest.verdict == "certified" else " --allow-uncertified"
    promoting = f", or make it champion with `fairops promote {newest}{flag}`" * (alias == CHAMPION)
    return f"The newest version, {newest}, is {newest.verdict}. Name that version{promoting}."


def _upsert(write: Any, *arguments: str) -> None:
    # MLflow looks, then inserts. The loser of two first writes fails, and then finds the row.
    try:
        write(*arguments)
    except MlflowException:
        write(*arguments)
