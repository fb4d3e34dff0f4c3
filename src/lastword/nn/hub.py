"""Finds a pretrained model: in a folder, in the Hugging Face cache, or else on the hub."""

import logging
import os
import sys
from pathlib import Path
from typing import Any

from lastword.core.errors import InputError
from lastword.nn.pretrained import load_config

logger = logging.getLogger(__name__)

MODEL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]


class ModelUnavailable(InputError):
    def __init__(self, name: str, cause: object) -> None:
        self.cause = str(cause).partition("\n")[0]
        super().__init__(
            f"The model {name!r} can't be loaded ({self.cause}). Name a hub model or a folder "
            "with config.json, a tokenizer and safetensors weights."
        )


def model_folder(name: str) -> Path:
    """The hub is asked only for a model that is not whole on this machine."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _cached(name) or _downloaded(name)
    if not _is_whole(folder):
        raise ModelUnavailable(name, "some of its files are missing")
    return folder


def model_config(name: str) -> Any:
    try:
        return load_config(model_folder(name))
    except (OSError, ValueError) as error:
        raise ModelUnavailable(name, error) from error


def causal_config(name: str) -> Any:
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

    config = model_config(name)
    kind = type(config)
    if kind not in MODEL_FOR_CAUSAL_LM_MAPPING or kind in MODEL_FOR_MASKED_LM_MAPPING:
        raise ModelUnavailable(name, "it is not a decoder-only language model")
    return config


def _is_whole(folder: Path) -> bool:
    wanted = ["config.json", "tokenizer*", "model*.safetensors"]
    shards = [path.stem.rpartition("-of-")[2] for path in folder.glob("model-*-of-*.safetensors")]
    has_all_shards = not shards or shards[0] == f"{len(shards):05}"
    return has_all_shards and all(any(folder.glob(pattern)) for pattern in wanted)


def _cached(name: str) -> Path | None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError as error:
        raise ModelUnavailable(name, "it is neither a folder nor a hub model's name") from error
    if isinstance(config, str) and _is_whole(folder := Path(config).parent):
        return folder
    return None


def _downloaded(name: str) -> Path:
    from huggingface_hub import constants, hf_hub_download, list_repo_files
    from huggingface_hub.utils import filter_repo_objects
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if constants.HF_HUB_OFFLINE:
        raise ModelUnavailable(name, "it is not in the cache, and HF_HUB_OFFLINE is set")
    logger.info("Downloading %s. HF_HUB_OFFLINE=1 forbids that.", name)
    if not sys.stderr.isatty():  # in a log, a bar is one long line
        disable_progress_bars()
    try:
        # Not `snapshot_download`: a mirror may name a newer commit than the one that it holds.
        files = list_repo_files(name)
        for file in filter_repo_objects(files, allow_patterns=MODEL_FILES, ignore_patterns="*/*"):
            hf_hub_download(name, file)
        return Path(hf_hub_download(name, "config.json")).parent
    except Exception as error:  # the hub's client raises many kinds, and all mean the same here
        raise ModelUnavailable(name, error) from error
