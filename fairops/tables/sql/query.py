"""The whole query: its opening comment, its steps and its answers."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from ...errors import InputError
from ...model.card import Binning
from ...model.model import Model
from ...model.points_table import subject_of
from ...model.reasons import plan
from ...model.rules import Points, ScorePoints
from .cells import TABLE, Cells, expected_type, over
from .dialects import TESTED, Dialect
from .reasons import ANSWERS, Scored, ranked_reasons
from .terms import branches_of, is_blank
from .writing import ELSE, NULL, Names, Step, by_stratum, case, indented, number, select

_COMMENT_WIDTH = 96


def query_for(
    model: Model, card: Points, dialect: str, table: str, keep: Sequence[str], about: Iterable[str]
) -> str:
    """A query that gives each row's decision, points, tier and reasons.

    Args:
        card: The model's.
        dialect: One of `DIALECTS`.
        table: The table that it reads, as NAME, SCHEMA.NAME or DATABASE.SCHEMA.NAME.
        keep: Columns of that table for the query to give too.
        about: Lines for its opening comment.
    """
    query = _Query(model, card, Dialect.named(dialect), list(dict.fromkeys(keep)))
    text = query.text(table)
    comments = "".join(f"-- {' '.join(line.splitlines())}\n" for line in query.opening(about))
    return comments + text


class _Query:
    def __init__(self, model: Model, card: Points, dialect: Dialect, keep: list[str]) -> None:
        self._model, self._card, self._dialect, self._keep = model, card, dialect, keep
        self._names = Names(dialect)
        self._cells = Cells(model, dialect, self._names)
        own_names = {"decision", "points", *ANSWERS, *(["tier"] if model.tiers else [])}
        if clash := own_names.intersection(name.casefold() for name in keep):
            raise InputError(
                f"The output has its own {min(clash)!r}. Rename that column to keep it."
            )

    def opening(self, about: Iterable[str]) -> Iterator[str]:
        """The opening comment's lines, once `text` has found which columns the query reads."""
        name, columns = self._dialect.name, self._cells.columns.values()
        if name not in TESTED:
            yield f"UNTESTED: no test runs this query on {name}. Check it with `fairops predict`."
        yield from about
        score = self._model.adjusts
        but = f", but a row with no {json.dumps(score, ensure_ascii=False)} gets no decision"
        yield f"It expects these columns. Any of them may be NULL{but if score else ''}."
        for column in columns:
            yield f"  {json.dumps(column.name, ensure_ascii=False)}: {expected_type(column)}"
        yield "A row with a value of another kind gets no decision, or stops the query."
        has_times = any(column.utc for column in columns)
        if has_times and (name == "mysql" or name not in TESTED):
            yield "If a column holds times, set the session's time zone to UTC."

    def text(self, table: str) -> str:
        parts = table.split(".")
        if not all(parts) or len(parts) > 3:
            raise InputError(
                f"--table takes NAME, SCHEMA.NAME or DATABASE.SCHEMA.NAME, not {table!r}."
            )
        scoring, scored = self._scoring()
        ranking, reasons = ranked_reasons(
            self._model, self._card, self._dialect, self._names, scored
        )
        source = f"{'.'.join(map(self._dialect.quoted, parts))} AS {TABLE}"
        steps = []
        for step in (*scoring, *ranking):
            name = f"fairops_{step.name}"
            body = indented(select(step.values, source + step.joined))
            lines = textwrap.wrap(step.about, _COMMENT_WIDTH)
            comment = "".join(f"-- {line}\n" for line in lines)
            steps.append(f"\n{comment}{self._dialect.step(name, body)}")
            source = name
        # Qualified, since an answer may have the name of one of the steps' values.
        row, total, *kept = carried = [f"{source}.{name}" for name in scored.carried]
        answers = dict(zip(self._keep, kept, strict=True)) | self._decisions(total)
        answers |= dict(zip(ANSWERS, reasons, strict=True))
        named = (f"{value} AS {self._dialect.quoted(name)}" for name, value in answers.items())
        grouping = f"\nGROUP BY {', '.join(carried)}" if ranking else ""
        body = ",\n".join(steps)
        return f"WITH{body}\n\n{select(named, source)}{grouping}\nORDER BY {row};\n"

    def _decisions(self, total: str) -> dict[str, str]:
        """The decision, the points and any tier."""
        model, card, literal = self._model, self._card, self._dialect.literal
        sides = [
            (f"{total} >= {card.cut_off}", literal(model.schema.favourable)),
            (f"{total} < {card.cut_off}", literal(model.schema.unfavourable)),
        ]
        answers = {"decision": case(sides), "points": total}
        if model.tiers:
            tiers = enumerate(card.cut_offs(model.tiers), 1)
            answers["tier"] = case([(f"{total} >= {least}", str(tier)) for tier, least in tiers])
        return answers

    def _scoring(self) -> tuple[list[Step], Scored]:
        """The steps from the user's table to each row's total."""
        card, cells, names = self._card, self._cells, self._names
        features = self._model.encoder.features
        branches = [branches_of(cells, binning) for binning in card.bins.columns]
        stratum, steps = self._stratum()

        points, values = [], ["*"]
        for binning, span, lines in zip(card.bins.columns, card.bins.spans, branches, strict=True):
            by_bin = [by_stratum(stratum, each) for each in card.points[:, span].T.tolist()]
            earned = [(b.condition, NULL if b.bin is None else by_bin[b.bin]) for b in lines]
            if self._model.lowers_blank(binning.positions[0]):
                lowest = card.points[:, span].min(axis=1).tolist()
                earned[0] = (lines[0].condition, by_stratum(stratum, lowest))
            points.append(names.new(subject_of(features[binning.positions[0]]), "_points"))
            values.append(f"{case(earned, in_lines=True)} AS {points[-1]}")
        if card.score:
            points.append(names.new(features[card.score.position].column, "_points"))
            values.append(f"{self._score_points(card.score)} AS {points[-1]}")
        blanks = []
        for factor in plan(self._model)[0]:
            blanks.append(is_blank(cells, factor.features[0]))
            if cells.columns[factor.column].kind not in ("number", "date"):
                flag = names.new(factor.column, "_missing")
                values.append(f"{case([(blanks[-1], '1'), (ELSE, '0')])} AS {flag}")
                blanks[-1] = f"{flag} = 1"
        about = "The points table. Other spellings of a category follow the table's own."
        if any(column.by_value for column in cells.columns.values()):
            about += (
                " A cut is less a tiny allowance, since the model reads numbers to single "
                "precision or to the cent."
            )
        steps.append(Step("points", about, values))

        row, total, unreadable = map(names.new, ("row", "total", "unreadable"))
        kept = {names.new(name): cells.stored(name) for name in self._keep}
        added = "\n  + ".join([by_stratum(stratum, card.base.tolist()), *points])
        if cells.faults:
            added = case([(f"{unreadable} = 0", added)], in_lines=True)
        about = "The points that everyone starts with, and each column's."
        steps.append(Step("total", about, ["*", f"{added} AS {total}"]))
        scored = Scored(row, total, stratum, [row, total, *kept], points, branches, blanks)
        return [*self._reading(row, kept, unreadable), *steps], scored

    def _score_points(self, score: ScorePoints) -> str:
        """As `ScorePoints.of`."""
        name = self._model.encoder.features[score.position].column
        value = self._cells.read(name)
        above = f"({value} - ({number(score.origin)}))" if score.origin else value
        exact = f"({score.rate} * {above} + {score.slack:.0e} * ABS({value}))"
        if self._dialect.name == "sqlite":  # which may have been built without FLOOR
            points = f"CAST({exact} AS INTEGER) - ({exact} < CAST({exact} AS INTEGER))"
        else:
            points = self._dialect.translated("CAST(FLOOR(x) AS BIGINT)", exact)
        column = self._cells.columns[name]
        if column.ceiling is None:
            return points
        return case([(f"NOT ({over(column, f'ABS({value})', column.ceiling)})", points)])

    def _stratum(self) -> tuple[str | None, list[Step]]:
        """The name of the row's stratum and the step that finds it, if the card has strata."""
        if not (strata := self._card.strata):
            return None, []
        branches = branches_of(
            self._cells, Binning(category=strata.position, by_code=strata.by_code)
        )
        name = self._names.new("stratum")
        found = case([(each.condition, str(each.bin)) for each in branches], in_lines=True)
        return name, [
            Step("strata", "Each stratum has its own points.", ["*", f"{found} AS {name}"])
        ]

    def _reading(self, row: str, kept: dict[str, str], unreadable: str) -> list[Step]:
        """The first step, and any more that SQLite needs to fold a text of many letters."""
        cells, dialect = self._cells, self._dialect
        # The tested databases number rows as they find them, which keeps the table's order.
        order = "" if dialect.name in TESTED else "ORDER BY (SELECT 1)"
        values = {row: [f"ROW_NUMBER() OVER ({order})"]}
        values |= {name: [cell] for name, cell in kept.items()} | cells.values
        if cells.faults:
            flags = [*((fault, "1") for fault in cells.faults), (ELSE, "0")]
            values[unreadable] = [case(flags, in_lines=True)]
        steps = []
        for depth in range(max(map(len, values.values()))):
            listed = [
                f"{parts[depth]} AS {name}" if depth < len(parts) else name
                for name, parts in values.items()
            ]
            if depth:
                steps.append(Step(f"read_{depth + 1}", "More letters are folded.", listed))
            else:
                about = "Numbers, dates as days since 1970, and text without case or stray spaces."
                steps.append(Step("read", about, listed))
        return steps
