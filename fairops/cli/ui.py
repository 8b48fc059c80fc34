"""`fairops ui`"""

from __future__ import annotations

from typing import Annotated

import typer

from .terminal import err, out

commands = typer.Typer()


@commands.command()
def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 5000,
) -> None:
    """Open MLflow's UI on the same store, for this machine only."""
    from ..tracking.views import remote_links, serve

    def announce(links: dict[str, str]) -> None:
        _print(links)
        err.print("Press Ctrl-C to stop.")

    if links := remote_links():
        err.print("The store is a tracking server, which has its own UI.")
        _print(links)
    else:
        serve(port, announce)


def _print(links: dict[str, str]) -> None:
    for title, link in links.items():
        out.print(f"{title + ':':<10}{link}", soft_wrap=True)
