"""A folder of saved results, one sub-folder a dataset, and the report that it alone gives."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lastword.artifacts.records import (
    Conditions,
    Record,
    Study,
    read_record,
    write_record,
)
from lastword.core.errors import InputError, describe_invalid
from lastword.data.splits import SplitName
from lastword.offline_eval.benchmark.published import SOURCE, as_in_the_papers, figures_of
from lastword.offline_eval.commands import commands_for
from lastword.offline_eval.comparisons import Result
from lastword.offline_eval.report.audits import exposure_section, fairness_section
from lastword.offline_eval.report.protocols import protocol_sections
from lastword.offline_eval.report.sections import Chapter, Section, section_of
from lastword.offline_eval.report.studies import (
    backends_section,
    cold_start_section,
    decoding_section,
    like_section,
    position_section,
)
from lastword.offline_eval.report.tables import HEADINGS, Table, served_table, share
from lastword.offline_eval.report.tasks import task_section
from lastword.offline_eval.served import ServedResult
from lastword.offline_eval.studies.backends import BackendAgreement
from lastword.offline_eval.studies.cold_start import ColdStartAudit
from lastword.offline_eval.studies.decoding import DecodingResult
from lastword.offline_eval.studies.exposure import ExposureAudit
from lastword.offline_eval.studies.fairness import FairnessAudit
from lastword.offline_eval.studies.likes import LikeResult
from lastword.offline_eval.studies.position import PositionAudit
from lastword.offline_eval.tasks.result import TaskResult

_BASELINES = ("trending", "own-most", "sasrec", "fusion")
_KINDS: dict[type[Study], tuple[str, Callable[[Any], Section] | None]] = {
    Record: ("record", None),
    ServedResult: ("served", None),
    LikeResult: ("like", like_section),
    PositionAudit: ("position", position_section),
    BackendAgreement: ("backends", backends_section),
    DecodingResult: ("decoding", decoding_section),
    ColdStartAudit: ("cold-start", cold_start_section),
    FairnessAudit: ("fairness", fairness_section),
    ExposureAudit: ("exposure", exposure_section),
    TaskResult: ("task", task_section),
}
"""The word in each kind's file names, and a study's section. Replays go by their conditions."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Published(_Strict):
    """Others' figures on a dataset's test split, with seen items kept."""

    method: str
    source: str
    metrics: dict[str, float]


class DatasetNotes(_Strict):
    title: str
    import_command: str = ""
    note: str = ""
    benchmark: str | None = None
    """The Amazon'23 category whose figures in the benchmark study apply."""
    published: list[Published] = []


class Notes(_Strict):
    """What `datasets.yaml` says."""

    format: int = Field(1, ge=1, le=1)
    introduction: list[str] = []
    datasets: dict[str, DatasetNotes] = {}


def save_result(folder: Path, result: Study) -> bool:
    """Replaces the variant's earlier result, unless that is the same replay of more users."""
    stem = f"{result.variant}.{result.conditions.split}.{result.conditions.seen}"
    if not result.conditions.usual_protocol:
        stem += f".{result.conditions.protocol}"
    if result.conditions.ask:
        stem += f".{result.conditions.ask}"
    if isinstance(result, ServedResult):
        stem += f".{result.connections}"
    if isinstance(result, ColdStartAudit):
        stem += f".{result.share:g}"
    if isinstance(result, TaskResult):
        stem += f".{result.task}" + "-served" * ("--url" in result.options)
    word, _ = _KINDS[type(result)]
    return write_record(folder / f"{stem}.{word}.json", result)


def read_results(folder: Path) -> tuple[list[str], list[Chapter]]:
    """The introduction, and a chapter for each dataset that has notes or results."""
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. Name one that `lastword replay --save` filled."
        )
    notes = _read_notes(folder / "datasets.yaml")
    found: dict[str, list[Study]] = {name: [] for name in notes.datasets}
    for result in _read_files(folder):
        found.setdefault(result.dataset, []).append(result)
    if not found:
        raise InputError(f"{folder} holds no results. Add some with `lastword replay --save`.")
    recipes = {path.stem for path in folder.glob("recipes/*.yaml")}
    chapters = [
        _chapter(name, notes.datasets.get(name, DatasetNotes(title=name)), results, recipes)
        for name, results in found.items()
    ]
    return notes.introduction, chapters


def _read_notes(path: Path) -> Notes:
    try:
        return Notes.model_validate(yaml.safe_load(path.read_bytes()) or {})
    except FileNotFoundError:
        return Notes()
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path} is not valid: {describe_invalid(error)}.") from error


def _read_files(folder: Path) -> list[Study]:
    return [
        read_record(path, kind)
        for kind, (word, _) in _KINDS.items()
        for path in sorted([*folder.glob(f"*.{word}.json"), *folder.glob(f"*/*.{word}.json")])
    ]


def _chapter(name: str, notes: DatasetNotes, found: list[Study], recipes: set[str]) -> Chapter:
    results = [each for each in found if isinstance(each, Record | ServedResult)]
    groups: dict[Conditions, list[Result]] = {}
    for result in sorted(results, key=_place):
        groups.setdefault(result.conditions, []).append(result)
    studied = figures_of(notes.benchmark).items()
    published = [Published(method=name, source=SOURCE, metrics=own) for name, own in studied]
    sections = [_section(group, published + notes.published) for group in groups.values()]
    sections += protocol_sections([result for result in results if isinstance(result, Record)])
    for kind, (_, section) in _KINDS.items():
        for split in get_args(SplitName):
            studies = [s for s in found if isinstance(s, kind) and s.conditions.split == split]
            if section:
                by_share = groupby(sorted(studies, key=_held_out), _held_out)
                sections += [section(list(alike)) for _, alike in by_share]
    paragraphs = [notes.note, "" if found else "Not yet measured."]
    commands = [notes.import_command, *commands_for(name, found, recipes)]
    return Chapter(notes.title, sections, [*filter(None, paragraphs)], [*filter(None, commands)])


def _place(result: Result) -> tuple[Any, ...]:
    conditions = result.conditions
    return (
        not conditions.usual_protocol,
        conditions.protocol,
        conditions.split,
        conditions.seen,
        str(conditions.ask),
    )


def _section(results: list[Result], published: list[Published]) -> Section:
    records = [result for result in results if isinstance(result, Record)]
    served = [result for result in results if isinstance(result, ServedResult)]
    if not records:
        return replace(section_of(served), tables=[served_table(served)])
    distinct = {(record.variant, record.model_version): record for record in records}
    ordered = sorted(distinct.values(), key=lambda record: record.metrics["ndcg@10"])
    section = section_of(ordered, _BASELINES)
    if published and as_in_the_papers(records[0].conditions):
        section.tables.insert(1, _published_table(published))
    if served:
        section.tables.append(served_table(served))
    return section


def _published_table(published: list[Published]) -> Table:
    names = [name for name in HEADINGS if any(name in entry.metrics for entry in published)]
    rows = [
        [entry.method, entry.source]
        + [share(entry.metrics[name]) if name in entry.metrics else "" for name in names]
        for entry in published
    ]
    headings = ["Method", "Source", *(HEADINGS[name] for name in names)]
    note = "As published for the same data and protocol, and not run again here."
    return Table("Published figures", headings, rows, note, text_columns=2)


def _held_out(study: object) -> float:
    """Cold-start audits compare only at one share of the items."""
    return study.share if isinstance(study, ColdStartAudit) else 0
