"""`lastword config`: a running server's live config."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lastword.cli.common import AsJson, UnusedHome, Url, client_at
from lastword.core.terminal import console, print_json

if TYPE_CHECKING:
    from lastword.api.client_values import Config

commands = typer.Typer()
group = typer.Typer(help="Read and change a running server's config.", no_args_is_help=True)
commands.add_typer(group, name="config")

IfMatch = Annotated[
    int | None,
    typer.Option(metavar="VERSION", help="Change nothing unless this version is the live one."),
]


@group.command()
def show(url: Url = None, as_json: AsJson = False, home: UnusedHome = None) -> None:
    """Print the live config as YAML, which `apply` reads."""
    with client_at(url) as client:
        _print(client.config(), as_json)


@group.command()
def apply(
    file: Annotated[Path, typer.Argument(help="YAML or JSON.")],
    if_match: IfMatch = None,
    url: Url = None,
    as_json: AsJson = False,
    home: UnusedHome = None,
) -> None:
    """Switch to the file's config. One with no `experiment` changes only what it gives."""
    from lastword.workflows.config_file import read_config

    document = read_config(file).model_dump(mode="json", exclude_unset=True)
    with client_at(url) as client:
        _print(client.put_config(document, if_match=_etag(if_match)), as_json)


@group.command()
def history(url: Url = None, as_json: AsJson = False, home: UnusedHome = None) -> None:
    """List the config's versions, newest first."""
    from rich.table import Table

    with client_at(url) as client:
        versions = [entry.model_dump(mode="json") for entry in client.config_history()]
    if as_json:
        return print_json({"versions": versions})
    table = Table("Version", "When (UTC)", "By", "Experiment", "Arms", "Reason", box=None)
    for entry in versions:
        config = entry["config"]
        arms = [f"{a['variant']}@{a['model_version']}={a['weight']:g}" for a in config["arms"]]
        when = entry["created"][:19].replace("T", " ")
        cells = [when, entry["source"], config["experiment"], "\n".join(arms), entry["reason"]]
        table.add_row(str(entry["version"]), *cells)
    console().print(table)


@group.command()
def rollback(
    if_match: IfMatch = None, url: Url = None, as_json: AsJson = False, home: UnusedHome = None
) -> None:
    """Go back to the config before the live one."""
    with client_at(url) as client:
        _print(client.rollback(if_match=_etag(if_match)), as_json)


def _etag(version: int | None) -> str | None:
    return None if version is None else f'"{version}"'


def _print(config: "Config", as_json: bool) -> None:
    import yaml

    if as_json:
        return print_json(config.model_dump(mode="json"))
    version = (config.etag or "").strip('"')
    print(f"# Version {version} is live.")
    print(yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False), end="")
