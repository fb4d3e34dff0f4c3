"""Moves weights between torch modules and stored arrays."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
import torch

from lastword.nn.threads import best_device

Network = TypeVar("Network", bound=torch.nn.Module)


def exported(network: torch.nn.Module, prefix: str) -> dict[str, np.ndarray]:
    weights = network.state_dict().items()
    return {f"{prefix}.{name}": tensor.detach().cpu().numpy().copy() for name, tensor in weights}


def loaded(network: Network, weights: Mapping[str, np.ndarray], device: str = "") -> Network:
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return network.to(device or best_device()).eval().requires_grad_(False)
