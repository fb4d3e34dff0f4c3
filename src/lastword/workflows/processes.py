"""Runs the real command in processes of its own, and measures them from outside."""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import get_context
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

import psutil

from lastword.core.errors import LastwordError
from lastword.core.signals import exiting_on_sigterm
from lastword.core.workspace import Workspace

Result = TypeVar("Result")
_STOP_SECONDS = 60
# A benchmark must never write into the live state of a real server.
_WITHHELD = ("LASTWORD_REDIS", "LASTWORD_ADMIN_KEY")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: int


@dataclass(frozen=True)
class ChildServer:
    url: str
    start_seconds: float
    _process: psutil.Process

    def memory_mib(self) -> dict[str, int]:
        """By kind of process. Where the system can't split shared pages, each counts them."""
        sizes = Counter[str]()
        for process in self._processes():
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                sizes[_kind(process)] += getattr(memory, "pss", memory.rss)
        return {kind: round(size / 2**20) for kind, size in sizes.most_common()}

    def cores_used(self, seconds: float) -> float:
        """By all its processes, over the coming seconds."""
        before = {process: sum(process.cpu_times()[:2]) for process in self._processes()}
        time.sleep(seconds)
        spent = (sum(each.cpu_times()[:2]) - before[each] for each in before if each.is_running())
        return round(sum(spent) / seconds, 3)

    def kill(self, kind: str) -> None:
        for process in self._processes():
            with suppress(psutil.Error):
                if _kind(process) == kind:
                    process.kill()

    def _processes(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]


def apart(work: Callable[..., Result], *arguments: Any) -> Result:
    """In a process of its own, whose memory goes with it."""
    try:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(work, *arguments).result()
    except BrokenProcessPool:
        raise LastwordError("A step was killed, probably for lack of memory. Try less.") from None


def run_command(workspace: Workspace, *arguments: str) -> Cost:
    began = time.perf_counter()
    with exiting_on_sigterm(), TemporaryFile("w+") as said:
        process = _started(workspace, ["lastword", *arguments], said, said, _WITHHELD)
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:
            _stop(process)
            raise
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise _failure(f"`lastword {arguments[0]}` failed", said)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(round(time.perf_counter() - began, 3), round(usage.ru_maxrss / unit))


@contextmanager
def child_server(
    workspace: Workspace, module: str, *arguments: str, withheld: Collection[str] = _WITHHELD
) -> Iterator[ChildServer]:
    """Runs a module that prints its address once it is ready, and that stops on SIGTERM."""
    began = time.perf_counter()
    with (
        exiting_on_sigterm(),
        TemporaryFile("w+") as said,
        _started(workspace, [module, *arguments], subprocess.PIPE, said, withheld) as process,
    ):
        try:
            assert process.stdout
            found = (re.search(r"http://\S+", line) for line in process.stdout)
            if not (url := next(filter(None, found), None)):
                raise _failure("The server did not start", said)
            seconds = round(time.perf_counter() - began, 1)
            yield ChildServer(url[0], seconds, psutil.Process(process.pid))
        finally:
            _stop(process)


def _started(
    home: Workspace, words: list[str], output: Any, errors: IO[str], withheld: Collection[str]
) -> subprocess.Popen[str]:
    kept = {name: value for name, value in os.environ.items() if name not in withheld}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", *words],
        env=kept | {"LASTWORD_HOME": str(home.root)},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=errors,
        text=True,
    )


def _stop(process: subprocess.Popen[str]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def _failure(what: str, said: IO[str]) -> LastwordError:
    said.seek(0)
    lines = said.read().strip().splitlines() or ["it said nothing, and may have run out of memory"]
    return LastwordError(f"{what}: {lines[-1].removeprefix('Error: ')}")


def _kind(process: psutil.Process) -> str:
    words = process.cmdline()
    if words and words[0].startswith("ray::"):
        return words[0].rpartition(":")[2].partition(".")[0]
    if "lastword" in words:
        return "serve"
    return "other Python" if process.name().startswith("python") else process.name()
