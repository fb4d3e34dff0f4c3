"""A gateway's work on the workspace. One that may run on any node has `control` do it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

import polars as pl
from ray.serve.handle import DeploymentHandle

from lastword.data.catalog import Catalog
from lastword.data.dataset import Dataset
from lastword.serving.settings import DatasetVersion, ServerSpec
from lastword.serving.state.connection import Unavailable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Work = Callable[Concatenate[ServerSpec, Arguments], Result]
"""A module's own function, so that it can be pickled by name."""

CONTROL_SECONDS = 300


async def call_control(control: DeploymentHandle, method: str, *arguments: Any) -> Any:
    with _control_down():
        async with asyncio.timeout(CONTROL_SECONDS):
            outcome = await getattr(control, method).remote(*arguments)
    return _unless_error(outcome)


class WorkspaceAccess:
    """`run`, `frame` and `dataset` block, so call them from a thread."""

    def __init__(self, spec: ServerSpec, control: DeploymentHandle) -> None:
        self._spec = spec
        self._control = control
        self._loop = asyncio.get_running_loop()

    async def ask(
        self, work: Work[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        if not self._spec.options.spread:
            return await asyncio.to_thread(work, self._spec, *args, **kwargs)
        return await call_control(self._control, "run", work, args, kwargs)

    def run(
        self, work: Work[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        if not self._spec.options.spread:
            return work(self._spec, *args, **kwargs)
        asking = self.ask(work, *args, **kwargs)
        return asyncio.run_coroutine_threadsafe(asking, self._loop).result()

    def frame(self, read: Callable[..., pl.DataFrame], *arguments: Any) -> pl.DataFrame:
        """As `run`, for a table that may not fit one message."""
        if not self._spec.options.spread:
            return read(self._spec, *arguments)
        return asyncio.run_coroutine_threadsafe(self._fetch(read, arguments), self._loop).result()

    def dataset(self, version: DatasetVersion) -> Dataset:
        """With its users read, if that takes a call: requests look them up on the event loop."""
        stored, options = self._spec.dataset(version), self._spec.options
        if not (options.spread and options.artifacts):
            return stored
        users = self.frame(_read_table, version, "users")
        return _FetchedDataset(
            stored.folder, stored.manifest, version, options.artifacts, self, users
        )

    async def _fetch(self, read: Callable[..., pl.DataFrame], arguments: Any) -> pl.DataFrame:
        with _control_down():
            async with asyncio.timeout(CONTROL_SECONDS):
                call = self._control.options(stream=True).slices.remote(read, arguments)
                slices = [each async for each in call]  # type: ignore[union-attr]
        return pl.concat([_unless_error(each) for each in slices])


@dataclass(frozen=True)
class _FetchedDataset(Dataset):
    """Events and users go from `control` to memory, so that an erasure has no copy to find."""

    version: DatasetVersion
    bucket_url: str
    access: WorkspaceAccess
    user_table: pl.DataFrame

    @cached_property
    def catalog(self) -> Catalog:
        from lastword.artifacts.shipping import NodeCache

        return NodeCache(self.bucket_url).catalog(self.version.catalog_checksum, self.manifest)

    def _table(self, name: str) -> pl.DataFrame:
        if name == "users":
            return self.user_table
        return self.access.frame(_read_table, self.version, name)


def _read_table(spec: ServerSpec, version: DatasetVersion, name: str) -> pl.DataFrame:
    table: pl.DataFrame = getattr(spec.dataset(version), name)
    return table if name == "users" else table.drop("review")  # which only the assistant reads


@contextmanager
def _control_down() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
        raise Unavailable(f"The control replica gave no answer ({cause}). Try again.") from error


def _unless_error(outcome: Any) -> Any:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
