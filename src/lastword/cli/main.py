"""The `lastword` command. Each module adds its commands, and imports its work when it runs."""

import io
import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from lastword.cli import (
    audit,
    bench,
    chat,
    config,
    data,
    demo,
    experiment,
    export,
    replay,
    retrain,
    serve,
    train,
)
from lastword.core.errors import LastwordError

app = typer.Typer(
    help="An online recommender in which a language model has the last word.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (
    demo,
    data,
    train,
    replay,
    retrain,
    serve,
    export,
    chat,
    config,
    experiment,
    audit,
    bench,
):
    app.add_typer(module.commands)


@app.callback()
def _options(
    home: Annotated[Path | None, typer.Option(help="The workspace, for any command.")] = None,
) -> None:
    if home is not None:
        os.environ["LASTWORD_HOME"] = str(home)


class _StandardError(logging.Handler):
    """Looks the stream up for each line, so that lines land above a live progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", str(_spare_cores()))
    if isinstance(sys.stdout, io.TextIOWrapper):  # titles must print whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logger = logging.getLogger("lastword")
    logger.addHandler(_StandardError())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app(prog_name="lastword")
    except Exception as error:
        if os.environ.get("LASTWORD_DEBUG"):
            raise
        message, exit_code = _explained(error)
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(exit_code)


def _spare_cores() -> int:
    """Half of them: threads that wait for one on a busy core make training many times slower."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(max(cores // 2, 1), 8)


def _explained(error: Exception) -> tuple[str, int]:
    if isinstance(error, LastwordError):
        return str(error), error.exit_code
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free disk space.", 1
    return f"{type(error).__name__}: {error}. Set LASTWORD_DEBUG=1 to see where it arose.", 1
