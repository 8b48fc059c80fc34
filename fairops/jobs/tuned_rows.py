"""A registered version with what its run stored, and the rows that cannot test it."""

from __future__ import annotations

from dataclasses import dataclass

from ..auditing.profile import PROFILE_FILE, Profile, moments_of
from ..config.settings import Settings
from ..errors import InputError
from ..model.model import Model
from ..tables.content import Contents
from ..tracking.checks import run_file, settings_of
from ..tracking.version import Version


@dataclass(frozen=True, eq=False)
class Tuned:
    """A version, with the settings of its run and the profile of its rows."""

    version: Version
    model: Model
    settings: Settings
    profile: Profile

    @classmethod
    def of(cls, version: Version) -> Tuned:
        model, settings = version.load(), settings_of(version)
        if stored := run_file(version, PROFILE_FILE):
            return cls(version, model, settings, Profile.loads(stored, model))
        certificate = version.own_certificate  # of 0.1.0, which stored no profile
        training_rows = certificate.total_rows - certificate.held_out_rows
        return cls(version, model, settings, Profile.without_file(model, training_rows))

    def require_other_table(self, data_hash: str) -> None:
        """Refuse the very table that it was tuned on."""
        if data_hash == self.version.own_certificate.data_hash:
            raise InputError(
                f"{self.version} was tuned on these rows, so they cannot test it. "
                "Give only people whom it has not seen."
            )

    def require_later(self, contents: Contents) -> None:
        """If it was tuned with `--time`, refuse rows that are not later than all of those."""
        column, latest = self.settings.time, self.profile.latest
        if column is None or latest is None:
            return
        if column not in contents.parser.table:
            raise InputError(
                f"{self.version} was tuned with --time {column!r}, and these rows lack that "
                "column. Add it, to show that they are later."
            )
        is_later = moments_of(contents, column) > latest  # false for a blank
        if earlier := int((~is_later).sum()):
            raise InputError(
                f"In {earlier:,} of these rows, {column!r} is blank or is not later than in the "
                f"table that {self.version} was tuned on, so they cannot test it. Leave them out."
            )
