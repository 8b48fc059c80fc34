"""What is known of the rows that a version was tuned on, which are never stored."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from ..auditing.profile import PROFILE_FILE, Profile, make_profile, observe, rough_profile
from ..config.settings import Settings
from ..errors import InputError
from ..model.model import Model
from ..population.fingerprint import fingerprint, overlap
from ..population.new_rows import NewRows, Request, read_new_rows
from ..tables.cells import located
from ..tables.content import Contents
from ..tables.digest import table_hash
from ..tables.parsing import ColumnParser
from ..tables.reading import read_source
from ..tables.source import load_table
from ..tracking.checks import run_file, settings_of
from ..tracking.versions import Version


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

    def refuse_its_own(self, request: Request, table: pd.DataFrame) -> None:
        """`table` is the request's, in the form that this model takes."""
        if self.profile.people:
            with located(table):
                found = overlap(self.profile.people, table, typed=self.model.schema.coerce(table))
            some = f"about {found.share_of_these:.0%} of " * (found.share_of_these < 0.9)
            shared = f"{some}these rows" * bool(found.people)
        else:
            is_same = _is_its_table(self.version, self.settings, read_source(request.rows))
            shared = "these rows" * is_same
        if shared:
            raise InputError(
                f"{self.version} was tuned on {shared}, so they cannot vouch for it. "
                "Give only people whom it has not seen."
            )


def profile_of_rows(model: Model, rows: NewRows) -> Profile:
    people = observe(model.encoder, rows.typed, rows.labels, rows.labelled, rows.groups)
    known = fingerprint(rows.table, model.columns, detailed=True)
    return make_profile(people, model.encoder, model.schema.target, known)


def _profile_again(version: Version, model: Model, settings: Settings) -> Profile:
    """0.1.0 stored none, but its table may still lie where the settings say."""
    with suppress(InputError):
        if settings.data and _is_its_table(version, settings, table := load_table(settings)):
            request = Request(table, decimal=settings.decimal, date_order=settings.date_order)
            return profile_of_rows(model, read_new_rows(model, settings, request))
    certificate = version.own_certificate
    return rough_profile(model.encoder, certificate.total_rows - certificate.counts.rows)


def _is_its_table(version: Version, settings: Settings, table: pd.DataFrame) -> bool:
    parser = ColumnParser(table, settings.decimal, settings.date_order)
    return table_hash(Contents(parser)) == version.own_certificate.data_hash
