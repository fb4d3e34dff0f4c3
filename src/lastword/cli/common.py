"""Options and output habits that all commands share. Nothing heavy is imported here."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lastword.core.workspace import Workspace

if TYPE_CHECKING:
    from lastword.api.client import Client

Home = Annotated[
    Path | None,
    typer.Option("--home", help="The workspace. Default: LASTWORD_HOME, else ./lastword-home."),
]
UnusedHome = Annotated[Path | None, typer.Option("--home", hidden=True)]
"""Every command takes --home, though some need only the server."""
Url = Annotated[
    str | None,
    typer.Option(
        "--url", metavar="URL", help="The server. Default: LASTWORD_URL, else 127.0.0.1:8000."
    ),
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
JsonOutput = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write JSON here.")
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


workspace_at = Workspace.locate


def client_at(url: str | None) -> "Client":
    from lastword.api.client import Client

    return Client(url)
