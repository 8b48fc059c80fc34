"""A scorecard as one SELECT that decides as the model does.

Each value that the query names is put to the model's own encoder to learn its bin, so the rules
for reading a cell are not written twice. Only the folding of text is, in `_Query._tidied`.
"""

from __future__ import annotations

import json
import math
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce
from typing import Any

import numpy as np
from sqlglot import Dialects, ErrorLevel, UnsupportedError, exp

from ..errors import CellError, InputError, did_you_mean
from ..model import coerce, numerals
from ..model.card import Binning
from ..model.column import Column
from ..model.comparison import factors_of, topics_of
from ..model.encoder import RARE, Feature, spelt
from ..model.model import Model
from ..model.reasons import MAX_REASONS, profiles
from ..model.rules import Points

Sql = Any  # a node of SQLGlot's
Branches = list[tuple[Sql, int | None]]  # conditions in order, each with its bin; None refuses

_NOT_SQL = ("", "dax", "prql", "solr", "tableau")
DIALECTS = sorted(each.value for each in Dialects if each.value not in _NOT_SQL)
# These would otherwise copy each step into every use of it, which grows exponentially.
_MATERIALISING = ("duckdb", "postgres", "sqlite")
_WITHOUT_TRANSLATE = ("doris", "mysql", "presto", "singlestore", "sqlite", "starrocks")
_DEEPEST = 16  # calls inside calls; SQLite's parser holds few more
_HUGE = 1e300  # NaN sorts above it wherever a database can store one


def query_for(
    model: Model, card: Points, dialect: str, table: str, keep: Sequence[str], about: Iterable[str]
) -> str:
    """The query, under comments that give the lines `about` it and the columns that it expects."""
    if dialect not in DIALECTS:
        hint = did_you_mean(dialect, DIALECTS)
        raise InputError(f"Unknown dialect {dialect!r}.{hint} Choose from: {', '.join(DIALECTS)}.")
    parts = table.split(".")
    if not all(parts) or len(parts) > 3:
        raise InputError(f"--table takes NAME, SCHEMA.NAME or DATABASE.SCHEMA.NAME, not {table!r}.")
    query = _Query(model, card, dialect)
    answers = query.answers()
    if clash := {each.casefold() for each in keep} & answers.keys():
        raise InputError(f"The output has its own {min(clash)!r}. Rename that column to keep it.")
    kept = {each: query.add("kept", _cell(each)) for each in keep}
    database, schema, name = [None, None, *parts][-3:]
    source = exp.table_(str(name), schema, database, quoted=True, alias="t")
    # With no key, only its place says whose a row is, and DuckDB's threads would shuffle them.
    place = exp.Window(this=exp.RowNumber(), over="OVER")
    order = [query.add("row", place)] if not keep and dialect in _MATERIALISING else []
    select = query.select(kept | answers, source, order)
    try:
        text = select.sql(
            dialect, pretty=True, max_text_width=400, unsupported_level=ErrorLevel.RAISE
        )
    except UnsupportedError as error:
        raise InputError(f"This card cannot be written for {dialect}: {error}") from None
    types = (
        f"  {json.dumps(c.name, ensure_ascii=False)}: {_type_of(c)}" for c in query.read.values()
    )
    lines = [*about, "It expects these columns. Any of them may be NULL.", *types]
    return "".join(f"-- {' '.join(line.splitlines())}\n" for line in lines) + f"{text};\n"


def _type_of(column: Column) -> str:
    if column.kind != "number":
        kinds = {"category": "text, or an integer", "boolean": "a boolean, or 1 and 0"}
        return kinds.get(column.kind, "a date")
    if column.unit == numerals.PERCENT:
        return "a number, as a fraction: 0.12 for 12%"
    return f"a number, in {column.unit}" if column.unit else "a number"


class _Query:
    """Named values in numbered steps, each of which reads only the steps before it."""

    def __init__(self, model: Model, card: Points, dialect: str) -> None:
        self.model, self.card, self.dialect = model, card, dialect
        self.read: dict[str, Column] = {}
        self._values: dict[str, tuple[int, Sql]] = {}

    def add(self, kind: str, value: Sql) -> Sql:
        """A reference to the value, which takes the first step that can give it."""
        read = (each.name for each in value.find_all(exp.Column) if not each.table)
        step = max((self._values[name][0] + 1 for name in read), default=0)
        self._values[name := f"{kind}_{len(self._values)}"] = step, value
        return exp.column(name)

    def select(self, answers: dict[str, Sql], source: Sql, order: list[Sql]) -> Sql:
        last = max(step for step, _ in self._values.values())
        select = exp.select(*(exp.alias_(v, name, quoted=True) for name, v in answers.items()))
        select = select.order_by(*order) if order else select
        wanted, steps = [*answers.values(), *order], []
        for step in range(last, -1, -1):
            names = {each.name for value in wanted for each in value.find_all(exp.Column)}
            own = {
                name: value if made == step else exp.column(name)
                for name, (made, value) in self._values.items()
                if name in names
            }
            own = own or {"one": exp.convert(1)}
            wanted = list(own.values())
            body = exp.select(*(v if v == exp.column(n) else v.as_(n) for n, v in own.items()))
            steps.append((f"fairops_{step}", body.from_(f"fairops_{step - 1}" if step else source)))
        for name, body in reversed(steps):
            select.with_(
                name, body, materialized=self.dialect in _MATERIALISING or None, copy=False
            )
        return select.from_(f"fairops_{last}", copy=False)

    def answers(self) -> dict[str, Sql]:
        model, card = self.model, self.card
        stratum = exp.convert(0)
        if card.strata:
            strata = Binning(category=card.strata.position, by_code=card.strata.by_code)
            stratum = self.add("stratum", _case(self._branches(strata)))

        def by_stratum(numbers: Any) -> Sql:
            pairs = [(stratum.eq(n), int(number)) for n, number in enumerate(numbers)]
            return _case(pairs, join=True)

        points = []
        for column, span in zip(card.bins.columns, card.bins.spans, strict=True):
            own = card.points[:, span].T
            branches = [
                (c, b if b is None else by_stratum(own[b])) for c, b in self._branches(column)
            ]
            points.append(self.add("points", _case(branches)))
        total = _sum([by_stratum(card.base), *points])
        total = self.add("total", total)
        cut_offs, schema = card.cut_offs(model.tiers), model.schema
        sides = total < card.cut_off, total >= card.cut_off
        labels = zip(sides, (schema.unfavourable, schema.favourable), strict=True)
        answers = {"decision": _case([*labels, (None, None)]), "points": total}
        if model.tiers:
            tiers = [(total >= least, tier) for tier, least in enumerate(cut_offs, 1)]
            answers["tier"] = _case([*tiers, (None, None)])

        # By column, stratum and side: the points of the person that a row is compared with.
        compared = profiles(model)
        places = card.bins.of(compared.reshape(-1, compared.shape[2]))
        theirs = card.points[np.arange(2 * len(compared)) // 2, places]
        lost = {}
        for column, own, other in zip(card.bins.columns, points, theirs, strict=True):
            refused, favoured = by_stratum(other[0::2]) - own, own - by_stratum(other[1::2])
            value = _case([*zip(sides, (refused, favoured), strict=True), (None, None)])
            lost[column.positions[0]] = self.add("weight", value)
        return answers | self._reasons(lost)

    def _reasons(self, lost: dict[int, Sql]) -> dict[str, Sql]:
        factors = factors_of(self.model)
        topics, found = topics_of(self.model, factors), []
        for number, (topic, members) in enumerate(topics.items()):
            parts = {
                factor.column: exp.paren(_sum(lost[p] for p in factor.positions if p in lost))
                for factor in (factors[each] for each in members)
            }
            weight = _sum(parts.values())
            heaviest = [(part.eq(_greatest(parts.values())), name) for name, part in parts.items()]
            # No two ranks are equal, and of equal weights the earlier reason comes first.
            rank = _case([(weight > 0, exp.paren(weight) * len(topics) - number), (None, 0)])
            code = exp.convert(topic.code) if topic.code else _case(heaviest)
            found.append((self.add("rank", rank), code, weight))
        ranks, codes, weights = [rank for rank, _, _ in found], {}, {}
        for place in range(1, MAX_REASONS + 1):
            top = self.add("top", _greatest(ranks)) if found else exp.convert(0)
            ranks = [_case([(rank < top, rank), (None, 0)]) for rank, _, _ in found]
            none = [(top.eq(0), None)]
            codes[f"reason_{place}"] = _case(none + [(r.eq(top), c) for r, c, _ in found])
            weights[f"reason_{place}_points"] = _case(none + [(r.eq(top), w) for r, _, w in found])
        return codes | weights

    def _source(self, name: str) -> Column:
        column = next(each for each in self.model.schema.features if each.name == name)
        return self.read.setdefault(name, column)

    def _bin(self, binning: Binning, typed: dict[str, Any]) -> list[int]:
        features = self.model.encoder.features
        rows = np.zeros((len(next(iter(typed.values()))), len(features)))
        for position in binning.positions:
            rows[:, position] = features[position].encode(typed)
        return list(binning.of(rows).tolist())

    def _branches(self, binning: Binning) -> Branches:
        feature = self.model.encoder.features[binning.positions[0]]
        column = self._source(feature.column)
        if feature.form not in ("number", "category", "digits", "days_after"):
            raise InputError(f"SQL cannot give the {feature.form} of {column.name!r}.")
        if feature.form == "digits":
            return self._by_digits(binning, column)
        if column.kind in ("category", "boolean"):
            return self._by_text(binning, feature, column)
        value, origin = self._amount(column), {}
        if feature.origin:
            value, origin = (
                exp.paren(value - self._amount(self._source(feature.origin))),
                {feature.origin: np.zeros(1)},
            )

        def bin_of(number: float) -> int:
            return self._bin(binning, {column.name: np.array([number]), **origin})[0]

        branches: Branches = [(value.is_(exp.null()), bin_of(math.nan))]
        if column.ceiling is not None:
            branches.append((exp.Abs(this=value.copy()) > _number(column.ceiling), None))
        if codes := feature.codes:
            known = self.model.encoder.features[binning.positions[-1]].categories[1:]
            for code in sorted({*codes.values, *map(float, filter(None, known))}):
                branches.append((value.eq(_number(code)), bin_of(code)))
            if codes.low is not None:
                branches.append((value < _number(codes.low), bin_of(-_HUGE)))
            if codes.high is not None:
                branches.append((value > _number(codes.high), bin_of(_HUGE)))
        return branches + _ranges(value, binning)

    def _by_digits(self, binning: Binning, column: Column) -> Branches:
        blanks = sorted({s for k in map(coerce.key, column.missing) if k for s in _spellings(k)})
        text = self._tidied(column, [], [string.digits])
        rest = reduce(
            lambda own, digit: exp.func("REPLACE", own, exp.convert(digit), exp.convert("")),
            string.digits,
            text,
        )
        rest = self.add("rest", rest)
        is_whole = rest.eq("") | (rest.eq(".") & (text.like("%.0") | text.like("%.00")))
        number = _case(
            [(is_whole & ~text.isin("", *blanks), exp.cast(text, "double")), (None, None)]
        )
        value = self.add("number", number)
        [other] = self._bin(binning, {column.name: column.coerce([None])})
        return [(value.is_(exp.null()), other), *_ranges(value, binning)]

    def _amount(self, column: Column) -> Sql:
        """A number, or a date as days since 1970; NULL if it is missing."""
        cell = _cell(column.name)
        if column.kind == "date":
            ends = (exp.cast(each, "date") for each in (cell, exp.convert("1970-01-01")))
            value: Sql = exp.DateDiff(this=next(ends), expression=next(ends), unit=exp.var("DAY"))
        elif self.dialect == "sqlite":  # where a blank or "NA" can stay text, and casts to 0
            has_digit = exp.Glob(this=cell.copy(), expression=exp.convert("*[0-9]*"))
            value = _case([(has_digit, exp.cast(cell, "double")), (None, None)])
        else:
            value = exp.cast(cell, "double")
        value = self.add("number", value)
        blanks = [value > _number(_HUGE)]
        for code in column.missing:
            with suppress(CellError):
                [number] = replace(column, missing=(), ceiling=None).coerce([code])
                if math.isfinite(number) and np.isnan(column.coerce([code])[0]):
                    blanks.append(value.eq(_number(number)))
        return self.add("number", _case([(exp.or_(*blanks), None), (None, value)]))

    def _by_text(self, binning: Binning, feature: Feature, column: Column) -> Branches:
        words = [*coerce.MISSING, *filter(None, map(coerce.key, column.missing))]
        if column.kind == "boolean":
            words += [*coerce.MISSING_IF_TYPED, *coerce.BOOLEANS]
        words += filter(None, feature.categories)
        spellings = sorted({each for word in words for each in _spellings(word)})
        other = None if column.kind == "boolean" else binning.by_code[RARE]
        by_bin = defaultdict(list)
        for spelling in spellings:
            with suppress(CellError):
                [own] = self._bin(binning, {column.name: column.coerce([spelling])})
                by_bin[own].append(spelling)
        text = self._tidied(column, [*filter(None, feature.categories or coerce.BOOLEANS)], words)
        listed = [(text.isin(*own), n) for n, own in sorted(by_bin.items()) if n != other]
        return [*listed, (None, other)]

    def _tidied(self, column: Column, usual: list[str], words: list[str]) -> Sql:
        """The text without its case, its stray spaces or other forms of the `words`' letters."""
        cell = exp.Coalesce(
            this=exp.cast(_cell(column.name), "text"), expressions=[exp.convert("")]
        )
        text = self.add("text", cell)
        is_usual = exp.Lower(this=cell.copy()).isin(*usual, "")
        is_usual = self.add("usual", _case([(is_usual, 1), (None, 0)])).eq(1)
        letters = " ".join(words)
        apart = unicodedata.normalize("NFD", letters)
        forms = {old: new for old, new in _other_forms().items() if new in letters or new in apart}
        calls: list[Any] = [
            ("REPLACE", exp.Chr(expressions=[exp.convert(n)]), " ") for n in (9, 10, 13)
        ]
        if self.dialect not in _WITHOUT_TRANSLATE:
            simple = {old: forms.pop(old) for old, new in list(forms.items()) if len(new) == 1}
            calls.append(("TRANSLATE", "".join(simple), "".join(simple.values())))
        calls += [*(("REPLACE", *pair) for pair in forms.items()), ("LOWER",), ("TRIM",)]
        accented = {unicodedata.normalize("NFD", letter): letter for letter in letters}
        longest_first = sorted(accented.items(), key=lambda pair: (-len(pair[0]), pair))
        calls += [("REPLACE", old, new) for old, new in longest_first if old != new]
        calls += [("REPLACE", " " * run, " ") for run in (22, 6, 3, 2, 2)]  # joins up to 400 spaces
        for start in range(0, len(calls), _DEEPEST):
            value = text
            for name, *arguments in calls[start : start + _DEEPEST]:
                value = exp.func(name, value, *map(exp.convert, arguments))
            text = self.add("text", _case([(is_usual, text), (None, value)]))
        return self.add("key", exp.Lower(this=text))


def _ranges(value: Sql, binning: Binning) -> Branches:
    below = [(value < _number(cut), n) for n, cut in enumerate(binning.cuts)]
    return [*below, (None, len(binning.cuts))]


@cache
def _other_forms() -> dict[str, str]:
    """Each character that `coerce.key` reads as other text, but for those of plain ASCII."""
    characters = map(chr, (11, 12, *range(28, 32), *range(0x80, 0xD800), *range(0xE000, 0x10000)))
    folded = (
        (c, " " if c.isspace() else unicodedata.normalize("NFKC", c).casefold()) for c in characters
    )
    return {old: new for old, new in folded if old != new}


def _spellings(key: str) -> set[str]:
    """A key, and the ways in which a database may spell the number in it."""
    numeral = numerals.parse(key.removesuffix(numerals.PERCENT))
    if numeral is None or not math.isfinite(number := next(iter(numeral.values.values()))):
        return {key}
    plain = spelt(number)
    ends = ("0", "00") if "." in plain else (".0", ".00")
    forms = {plain, *(plain + end for end in ends)}
    return {key, f"0{plain}", f"00{plain}", *forms, *(form.removeprefix("0") for form in forms)}


def _cell(name: str) -> Sql:
    # SQLite takes a quoted name that is no column for a string, unless it has a table.
    return exp.column(exp.to_identifier(name, quoted=True), "t")


def _number(value: float) -> Sql:
    """With an exponent where it has a fraction, or it would be read as a decimal."""
    text = repr(float(value)).removesuffix(".0")
    return exp.Literal.number(f"{text}e0" if "." in text and "e" not in text else text)


def _case(branches: Sequence[tuple[Sql, Any]], *, join: bool = False) -> Sql:
    """The value of the first condition that holds. The last needs none, and takes the rest."""
    *earlier, (_, last) = branches
    case = exp.case()
    for condition, value in earlier:
        if not (join and value == last):
            case.when(condition.copy(), exp.convert(value, copy=True), copy=False)
    last = exp.convert(last, copy=True)
    return case.else_(last, copy=False) if case.args["ifs"] else last


def _sum(values: Iterable[Sql]) -> Sql:
    return reduce(lambda a, b: exp.Add(this=a, expression=b), (each.copy() for each in values))


def _greatest(values: Iterable[Sql]) -> Sql:
    first, *rest = (each.copy() for each in values)
    return exp.Greatest(this=first, expressions=rest, ignore_nulls=True) if rest else first
