"""The files that a user asks a replay for."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO

from lastword.core.arrays import Rows
from lastword.core.errors import InputError
from lastword.core.storage import Document, atomic_file
from lastword.offline_eval.replay import Replayer
from lastword.offline_eval.walk.walker import Walker


@contextmanager
def output_file(path: Path) -> Iterator[TextIO]:
    """Replaces the file only if the block succeeds. A pipe or a device is written in place."""
    with ExitStack() as stack:
        try:
            in_place = path.exists() and not path.is_file()
            target = path if in_place else stack.enter_context(atomic_file(path.resolve()))
            file = stack.enter_context(target.open("w", encoding="utf-8"))
        except OSError as error:
            raise InputError(
                f"{path} can't be written ({error.strerror}). Name a file in a writable folder."
            ) from error
        yield file


def kept_in(path: Path | None, measure: Callable[[], Document]) -> Document:
    """The file is opened first, so that a bad path costs no run."""
    with output_file(path) if path else nullcontext() as file:
        result = measure()
        if file:
            file.write(result.model_dump_json(indent=1) + "\n")
    return result


def writable_folder(path: Path) -> Path:
    """Tried at once, so that a bad path costs no long run."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path).close()
    except OSError as error:
        raise InputError(
            f"{path} can't be written ({error.strerror}). Name another folder."
        ) from error
    return path


def prediction_lines(replayer: Replayer | Walker, variant: str, slates: Rows) -> Iterator[str]:
    catalog, cases = replayer.dataset.catalog, list[dict[str, object]]()
    if isinstance(replayer, Walker):
        asks, user_ids = replayer.asks, replayer.timeline.table.user_ids
        moments = zip(asks.users.tolist(), asks.times.tolist(), strict=True)
        cases += [{"user_id": user_ids[user], "now": now} for user, now in moments]
    else:
        cases += [{"user_id": user_id} for user_id in replayer.cases.user_ids]
    for case, slate in zip(cases, slates, strict=True):
        items = catalog.ids_of(slate[slate >= 0])
        yield json.dumps({"variant": variant, **case, "items": items}) + "\n"
