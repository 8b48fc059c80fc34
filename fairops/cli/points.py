"""`fairops points` and `fairops choose`."""

from __future__ import annotations

from typing import Annotated

import typer

from .registry import Newest
from .registry_tables import details, print_beside, print_points
from .terminal import AsJson, out, print_json

commands = typer.Typer()


@commands.command()
def points(model: Newest, as_json: AsJson = False) -> None:
    """List the models that a version's run certified, with each limit's worst figures."""
    from ..tracking.points import points_of
    from ..tracking.store import open_store
    from ..tracking.versions import CHALLENGER, find

    version = find(open_store(), model, default_alias=CHALLENGER)
    found = [point.to_json() for point in points_of(version)]
    if as_json:
        print_json({"model": version.name, "run_id": version.run_id, "points": found})
    elif found:
        print_points(version, found)
    else:
        out.print(f"The run of {version} certified no model.", soft_wrap=True)


@commands.command()
def choose(
    model: Newest,
    point: Annotated[int, typer.Argument(help="Its number in `fairops points`.")],
    as_json: AsJson = False,
) -> None:
    """Register another certified point of a version's run, with its own certificate."""
    from ..tracking.points import register_point

    version = register_point(model, point)
    shown = details(version)
    if as_json:
        print_json({"model": version.name, "point": point, "aliases": [*version.aliases], **shown})
        return
    print_beside({f"point {point}": shown})
    next_step = f" To make it champion: fairops promote {version}"
    closing = "" if "champion" in version.aliases else next_step
    out.print(f"Point {point} is registered as {version}.{closing}", soft_wrap=True)
