"""`fairops package` and `fairops serve`."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .registry import AllowUncertified, Reference
from .terminal import AsJson, err, out, print_json

if TYPE_CHECKING:
    from ..deploy.bento import Bento
    from ..tracking.version import Version

commands = typer.Typer()


@commands.command()
def package(
    model: Reference,
    file: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.bento", help="Also export the bento.")
    ] = None,
    allow_uncertified: AllowUncertified = False,
    as_json: AsJson = False,
) -> None:
    """Build a bento that holds one version of a model, and needs no MLflow."""
    from ..deploy.bento import check_destination

    if file:
        file = file.expanduser()
        check_destination(file)
    version, build = _resolve(model, allow_uncertified)
    bento = build(file)
    if as_json:
        print_json(
            {
                "model": version.name,
                "version": version.version,
                "bento": bento.tag,
                "path": str(bento.path),
                "file": str(file) if file else None,
            }
        )
        return
    lines = [f"Packaged {version} ({version.verdict}) as the bento {bento.tag}."]
    lines.append(_covers(version))
    if file:
        # BentoML reads a relative path from the root.
        lines.append(f"Import it elsewhere:  bentoml import {shlex.quote(str(file.absolute()))}")
    settings = "BENTOML_DO_NOT_TRACK=true FAIROPS_TOKEN=SECRET"
    lines.append(f"Serve it:             {settings} bentoml serve {bento.tag}")
    lines.append(f"Make a container:     bentoml containerize {bento.tag}")
    out.print("\n".join(lines), soft_wrap=True)


@commands.command()
def serve(
    model: Reference,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs FAIROPS_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 3000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes that answer.")] = 1,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Serve beyond loopback without a token.")
    ] = False,
    allow_uncertified: AllowUncertified = False,
) -> None:
    """Package a model if need be, and answer over HTTP until Ctrl-C."""
    from ..deploy.server import Server

    server = Server.plan(host, port, workers, allow_anonymous)
    version, build = _resolve(model, allow_uncertified)
    token = " (callers need FAIROPS_TOKEN)" if server.needs_token else ""
    err.print(f"Starting {version}, {version.verdict}, at {server.url}{token}", soft_wrap=True)
    err.print(_covers(version), soft_wrap=True)
    server.run(build)


def _covers(version: Version) -> str:
    return f"The verdict is on {version.certificate().covers}."


def _resolve(model: str, allow_uncertified: bool) -> tuple[Version, Callable[..., Bento]]:
    """The version, and a function that packages it."""
    from ..deploy import bento
    from ..tracking.registry import resolve

    version = resolve(model, allow_uncertified=allow_uncertified)
    parts = (version.name, version.version, version.content, version.certificate_to_serve())
    return version, partial(bento.package, *parts)
