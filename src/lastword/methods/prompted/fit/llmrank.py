"""What LLMRank can learn without weights: STELLA's matrix, and Reflect's instruction."""

from pathlib import Path
from typing import Any

import numpy as np

from lastword.artifacts.part_files import PartContent
from lastword.core.errors import InputError
from lastword.methods.prompted.base import connect
from lastword.methods.prompted.fit.pacing import paced
from lastword.methods.prompted.fit.reflection import Reflection
from lastword.methods.prompted.fit.steps import Steps
from lastword.methods.prompted.label_lists import Lister
from lastword.methods.prompted.llmrank import (
    INSTRUCTION_FILE,
    LlmRankSettings,
    ReflectSettings,
)
from lastword.methods.prompted.stella import transition_matrix
from lastword.methods.prompted.wording import Wording
from lastword.training.job import Job


def fit_llmrank(job: Job, settings: LlmRankSettings) -> PartContent:
    return _content(job, settings, settings.instruction, {})


def fit_reflect(job: Job, settings: ReflectSettings) -> PartContent:
    diagnostics = job.twin.manifest.diagnostics if job.twin else Reflection(job, settings).run()
    return _content(job, settings, diagnostics["instruction"], diagnostics)


def _content(
    job: Job, settings: LlmRankSettings, instruction: str, diagnostics: dict[str, Any]
) -> PartContent:
    tensors = job.twin.tensors if job.twin else {}
    if settings.remedy == "stella" and not job.twin:
        tensors = {"transitions": _probed(job, settings, instruction)}

    def write(folder: Path) -> None:
        (folder / INSTRUCTION_FILE).write_text(instruction, "utf-8")

    return PartContent(tensors, (), diagnostics, write)


def _probed(job: Job, settings: LlmRankSettings, instruction: str) -> np.ndarray:
    lm, steps, slots = connect(settings, job.needs), Steps(job), settings.shortlist
    lister = Lister(lm, Wording(job.catalog, lm.meter, settings), settings)
    random, probes = np.random.default_rng(job.seed), []
    for _ in paced(job, range(settings.probes)):
        step = steps.draw(random)
        others = steps.negatives(step, slots - 1, random)
        if len(others) < slots - 1:
            raise InputError(f"STELLA needs over {slots} items. Lower the recipe's `shortlist`.")
        lists = [np.insert(random.permutation(others), s, step.target) for s in range(slots)]
        listings = lister.ask(instruction, [(step.history, rows) for rows in lists], named=1)
        probes += [(slot, said.valid[0]) for slot, said in enumerate(listings) if said.valid]
    return transition_matrix(probes, slots)
