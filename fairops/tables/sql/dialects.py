"""The dialects that a query can be written for, and how each spells a name, a text or a number."""

from __future__ import annotations

import re
from dataclasses import dataclass

from sqlglot import Dialects, ErrorLevel, UnsupportedError, exp, parse_one

from ...errors import InputError, did_you_mean

TESTED = ("duckdb", "mysql", "postgres", "sqlite")
_OTHER_NAMES = {"mariadb": "mysql", "postgresql": "postgres"}
_SQL_SERVER = "its collations take different categories for the same one"
_FAILING = {
    "fabric": _SQL_SERVER,
    "oracle": "it reads empty text as NULL, and its numbers and dates work otherwise",
    "tsql": _SQL_SERVER,
}
_NOT_SQL = ("", "dax", "prql", "solr", "tableau")
DIALECTS = sorted({each.value for each in Dialects} - {*_NOT_SQL, *_FAILING})
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_$]*", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Dialect:
    """One of `DIALECTS`. All of the user's text enters a query through `quoted` or `literal`."""

    name: str

    @classmethod
    def named(cls, name: str) -> Dialect:
        """The dialect that the user asks for, unless the query is known to fail there."""
        name = _OTHER_NAMES.get(name.lower(), name.lower())
        if name in _FAILING:
            raise InputError(
                f"The query would fail or decide wrongly in {name}, since {_FAILING[name]}. "
                "Export the table of points instead, or use `fairops predict`."
            )
        if name not in DIALECTS:
            raise InputError(
                f"Unknown dialect {name!r}.{did_you_mean(name, DIALECTS)} "
                f"Choose from: {', '.join(DIALECTS)}."
            )
        return cls(name)

    @property
    def lowers_only_ascii(self) -> bool:
        """Whether LOWER may leave a letter such as É as it is. PostgreSQL's C locale does."""
        return self.name in ("postgres", "sqlite")

    def quoted(self, name: str) -> str:
        """The name of a column or a table."""
        if self.name == "snowflake" and _PLAIN_NAME.fullmatch(name):
            name = name.upper()  # as Snowflake stores a name that was created without quotes
        return _on_one_line(exp.to_identifier(name, quoted=True).sql(self.name))

    def literal(self, value: str | float | bool) -> str:
        written = _on_one_line(exp.convert(value).sql(self.name))
        # MySQL would otherwise read the text in whatever character set its client announces.
        return f"_utf8mb4{written}" if self.name == "mysql" and not written.isascii() else written

    def character(self, character: str) -> str:
        """One character, by its number if it is a tab or a line's end, which editors change."""
        if character >= " " or self.name == "mysql":  # whose literals have escapes for them
            return self.literal(character)
        return exp.Chr(expressions=[exp.convert(ord(character))]).sql(self.name)

    def as_double(self, value: str) -> str:
        return self.translated("CAST(x AS DOUBLE)", value)

    def as_text(self, value: str) -> str:
        if self.name == "mysql":  # its usual collations take Zurich for Zürich
            return f"CONVERT({value} USING utf8mb4) COLLATE utf8mb4_bin"
        return self.translated("CAST(x AS TEXT)", value)

    def translated(self, formula: str, value: str) -> str:
        """A formula in SQLGlot's own dialect, with `value` in place of its x."""
        tree = parse_one(formula)
        for column in list(tree.find_all(exp.Column)):
            column.replace(exp.Var(this=value))
        try:
            return tree.sql(self.name, unsupported_level=ErrorLevel.RAISE)
        except UnsupportedError as error:
            raise InputError(f"This card cannot be written for {self.name}: {error}") from None

    def step(self, name: str, select: str) -> str:
        """A named step that is worked out once. Merged into its every use, it would never end."""
        if self.name == "mysql":
            return f"{name} AS (\n{select}\n  LIMIT {2**63 - 1} -- keeps the step apart\n)"
        keyword = "AS MATERIALIZED" if self.name in TESTED else "AS"
        return f"{name} {keyword} (\n{select}\n)"


def _on_one_line(written: str) -> str:
    """Indenting the query would change a text of several lines."""
    if "\n" in written:
        raise InputError(f"A query cannot hold the line break in {written!r}. Remove it.")
    return written
