"""What is known of the rows that a version was tuned on, which are never stored."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from ..auditing.profile import PROFILE_FILE, Profile, make_profile, observe, rough_profile
from ..config.settings import Settings
from ..errors import InputError
from ..fairness.rates import Ints
from ..model.model import Model
from ..population.fingerprint import fingerprint, overlap
from ..population.new_rows import CheckRequest, NewRows, numbers_of, read_new_rows
from ..tables.content import Contents
from ..tables.digest import table_hash
from ..tables.parsing import ColumnParser
from ..tables.reading import read_source
from ..tables.source import load_table
from ..tracking.checks import run_file, settings_of
from ..tracking.standing import Version


@dataclass(frozen=True, eq=False)
class Tuned:
    version: Version
    model: Model
    settings: Settings
    profile: Profile

    @classmethod
    def of(cls, version: Version) -> Tuned:
        model, settings = version.load(), settings_of(version)
        stored = run_file(version, PROFILE_FILE)
        profile = Profile.loads(stored) if stored else _profile_again(version, model, settings)
        return cls(version, model, settings, profile)

    def are_new(self, request: CheckRequest, contents: Contents, units: Ints | None) -> bool:
        """Whether the request's rows are shown to be other people than it was tuned on.

        Args:
            request: The rows as they were given.
            contents: The same, in the form that this model takes.
            units: Each row's unit.

        Raises:
            InputError: Some of them are shown to be the same people.
        """
        if self.profile.people:
            numbers = numbers_of(self.model.schema, contents.parser.table)
            found = overlap(self.profile.people, contents, units, numbers)
            some = f"about {found.share_of_these:.0%} of " * (found.share_of_these < 0.9)
            is_new, shared = found.is_new, f"{some}these rows" * bool(found.people)
        else:
            is_same = _is_its_table(self.version, self.settings, read_source(request.rows))
            is_new, shared = False, "these rows" * is_same
        if shared:
            raise InputError(
                f"{self.version} was tuned on {shared}, so they cannot test it. "
                "Give only people whom it has not seen."
            )
        return is_new


def fingerprint_of(rows: NewRows, model: Model, settings: Settings, detailed: bool = False) -> str:
    named = rows.person, settings.time if settings.time in rows.table else None
    kinds = dict.fromkeys(model.columns) | {each.name: each.kind for each in model.schema.features}
    return fingerprint(rows.contents, kinds, rows.groups.units, *named, detailed=detailed)


def _profile_again(version: Version, model: Model, settings: Settings) -> Profile:
    """0.1.0 stored none, but its table may still lie where the settings say."""
    with suppress(InputError):
        if settings.data and _is_its_table(version, settings, table := load_table(settings)):
            request = CheckRequest(table, decimal=settings.decimal, date_order=settings.date_order)
            rows = read_new_rows(model, settings, request)
            people = observe(model.encoder, rows.numbers, rows.outcomes, rows.groups, rows.matrix)
            known = fingerprint_of(rows, model, settings, detailed=True)
            return make_profile(people, model.encoder, model.schema.target, known)
    certificate = version.own_certificate
    return rough_profile(model.encoder, certificate.total_rows - certificate.counts.rows)


def _is_its_table(version: Version, settings: Settings, table: pd.DataFrame) -> bool:
    parser = ColumnParser(table, settings.decimal, settings.date_order)
    return table_hash(Contents(parser)) == version.own_certificate.data_hash
