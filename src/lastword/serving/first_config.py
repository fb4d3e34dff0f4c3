"""Decides which config a server starts with: the stored one, or one from `--variant` flags."""

import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from lastword.artifacts.models import Model, ModelStore
from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.retention import note_configs
from lastword.core.errors import ArtifactError, LastwordError
from lastword.core.workspace import Workspace
from lastword.data.logged_rules import store_rules
from lastword.experiments.config import ConfigVersion, LiveConfig, next_version
from lastword.experiments.releases import incumbent_of, model_to_serve
from lastword.serving.settings import ServerSpec
from lastword.serving.state.configs import ConfigStore
from lastword.serving.state.connection import now_ms

log = logging.getLogger(__name__)

NOTED_CONFIGS = 20


def note_history(workspace: Workspace, dataset: str, history: Sequence[ConfigVersion]) -> None:
    """Tells `prune` which models the recent configs name."""
    named = [
        [(model_ref.variant, model_ref.model_version) for model_ref in entry.config.model_refs]
        for entry in history[-NOTED_CONFIGS:]
    ]
    with suppress(OSError):  # a full disk must not stop a rollback
        note_configs(workspace, dataset, named)


def keep_rules(spec: ServerSpec, history: Sequence[ConfigVersion]) -> None:
    """Stores them beside the traffic log, for gateways that can't."""
    for entry in history:
        store_rules(spec.workspace, spec.name, entry.config.rules)


def models_of(store: ModelStore, config: LiveConfig) -> list[Model]:
    return [
        store.get(model_ref.variant, model_ref.model_version) for model_ref in config.model_refs
    ]


def choose_config(
    configs: ConfigStore,
    store: ModelStore,
    flagged: LiveConfig | None,
    default: Callable[[], LiveConfig],
    prepare: Callable[[Sequence[Model]], object],
) -> LiveConfig:
    """New flags set the arms. The same flags again undo no change that was made since."""
    history = configs.history()
    flags = json.dumps([arm.model_dump() for arm in flagged.arms]) if flagged else ""
    last_flags, flagged_version = configs.flags()
    if history and (not flagged or (flags == last_flags and len(history) > flagged_version)):
        stored = history[-1].config
        try:
            models = _verified(store, stored)
        except LastwordError as error:
            if not flagged:
                raise LastwordError(
                    f"The stored config can't be served: {error} Or choose others with --variant."
                ) from error
            log.warning("The stored config can't be served, so --variant replaces it: %s", error)
        else:
            kept = ", as it changed after these --variant flags were applied" if flagged else ""
            log.info("Resuming config version %s%s.", len(history), kept)
            note_history(store.workspace, store.dataset, history)
            prepare(models)
            return stored
    before = history[-1].config if history else None
    config = _released(store, flagged or default(), before, prepare)
    if before:  # the flags name arms, and say nothing of the rest
        config = before.model_copy(
            update={"arms": config.arms, "shadows": [], "interleaving": None}
        )
        _warn_of_dropped_arms(before, config)
    if not history or history[-1].config != config:
        entry = next_version(history, config, now_ms(), reason="Set by `lastword serve`.")
        if not configs.add(entry):
            raise LastwordError("Another server is changing this dataset's config in this Redis.")
    configs.set_flags(flags, configs.version())
    note_history(store.workspace, store.dataset, configs.history(NOTED_CONFIGS))
    return config


def _released(
    store: ModelStore,
    wanted: LiveConfig,
    before: LiveConfig | None,
    prepare: Callable[[Sequence[Model]], object],
) -> LiveConfig:
    """Pinned and prepared. A newest version is first replayed beside the one it would replace."""
    newest = wanted.pinned(lambda variant: store.get(variant).model_version)
    models = _verified(store, newest)
    prepare(models)

    def choose(variant: str) -> str:
        live = before.version_of(variant) if before else None
        if incumbent := incumbent_of(store, variant, live):
            try:
                _verify_model(store, incumbent, set())
                prepare([store.get(variant), incumbent])
            except LastwordError as error:
                log.warning("%s@%s can't be compared: %s", variant, incumbent.model_version, error)
                return store.get(variant).model_version
        return model_to_serve(store, variant, live=live).model_version

    config = wanted.pinned(choose)
    if config != newest:
        prepare(_verified(store, config))
    return config


def _warn_of_dropped_arms(before: LiveConfig, config: LiveConfig) -> None:
    compared = [label for label, weight in before.weights.items() if weight]
    dropped = [label for label in compared if not config.weights.get(label)]
    if dropped and len(compared) > 1:
        log.warning(
            "--variant takes %s out of the experiment %r. `lastword config rollback` undoes that.",
            *(", ".join(dropped), before.experiment),
        )


def _verified(store: ModelStore, config: LiveConfig) -> list[Model]:
    """Finds a damaged file before Ray starts, and before a config that needs it is stored."""
    models = models_of(store, config)
    checked: set[str] = set()
    for model in models:
        _verify_model(store, model, checked)
    return models


def _verify_model(store: ModelStore, model: Model, checked: set[str]) -> None:
    try:
        for part_id in model.parts:
            _verify_part(store.workspace, part_id, checked)
    except ArtifactError as error:
        raise ArtifactError(f"{model.variant} can't be loaded: {error}") from error


def _verify_part(workspace: Workspace, part_id: str, checked: set[str]) -> None:
    if part_id not in checked:
        checked.add(part_id)
        for needed in StoredPart.open(workspace, part_id).manifest.needs.values():
            _verify_part(workspace, needed, checked)
