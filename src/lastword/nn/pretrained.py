"""Opens pretrained models: from this machine, from safetensors, and with none of their code."""

from functools import cache
from pathlib import Path
from typing import Any

import torch

_LOCAL = {"local_files_only": True, "trust_remote_code": False}


@cache
def quiet_transformers() -> Any:
    """The library, imported only when it is needed, as that takes seconds."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_config(source: str | Path) -> Any:
    return quiet_transformers().AutoConfig.from_pretrained(source, **_LOCAL)


def with_first_layers(config: Any, layers: int) -> Any:
    config.num_hidden_layers = min(layers, config.num_hidden_layers)
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]
    return config


def load_tokenizer(source: str | Path) -> Any:
    return quiet_transformers().AutoTokenizer.from_pretrained(source, **_LOCAL)


def load_causal(source: str | Path, **options: Any) -> Any:
    """A language model with its output head."""
    kind = quiet_transformers().AutoModelForCausalLM
    return kind.from_pretrained(source, use_safetensors=True, **options, **_LOCAL).eval()


def load_pretrained(source: str | Path, config: Any = None) -> tuple[Any, Any]:
    """The tokenizer, and the model without its output head."""
    model = quiet_transformers().AutoModel.from_pretrained(
        source, config=config, use_safetensors=True, dtype=torch.float32, **_LOCAL
    )
    return load_tokenizer(source), model.eval()


def untrained(config: Any) -> Any:
    return quiet_transformers().AutoModel.from_config(
        config, dtype=torch.float32, trust_remote_code=False
    )
