"""A bar on standard error that counts users."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from lastword.core.terminal import console


@contextmanager
def users_bar(label: str, users: int | None) -> Iterator[Callable[[int], None]]:
    errors, name = console(stderr=True), TextColumn("{task.description}", markup=False)
    columns = (name, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    unhurried = partial(Progress, transient=True, refresh_per_second=2)  # replays are timed
    with unhurried(*columns, console=errors, disable=not errors.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(label, total=users))
