"""The work that the commands for studies share: models, progress, files and output."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from lastword.artifacts.models import Model, ModelStore
from lastword.artifacts.records import Study
from lastword.core.terminal import console, print_json
from lastword.core.workspace import Workspace
from lastword.offline_eval.outputs import output_file
from lastword.offline_eval.replay import Advance, Replayer
from lastword.offline_eval.report.page import page
from lastword.offline_eval.report.sections import Chapter, Section
from lastword.offline_eval.report.terminal import print_section
from lastword.offline_eval.results import save_result
from lastword.workflows.progress import users_bar
from lastword.workflows.replay import replayed_models

log = logging.getLogger(__name__)
Found = TypeVar("Found", bound=Study)


@contextmanager
def side_workspace(workspace: Workspace, *shared: str) -> Iterator[Workspace]:
    """A throwaway one, with these folders in common."""
    with TemporaryDirectory() as folder:
        for name in shared:
            (workspace.root / name).mkdir(parents=True, exist_ok=True)
            Path(folder, name).symlink_to(workspace.root / name)
        yield Workspace(Path(folder))


def run_study(
    replayer: Replayer,
    variants: Sequence[str],
    users: int,
    study: Callable[[Model, Advance], Found],
    section_of: Callable[[Sequence[Found]], Section],
    **output: Any,
) -> list[Found]:
    """`output` says where to, as for `reported`."""
    name = replayer.dataset.name
    models = replayed_models(ModelStore(replayer.workspace, name), variants)
    return run_models(name, lambda: models, users, study, section_of, **output)


def run_models(
    name: str,
    models: Callable[[], Sequence[Model]],
    users: int,
    study: Callable[[Model, Advance], Found],
    section_of: Callable[[Sequence[Found]], Section],
    **output: Any,
) -> list[Found]:
    def results() -> Iterator[Found]:
        for model in models():
            log.info("Running %s on %s users.", model.variant, f"{users:,}")
            with users_bar(model.variant, users) as advance:
                result = study(model, advance)
            yield result

    return reported(name, results(), section_of, **output)


def reported(
    name: str,
    coming: Iterable[Found],
    section_of: Callable[[Sequence[Found]], Section],
    *,
    report: Path | None = None,
    save: Path | None,
    as_json: bool,
) -> list[Found]:
    """Saves each result as it comes, and then shows them all."""
    results = []
    # Opened first, so that a bad path costs no run.
    with output_file(report) if report else nullcontext() as html:
        for result in coming:
            results.append(result)
            if save and not save_result(save, result):
                log.info("%s keeps its result of %s on more users.", save, result.variant)
        section = section_of(results)
        if html:
            html.write(page(section.title, [], [Chapter(name, [section])]))
    if report:
        log.info("Wrote the report to %s.", report)
    if as_json:
        print_json({"results": [result.summary() for result in results]})
    else:
        print_section(console(), name, section)
    return results
