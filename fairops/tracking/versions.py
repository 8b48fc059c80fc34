"""Finding the registry's models and versions."""

from __future__ import annotations

from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ..errors import InputError, NoModelError, did_you_mean
from .client import HIDDEN, every
from .history import CHALLENGER, CHAMPION, Move, moves_in
from .version import DIGEST_TAG, Version


@dataclass(frozen=True)
class RegisteredModel:
    """A snapshot of one name in the registry: its versions, and its champion's moves."""

    name: str
    every_version: list[Version]  # oldest first, whatever registered them
    moves: list[Move]

    @property
    def versions(self) -> list[Version]:
        return [version for version in self.every_version if version.is_ours]

    def holder(self, alias: str) -> Version | None:
        return next((version for version in self.every_version if alias in version.aliases), None)

    def numbered(self, number: int | str | None) -> Version | None:
        return next(
            (version for version in self.every_version if str(version.version) == str(number)), None
        )


def _names(client: MlflowClient) -> list[str]:
    return sorted(model.name for model in every(client.search_registered_models))


def registered_model(client: MlflowClient, name: str) -> RegisteredModel:
    try:
        model = client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        known = _names(client)
        advice = " `fairops models` lists them." if known else " `fairops tune` registers one."
        hint = did_you_mean(name, known) or advice
        raise InputError(f"There is no registered model named {name!r}.{hint}") from None
    quoted = f'"{name}"' if "'" in name else f"'{name}'"
    versions = []
    for entry in every(client.search_model_versions, filter_string=f"name = {quoted}"):
        aliases = (
            alias for alias, number in model.aliases.items() if int(number) == int(entry.version)
        )
        versions.append(Version.of(client, entry, tuple(sorted(aliases))))
    versions.sort(key=lambda version: version.version)
    tags = (version.tags for version in versions if not version.is_copy)
    return RegisteredModel(name, versions, moves_in([model.tags, *tags]))


def our_models(client: MlflowClient) -> list[RegisteredModel]:
    """The registered models that hold a version from fairops.

    They are found by tags where possible, since a team's registry has too many files to read.
    """
    tagged = every(client.search_model_versions, filter_string=f"tags.{DIGEST_TAG} != ''")
    names = {entry.name for entry in tagged}
    for model in every(client.search_registered_models):
        # One that someone registers by hand in MLflow has none of our tags.
        latest = (Version.of(client, entry) for entry in model.latest_versions or ())
        if any(key.startswith(HIDDEN) for key in model.tags) or any(v.is_ours for v in latest):
            names.add(model.name)
    return [registered_model(client, name) for name in sorted(names)]


def find(client: MlflowClient, reference: str, *, default_alias: str = CHAMPION) -> Version:
    """The version that NAME, NAME@ALIAS or NAME/VERSION names, whatever its verdict."""
    name, slash, number = reference.removeprefix("models:/").partition("/")
    alias = default_alias
    if not slash and "@" in name:
        name, _, alias = name.partition("@")
    model = registered_model(client, name)
    version = model.numbered(number) if slash else model.holder(alias)
    if version and version.is_ours:
        return version
    if not model.versions:
        raise NoModelError(f"{name!r} has no version that fairops registered.")
    newest = model.versions[-1]
    if version:
        subject = str(version) if slash else f"The {alias} of {name!r}, version {version.version},"
        raise NoModelError(
            f"{subject} was not registered by fairops, and has no certificate. "
            f"{_advice_to_use(newest, alias if not slash else None)}"
        )
    if slash:
        raise InputError(f"{name!r} has no version {number!r}. The newest is {newest}.")
    if alias in (CHAMPION, CHALLENGER):
        cause = _why_no_champion(model) if alias == CHAMPION else ""
        raise NoModelError(f"{name!r} has no {alias}.{cause} {_advice_to_use(newest, alias)}")
    aliases = [known for other in model.every_version for known in other.aliases]
    hint = did_you_mean(alias, aliases)
    raise InputError(f"{name!r} has no alias {alias!r}.{hint}")


def _why_no_champion(model: RegisteredModel) -> str:
    if not model.moves:
        return ""
    last = model.moves[-1]
    if model.numbered(last.champion):
        return f" The alias was taken off version {last.champion}, or off a later one, in MLflow."
    way_back = f" `fairops rollback {model.name}` goes back to the one before."
    deleted = f" Its last one, version {last.champion}, was deleted."
    return deleted + way_back if last.previous else deleted


def _advice_to_use(newest: Version, alias: str | None) -> str:
    flag = "" if newest.verdict == "certified" else " --allow-uncertified"
    promoting = ""
    if alias == CHAMPION:
        promoting = f", or make it champion with `fairops promote {newest}{flag}`"
    return f"The newest version, {newest}, is {newest.verdict}. Name that version{promoting}."
