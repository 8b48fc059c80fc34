"""`fairops reproduce`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from .failures import interruptible
from .terminal import AsJson, err, out, print_json

if TYPE_CHECKING:
    from ..reproductions.run import Reproduction

commands = typer.Typer()


def _option(name: str, value: str | None, text: str, **bounds: Any) -> Any:
    return typer.Option(name, metavar=value, help=text, show_default=False, **bounds)


@commands.command()
def reproduce(
    experiment: Annotated[str, typer.Argument(help="thesis, transfer or reductions.")],
    quick: Annotated[
        bool, _option("--quick", None, "Few rows and short fits, to check that it runs.")
    ] = False,
    folder: Annotated[
        Path, _option("--out", "FOLDER", "For results and finished jobs. Default: results.")
    ] = Path("results"),
    compas: Annotated[
        str | None, _option("--compas", "FILE", "A copy of COMPAS. Default: it is downloaded.")
    ] = None,
    infor: Annotated[
        str | None, _option("--infor", "FILE", "The private Infor survey. Default: it is skipped.")
    ] = None,
    only: Annotated[
        list[str] | None, _option("--only", "NAME", "Run this data set alone. Repeatable.")
    ] = None,
    folds: Annotated[
        int | None, _option("--folds", "N", "Default: 10, or 3 for reductions.", min=2, max=16)
    ] = None,
    inner_folds: Annotated[
        int | None,
        _option("--inner-folds", "N", "To choose θ. Default: 3; the thesis has 10.", min=2, max=20),
    ] = None,
    epochs: Annotated[
        int | None, _option("--epochs", "N", "Of the MLP and ReLU networks. Default: 12.", min=1)
    ] = None,
    exact_kernel: Annotated[
        bool, _option("--exact-kernel", None, "Use the SVM's exact kernel on large data sets too.")
    ] = False,
    blind: Annotated[
        bool, _option("--blind", None, "The coupled and decoupled learners do not see the group.")
    ] = False,
    seed: Annotated[int, _option("--seed", "N", "Default: 0.", min=0, max=2**31)] = 0,
    jobs: Annotated[int | None, _option("--jobs", "N", "Default: all cores.", min=1)] = None,
    as_json: AsJson = False,
) -> None:
    """Rerun the papers' experiments, and say which of their claims hold."""
    with interruptible("run the same command again"), redirect_stdout(sys.stderr):
        from ..output.progress import progress_bar
        from ..reproductions import run
        from ..reproductions.base import Options

        files = {name: file for name, file in (("compas", compas), ("infor", infor)) if file}
        names = tuple(name.casefold() for name in only or ())
        options = Options(
            quick, folds, inner_folds, epochs, exact_kernel, blind, seed, names, files
        )
        with progress_bar(err) as show:
            listener = run.Listener(
                lambda text: err.print(text, soft_wrap=True),
                lambda done, planned: show(done / planned, f"Fitting: {done} of {planned} jobs"),
            )
            reproduction = run.reproduce(experiment, options, folder, jobs, listener)
    _summarise(reproduction, err if as_json else out)
    if as_json:
        print_json(reproduction.to_json())


def _summarise(reproduction: Reproduction, console: Console) -> None:
    from rich.table import Table

    from ..reproductions.run import QUICK_WARNING

    table = Table("Claim", "Mark", "Cases that agree", box=None, pad_edge=False)
    for claim in reproduction.claims:
        table.add_row(claim.statement, claim.mark, claim.tally)
    console.print(table)
    lines = [QUICK_WARNING] if reproduction.settings["quick"] else []
    titles_by_shortcut: dict[str, list[str]] = {}
    for title, shortcuts in reproduction.shortcuts.items():
        for shortcut in dict.fromkeys(shortcuts):
            titles_by_shortcut.setdefault(shortcut, []).append(title)
    for shortcut, titles in titles_by_shortcut.items():
        lines.append(f"{', '.join(titles)}: {shortcut}")
    lines += [f"{title} was skipped. {reason}" for title, reason in reproduction.skipped.items()]
    lines.append(f"Rules, numbers and figures: {reproduction.folder / 'claims.md'}")
    console.print("", *lines, f"MLflow run: {reproduction.run_id}", sep="\n", soft_wrap=True)
