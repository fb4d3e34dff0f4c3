"""Options and output habits that all commands share. Nothing heavy is imported here."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from lastword.recommender.workspace import Workspace

Home = Annotated[
    Path | None,
    typer.Option("--home", help="The workspace. Default: LASTWORD_HOME, else ./lastword-home."),
]
Data = Annotated[str, typer.Option("--data", help="The dataset's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
ProfileOption = Annotated[
    Literal["cpu", "gpu"], typer.Option(help="gpu has larger networks and longer schedules.")
]
Report = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", help="Write a self-contained page.", dir_okay=False),
]
Save = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Keep the results here, for `lastword results`.", file_okay=False
    ),
]


def _name_llm_server(url: str | None) -> None:
    if url is not None:
        os.environ["LASTWORD_LLM_URL"] = url


LlmUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="A vLLM or chat server for the prompted variants. Default: LASTWORD_LLM_URL.",
        callback=_name_llm_server,
    ),
]


def workspace_at(home: Path | None) -> "Workspace":
    from lastword.recommender.workspace import Workspace

    return Workspace.locate(home)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str, allow_nan=False))


def console(*, stderr: bool = False) -> "Console":
    """Results go to standard output and progress to standard error. Text is never markup."""
    from rich.console import Console

    result = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not result.is_terminal:
        result.width = 200
    return result
