"""`lastword chat`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from lastword.cli.common import AsJson, UnusedHome, Url, client_at
from lastword.core.terminal import console, print_json

if TYPE_CHECKING:
    from lastword.api.client_values import ChatReply

commands = typer.Typer()


@commands.command()
def chat(
    messages: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MESSAGE]...", help="Default: each line of standard input."),
    ] = None,
    *,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Whose history counts.")] = None,
    variant: Annotated[str | None, typer.Option(help="Default: the user's arm.")] = None,
    k: Annotated[int, typer.Option("-k", "--k", min=1, max=50, help="Items in a list.")] = 5,
    teach: Annotated[
        bool, typer.Option("--teach", help="Teach this machine's tagger, and need no server.")
    ] = False,
    url: Url = None,
    as_json: AsJson = False,
    home: UnusedHome = None,
) -> None:
    """Talk to a running server's assistant. Nothing is logged. End with Ctrl-D."""
    if teach:
        from lastword.artifacts.assistant_settings import AssistantSettings
        from lastword.assistant.chat.tagger.teaching import taught_tagger

        taught_tagger(AssistantSettings().encoder)
        print("The tagger is ready.")
        return
    replies: list[ChatReply] = []
    with client_at(url) as client:
        for message in messages or _typed():
            conversation = replies[-1].conversation_id if replies else None
            reply = client.chat(
                message,
                conversation_id=conversation,
                user_id=user,
                k=k,
                variant=variant,
                dry_run=True,
            )
            replies.append(reply)
            if not as_json:
                _show(reply)
    if as_json:
        print_json({"turns": [reply.model_dump(mode="json") for reply in replies]})


def _typed() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.buffer.readline()):
            return
        if message := line.decode(errors="replace").strip():
            yield message


def _worded(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{end} {bound:,.2f}" for end, bound in value.items() if bound is not None)
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _show(reply: "ChatReply") -> None:
    def plain(text: str) -> str:
        return "".join(character if character.isprintable() else " " for character in text)

    out = console()
    out.print(plain(reply.reply), style="bold")
    for place, item in enumerate(reply.items, start=1):
        price = "" if item.price is None else f"{item.price:,.2f}"
        details = ", ".join(filter(None, [item.brand, price]))
        out.print(plain(f"  {place}. {(item.title or item.item_id)[:90]} ({details})"))
    understood = [
        f"{name}: {_worded(value)}"
        for name, value in reply.constraints.items()
        if value and (name, value) != ("sort", "match")
    ]
    degraded = [f"degraded: {reply.degraded}"] if reply.degraded else []
    out.print(plain("; ".join(understood + degraded)) + "\n", style="dim")
