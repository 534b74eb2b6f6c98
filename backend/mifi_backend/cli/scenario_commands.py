"""The `mifi scenarios` commands and their options."""

from pathlib import Path
from typing import Annotated

import typer

from mifi_backend.cli.options import Json

app = typer.Typer(
    help="Keep scenario sets, which a spec names as eval_scenarios or train_scenarios.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Name = Annotated[str, typer.Argument(metavar="NAME", help="`mifi scenarios list` has them.")]


@app.command()
def add(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, folders or zips.")],
    name: Annotated[str, typer.Option(help="By which a spec names the set.")],
    task: Annotated[str | None, typer.Option(help="Needed only for a plug-in's task.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Take over a set's name.")] = False,
    every_seconds: Annotated[
        int | None, typer.Option(help="Cut a recording into windows this long. Default: 900.")
    ] = None,
    min_flight_level: Annotated[
        int | None, typer.Option(help="Leave out recorded aircraft below it. Default: 250.")
    ] = None,
    radius_nm: Annotated[
        float | None, typer.Option(help="Keep those that pass the ownship within it. Default: 60.")
    ] = None,
    merge_levels: Annotated[
        bool, typer.Option("--merge-levels", help="Put all recorded levels at the ownship's.")
    ] = False,
    max_scenarios: Annotated[
        int | None, typer.Option(help="The most to cut from a recording. Default: 1000.")
    ] = None,
    json: Json = False,
) -> None:
    """Store a scenario set, and list what cannot be flown as written.

    Reads the BlueSky-Gym competition's JSON, BlueSky's .scn files, and OpenSky's state vectors
    as CSV or Parquet. Any of them may be gzipped.
    """
    from mifi_backend.cli import scenarios

    options = {
        "name": name,
        "task": task,
        "replace": replace,
        "every_seconds": every_seconds,
        "min_flight_level": min_flight_level,
        "radius_nm": radius_nm,
        "merge_levels": merge_levels,
        "max_scenarios": max_scenarios,
    }
    scenarios.add(paths, options, json)


@app.command("list")
def list_(json: Json = False) -> None:
    """List the stored sets."""
    from mifi_backend.cli import scenarios

    scenarios.print_sets(json)


@app.command()
def show(name: Name, json: Json = False) -> None:
    """List all that is left out of a set, or is not flown as written."""
    from mifi_backend.cli import scenarios

    scenarios.print_set(name, json)


@app.command()
def rename(name: Name, new_name: Annotated[str, typer.Argument(metavar="NEW_NAME")]) -> None:
    """Give a set another name. Studies keep the one that they began with."""
    from mifi_backend.cli import scenarios

    scenarios.rename(name, new_name)


@app.command()
def remove(name: Name) -> None:
    """Remove a set. Studies that use it keep their own copy."""
    from mifi_backend.cli import scenarios

    scenarios.remove(name)
