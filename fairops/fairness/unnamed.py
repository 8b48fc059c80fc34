"""The one rule for the people whom a limit does not name.

Those are the people of unknown group, the members of a pool, and anyone in a group or a stratum
that training never saw. A limit need not be shown for them. But they are counted as groups and
strata of their own, and if they refute it, it is neither certified nor kept.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .constraints import Constraints
from .counts import Counts, count
from .gaps import Gap, widest_among
from .groups import Groups, Unnamed
from .limits import Limit
from .rates import Bools, Ints


class Doubt(NamedTuple):
    """Some people whom a limit does not name, and who refute it in this comparison."""

    who: Unnamed
    limit: Limit
    gap: Gap

    @property
    def is_violation(self) -> bool:
        """People of unknown group may belong to any, so they only leave a limit unsettled."""
        return not self.who.is_of_unknown_group

    def in_words(self) -> str:
        """The finding, with no figure: it may be stored."""
        noun = "stratum" if self.who.is_stratum else "group"
        verb = "break" if self.is_violation else "would break"
        stratum = None if self.who.is_stratum else self.gap.section.stratum_name
        where = f" in the stratum {stratum!r}" if stratum else ""
        return f"As a {noun} of their own, {self.who.whom} {verb} '{self.limit}'{where}."

    def to_json(self) -> dict[str, Any]:
        who = self.who
        return {
            "cause": f"{who.kind}_{'stratum' if who.is_stratum else 'group'}",
            "columns": list(who.columns),
            "value": who.value,
            "limit": str(self.limit),
        }


@dataclass(frozen=True, eq=False)
class UnnamedCounts:
    """Counts in which everyone has a group and a stratum.

    Attributes:
        counts: The unnamed follow each grouping's named groups, and the named strata. Nobody is
            counted twice, so no line holds a whole pool.
        unnamed: Who they are, for each grouping and then for the strata.
    """

    counts: Counts
    unnamed: tuple[tuple[Unnamed, ...], ...]

    def lines(self, grouping: int) -> Ints:
        """The lines of a grouping's unnamed people."""
        lines = self.counts.lines(grouping)
        return lines[len(lines) - len(self.unnamed[grouping]) :]

    def doubts(
        self, limits: Sequence[Limit], pairs: Constraints, is_refuted: Bools
    ) -> tuple[Doubt, ...]:
        """The unnamed people behind some refuted inequalities, with the first limit each breaks.

        A comparison is put down to people of unknown group if it has any, since it then proves
        less. Otherwise it is put down to an unnamed stratum before an unnamed group.
        """
        by_group = [
            (who, pairs.lines == line)
            for grouping, people in enumerate(self.unnamed[:-1])
            for who, line in zip(people, self.lines(grouping), strict=True)
        ]
        first = len(self.counts.strata) - len(self.unnamed[-1]) + 1
        by_stratum = [
            (who, pairs.place[1] == stratum) for stratum, who in enumerate(self.unnamed[-1], first)
        ]

        suspects = sorted(
            [*by_stratum, *by_group], key=lambda suspect: not suspect[0].is_of_unknown_group
        )

        doubts, unexplained = [], is_refuted
        for who, is_their_event in suspects:
            theirs = unexplained & (is_their_event[pairs.high] | is_their_event[pairs.low])
            unexplained = unexplained & ~theirs
            for position, limit in enumerate(limits):
                chosen = theirs & (pairs.limit == position)
                if gap := widest_among(limit, self.counts, pairs, chosen):
                    doubts.append(Doubt(who, limit, gap))
                    break
        return tuple(sorted(doubts, key=lambda doubt: not doubt.is_violation))


def count_unnamed(outcomes: Ints | Bools, decisions: Bools, groups: Groups) -> UnnamedCounts | None:
    """As `count`, with the unnamed counted apart. None if the limits name everyone."""
    if groups.unnamed_codes is None or not np.any(groups.unnamed_codes >= 0):
        return None
    return UnnamedCounts(count(outcomes, decisions, groups.naming_everyone()), groups.unnamed)
