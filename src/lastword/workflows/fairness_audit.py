"""The work of `lastword audit fairness`."""

import logging
from collections.abc import Iterator, Sequence

from lastword.artifacts.models import ModelStore
from lastword.core.workspace import Workspace
from lastword.data.erasure import without_erased
from lastword.offline_eval.replay import Replayer
from lastword.offline_eval.studies.fairness import FairnessAudit, audit_fairness
from lastword.offline_eval.studies.groups import grouped
from lastword.pipeline.recipes import load_recipe
from lastword.training.train import train
from lastword.workflows.progress import users_bar
from lastword.workflows.replay import replayed_models

log = logging.getLogger(__name__)

_DEFAULT = "llmrank"
_USERS_FOR_A_PROMPT, _USERS = 100, 5000


def fairness_audits(
    workspace: Workspace,
    data: str,
    variants: Sequence[str],
    attributes: Sequence[str],
    examples: Sequence[int],
    sample: int | None,
) -> Iterator[FairnessAudit]:
    dataset, store = without_erased(workspace, data), ModelStore(workspace, data)
    replayer = Replayer(workspace, dataset)
    grouped(dataset, replayer.cases, attributes, sample or _USERS)  # refuses before any training
    if not variants and not dataset.catalog.has_titles:
        variants = [store.default_variant()]
    if not variants and _DEFAULT not in store.variants():
        train(workspace, dataset, [load_recipe(_DEFAULT)])
    for model in replayed_models(store, variants or [_DEFAULT]):
        shots = examples if model.backend else []
        count = sample or (_USERS_FOR_A_PROMPT if shots else _USERS)
        users, groupings = grouped(dataset, replayer.cases, attributes, count)
        log.info("Auditing %s on %s users.", model.variant, f"{len(users):,}")
        with users_bar(model.variant, len(users)) as advance:
            audit = audit_fairness(replayer, model, users, groupings, attributes, shots, advance)
        yield audit
