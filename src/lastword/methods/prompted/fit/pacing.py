"""Paces a fit that asks an LLM again and again, with no training loop to watch the clock."""

from collections.abc import Iterator

from lastword.training.job import Job
from lastword.training.progress import progress_bar


def paced(job: Job, numbers: range) -> Iterator[int]:
    """Shows the progress, and ends early when the job's time is nearly up, but not before one."""
    with progress_bar(job.name) as show:
        for done, number in enumerate(numbers):
            if done and job.clock.is_past(0.9):
                return
            yield number
            show((done + 1) / len(numbers))
