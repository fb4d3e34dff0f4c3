"""RDRec's first step: a teacher LLM says what a review shows of its user and of its item."""

import json
import re
from pathlib import Path

from lastword.artifacts.part_files import PartContent
from lastword.llm.interface import Prompt
from lastword.llm.quoting import as_data
from lastword.methods.generative.fit.reviews import sampled_reviews
from lastword.methods.generative.p5 import RATIONALES_FILE, TeacherSettings
from lastword.methods.prompted.fit.pacing import paced
from lastword.training.job import Job

_INSTRUCTION = (
    "Read a shopper's review. Answer in two short sentences. The first starts with "
    '"The user prefers", and the second with "The item is".'
)
_EXAMPLES = (
    "Review: This lamp is bright and folds flat.\n"
    "Answer: The user prefers bright, compact lamps. The item is a bright, foldable lamp.\n"
    "Review: The zip broke within a week.\n"
    "Answer: The user prefers things that last. The item is flimsy, with a weak zip.\n"
)
_OPENING = "The user prefers"
_TWO_SENTENCES = re.compile(r"(The user prefers .+?\.) ?(The item .+?\.(?!\d))")
_REVIEW_TOKENS, _ANSWER_TOKENS, _AT_ONCE = 40, 32, 48


def parsed(answer: str) -> tuple[str, str] | None:
    """A chat endpoint writes the opening itself, and other back ends go on from it."""
    text = as_data(answer)
    found = _TWO_SENTENCES.search(text if _OPENING in text[:40] else f"{_OPENING} {text}")
    return (found[1], found[2]) if found else None


def fit_rationales(job: Job, settings: TeacherSettings) -> PartContent:
    teacher = job.needs["backends"].connect(
        settings.teacher_backend,
        settings.teacher,
        [],
        job.needs.get("base"),
        precision=settings.teacher_precision,
    )
    reviews, rationales, failures = sampled_reviews(job, settings.rationales), [], 0
    for start in paced(job, range(0, len(reviews), _AT_ONCE)):
        batch = reviews[start : start + _AT_ONCE]
        said = [teacher.meter.cut(review.first_sentence, _REVIEW_TOKENS) for review in batch]
        prompts = [Prompt(_INSTRUCTION, [[_EXAMPLES], [f"Review: {s}"]], _OPENING) for s in said]
        answers = teacher.generate(prompts, _ANSWER_TOKENS, one_line=True)
        for review, answer in zip(batch, answers, strict=True):
            sentences = parsed(answer.texts[0]) if answer.texts else None
            failures += sentences is None
            rationales.append([review.event, *(sentences or [review.first_sentence] * 2)])

    def write(folder: Path) -> None:
        document = {"format": 1, "rationales": rationales}
        (folder / RATIONALES_FILE).write_text(json.dumps(document), "utf-8")

    diagnostics = {"reviews": len(rationales), "unparsed": failures}
    return PartContent(diagnostics=diagnostics, write_more=write)
