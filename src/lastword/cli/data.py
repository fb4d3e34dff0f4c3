"""`lastword data ...`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from lastword.cli.common import AsJson, Home, client_at, workspace_at
from lastword.core.terminal import console, print_json
from lastword.core.workspace import checked_name

if TYPE_CHECKING:
    from lastword.data.dataset import Dataset

commands = typer.Typer()
data = typer.Typer(help="Import, download, inspect and refresh datasets.", no_args_is_help=True)
commands.add_typer(data, name="data")

Name = Annotated[str, Argument(help="The dataset's name.")]


@data.command("import")
def import_(
    name: Name,
    interactions: Annotated[
        list[Path],
        Option(metavar="FILE", help="CSV, JSON, xlsx, Parquet, a zip or a log folder. Repeatable."),
    ],
    items: Annotated[Path | None, Option(metavar="FILE", help="Titles and other fields.")] = None,
    users: Annotated[Path | None, Option(metavar="FILE", help="Users' attributes.")] = None,
    min_count: Annotated[
        int, Option(min=1, help="Drop users and items with fewer events, until none is left.")
    ] = 1,
    keep_repeats: Annotated[
        bool, Option("--keep-repeats", help="Under leave-one-out, keep repeats too.")
    ] = False,
    protocol: Annotated[
        Literal["leave-one-out", "temporal"] | None,
        Option(help="How to train and replay. Default: temporal, if every event has a time."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=NAME", help="A field's column, as in user_id=shopper. Repeatable."),
    ] = None,
    header: Annotated[
        list[str] | None,
        Option(metavar="NAME,NAME", help="The columns of a file with no header. Repeatable."),
    ] = None,
    guest: Annotated[
        list[str] | None,
        Option(metavar="ID", help="A user id that stands for nobody, or '' for none. Repeatable."),
    ] = None,
    hide: Annotated[
        list[str] | None,
        Option(metavar="ID,ID|FILE", help="Items that are never to be recommended. Repeatable."),
    ] = None,
    currency: Annotated[str | None, Option(metavar="CODE", help="Of prices, as in GBP.")] = None,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Count and leave out rows that can't be read.")
    ] = False,
    separator: Annotated[str | None, Option(help="Its characters, or `tab`.")] = None,
    encoding: Annotated[str | None, Option(help="Of files that are not Unicode.")] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="Whether 1,234 is above 1000.")
    ] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    date_format: Annotated[str | None, Option(help="As in '%d/%m/%Y %H:%M'.")] = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Make a dataset, or a new version of one, from files."""
    from lastword.ingest.column_names import parse_overrides
    from lastword.ingest.files.source import ReadOptions
    from lastword.ingest.importing import ImportRequest, import_dataset

    options = ReadOptions(
        columns=parse_overrides(column or []),
        separator="\t" if separator in ("tab", r"\t") else separator,
        encoding=encoding,
        decimal=decimal,
        day_first=day_first,
        date_format=date_format,
        headers=tuple(header or ()),
        guests=tuple(guest) if guest else None,
        currency=currency and currency.upper(),
        skip_bad_rows=skip_bad_rows,
    )
    request = ImportRequest(
        interactions,
        items,
        users,
        min_count,
        keep_repeats,
        protocol=protocol,
        hide=hide or [],
        options=options,
    )
    with console(stderr=True).status("Reading"):
        dataset = import_dataset(workspace_at(home), name, request)
    _describe(dataset, as_json, just_imported=True)


@data.command()
def get(
    source: Annotated[str, Argument(metavar="amazon23/CATEGORY")],
    name: Annotated[str | None, Option(help="The dataset's name. Default: CATEGORY.")] = None,
    base_url: Annotated[str | None, Option(help="A mirror of the official files.")] = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Download a category of Amazon Reviews'23, and import its 5-core with titles."""
    from rich import progress as bars

    from lastword.ingest.amazon import OFFICIAL_URL, category_of, download_category
    from lastword.ingest.importing import import_dataset

    workspace, category = workspace_at(home), category_of(source)
    name = checked_name(name or category, "dataset")
    columns = (*bars.Progress.get_default_columns(), bars.DownloadColumn())
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=console(stderr=True)) as progress:

        def advance(file: str, done: int, size: int | None) -> None:
            if file not in tasks:
                tasks[file] = progress.add_task(file)
            progress.update(tasks[file], completed=done, total=size)

        url = OFFICIAL_URL if base_url is None else base_url
        request = download_category(workspace, category, url, advance)
    with console(stderr=True).status("Reading"):
        dataset = import_dataset(workspace, name, request)
    _describe(dataset, as_json, just_imported=True)


@data.command()
def show(name: Name, as_json: AsJson = False, home: Home = None) -> None:
    """Show what a dataset holds."""
    from lastword.data.dataset import open_dataset

    _describe(open_dataset(workspace_at(home), name), as_json)


@data.command("list")
def list_(as_json: AsJson = False, home: Home = None) -> None:
    """List the workspace's datasets."""
    from rich.table import Table

    from lastword.data.dataset import dataset_names, open_dataset

    workspace = workspace_at(home)
    fields = ["name", "users", "items", "interactions", "fingerprint"]
    manifests = [open_dataset(workspace, name).manifest for name in dataset_names(workspace)]
    rows = [{field: getattr(manifest, field) for field in fields} for manifest in manifests]
    if as_json:
        print_json(rows)
    elif not rows:
        console(stderr=True).print(f"{workspace.root} has no datasets. See `lastword data import`.")
    else:
        table = Table(*fields, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(_text, row.values()))
        console().print(table)


@data.command()
def refresh(
    name: Name,
    url: Annotated[
        str | None, Option(help="A running server, to have it drain its last seconds first.")
    ] = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Fold served events and catalog changes into a new version of a dataset."""
    from lastword.data.dataset import open_dataset
    from lastword.ingest.refresh import refresh_dataset

    workspace = workspace_at(home)
    before = open_dataset(workspace, name)
    if url is not None:
        with client_at(url) as client:
            client.drain()
    dataset = refresh_dataset(workspace, name)
    if dataset.fingerprint == before.fingerprint:
        console(stderr=True).print("Nothing is new: the dataset is unchanged.")
    else:
        console(stderr=True).print(
            f"To train on it and serve it, run `lastword retrain --data {name} --url URL`."
        )
    _describe(dataset, as_json)


def _describe(dataset: "Dataset", as_json: bool, *, just_imported: bool = False) -> None:
    from rich.table import Table

    from lastword.ingest.account import account_of
    from lastword.ingest.summary import summarize

    summary = summarize(dataset)
    if as_json:
        print_json(summary)
    else:
        table = Table(box=None, show_header=False, pad_edge=False)
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for label, text in account_of(dataset) if just_imported else _facts(summary):
            table.add_row(label, text)
        console().print(table)
    told = dataset.manifest.notes.get("warnings", []) if just_imported else []
    for warning in summary["warnings"]:
        if warning not in told:
            console(stderr=True).print(f"Warning: {warning}", soft_wrap=True)


def _facts(summary: dict[str, Any]) -> list[tuple[str, str]]:
    untold = ("notes", "warnings", "files", "items_imported_at", "erased_from")
    facts = [
        (label.replace("_", " "), _text(value))
        for label, value in (summary | summary["notes"]).items()
        if label not in untold and value not in (None, [], {})
    ]
    for file in summary["notes"].get("files", [])[:10]:
        columns = ", ".join(f"{field}={name!r}" for field, name in file["columns"].items())
        facts.append(("file", f"{file['name']!r}: {columns}"))
    return facts


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key.replace('_', ' ')} {_text(part)}" for key, part in value.items())
    if isinstance(value, list):
        return ", ".join(map(repr, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)
