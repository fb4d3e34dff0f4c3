"""Runs a command, again whenever it dies, until standard input closes.

Standard input is a pipe from `serve`, so Redis, vLLM or HAProxy ends even if `serve` is killed.
This file runs as a script of its own, and imports only the standard library.
"""

import select
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any


def supervised(command: list[str], output: Path, **options: Any) -> subprocess.Popen[bytes]:
    """In a session of its own, as Ctrl-C must leave it up for the last requests."""
    with output.open("wb") as sink:
        streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": sink, "stderr": sink}
        script = [sys.executable, "-I", __file__, *command]
        return subprocess.Popen(script, start_new_session=True, **streams, **options)


def keep(command: list[str]) -> None:
    # The child gets the descriptors that this process was passed, such as a listening socket.
    start = partial(subprocess.Popen, command, stdin=subprocess.DEVNULL, close_fds=False)
    child = start()
    while not select.select([sys.stdin], [], [], 1.0)[0]:
        if child.poll() is not None:
            child = start()
    child.terminate()
    try:
        child.wait(10)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


if __name__ == "__main__":
    keep(sys.argv[1:])
