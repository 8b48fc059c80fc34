"""Writes the end of docs/commands.md from the commands: `python -m tests.docs.make_options`."""

import re
from itertools import groupby
from pathlib import Path

from typer.main import get_command

from fairops.cli.main import app
from fairops.config.options import options_of
from fairops.config.settings import Settings

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
MARK = "<!-- The rest is written by `python -m tests.docs.make_options`. -->\n"


def table(heading, rows):
    """Values in quotes become code, which Markdown leaves as it is."""
    lines = [f"| {heading} | Meaning |", "|---|---|"]
    for name, text in rows:
        lines.append(f"| `{name}` | " + re.sub(r"(?<!\w)'([^' ]+)'", r"`\1`", text) + " |")
    return "\n".join(lines)


def row(option):
    default = option.default if option.show_default and not option.is_flag else None
    name = " ".join(filter(None, [option.opts[0], option.metavar]))
    return name, option.help + f" Default: '{default}'." * (default is not None)


def tables_of_tune(flags):
    def entry(option):
        return row(flags[option.name]) if option.word is not None else (option.name, option.help)

    panels = groupby(options_of(Settings), lambda option: option.panel)
    return [table(panel, map(entry, own)) for panel, own in panels]


def reference():
    """A section for each command. An option that an earlier command has too is only named."""
    parts, told = [], set()
    for name, command in get_command(app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        words = [(each.metavar or each.name.upper(), each.required) for each in arguments]
        usage = " ".join([name, *(word if needed else f"[{word}]" for word, needed in words)])
        options = {each.name: each for each in command.params if each not in arguments}
        own = [row(each) for each in options.values() if row(each) not in told]
        shared = [f"`{each.opts[0]}`" for each in options.values() if row(each) in told]
        about = " ".join(command.help.split())
        if name == "validate":
            about += " It takes the options of `tune`."
        elif shared:
            about += f" As above: {', '.join(shared)}."
        parts += [f"### `{usage}`", about]
        if name == "tune":
            parts += tables_of_tune(options)
            parts[-1] += "\n" + table("", [row(options["as_json"])]).splitlines()[-1]
        elif own:
            parts.append(table("Option", own))
        told.update(own)
    return "\n" + "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + reference())
