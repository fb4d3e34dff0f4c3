"""Readies the LLM back ends of the models that a server starts with."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from unittest.mock import patch

from lastword.artifacts.models import Model, ModelStore
from lastword.artifacts.part_files import StoredPart
from lastword.core.errors import InputError
from lastword.data.catalog import Catalog
from lastword.llm.backends import Servers
from lastword.pipeline.loader import ModelLoader
from lastword.pipeline.registry import part_type
from lastword.serving.host.private_vllm import private_vllm

log = logging.getLogger(__name__)


def start_vllm(stack: ExitStack, store: ModelStore, arms: Sequence[Model]) -> None:
    """For the first arm that can use it, or else for a variant that a later config may name."""
    if Servers.from_environment().vllm:
        return
    trained = (store.get(variant) for variant in store.variants())
    model = next((m for group in (arms, trained) for m in group if _may_use_vllm(m)), None)
    if model is None or model.decider is None:
        log.info("No trained variant can use vLLM, so none is started.")
        return
    from lastword.llm.stored import MODEL_FOLDER  # loads torch

    workspace = store.workspace
    base = StoredPart.open(
        workspace, StoredPart.open(workspace, model.decider).manifest.needs["base"]
    )
    output = workspace.server(store.dataset) / "vllm.log"
    name = base.manifest.settings["model"]
    url, key = stack.enter_context(private_vllm(base.folder / MODEL_FOLDER, name, output))
    stack.enter_context(patch.dict(os.environ, {"LASTWORD_LLM_URL": url, "LASTWORD_LLM_KEY": key}))


def check_backends(store: ModelStore, catalog: Catalog, arms: Sequence[Model]) -> None:
    """Refuses a server that lacks what an arm needs, before Ray starts.

    It only connects. Loading a decider could put weights on the GPU, beside the replica's.
    """
    loader = ModelLoader(store.workspace, catalog)
    for model in arms:
        backend = model.backend and loader.backends.servers.backend(model.backend)
        if not model.decider or backend not in ("vllm", "chat"):
            continue
        from lastword.methods.prompted.base import RunSettings, connect  # loads torch

        stored = StoredPart.open(store.workspace, model.decider)
        settings = stored.settings(part_type(stored.manifest.method).settings_type)
        needs = stored.manifest.needs
        weights = {role: loader.part(needs[role]) for role in ("base", "adapter") if role in needs}
        try:
            if isinstance(settings, RunSettings):
                connect(settings, weights | {"backends": loader.backends})
        except InputError as error:
            raise InputError(f"{model.variant} can't be loaded: {error}") from error


def _may_use_vllm(model: Model) -> bool:
    return model.backend in ("auto", "vllm")
