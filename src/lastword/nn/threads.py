"""Where the arithmetic runs."""

import ctypes
import platform
from functools import cache

import faiss
import numpy as np
import torch


def use_threads(count: int) -> None:
    """Pins torch and FAISS. On busy cores one thread is many times quicker than two."""
    torch.set_num_threads(count)
    faiss.omp_set_num_threads(count)


@cache
def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def on_device(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(best_device())


def suit_small_batches() -> None:
    """For a process that answers a few queries at a time."""
    reuse_freed_memory()
    # oneDNN builds a kernel for each new shape, which costs more than it saves at these sizes.
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]


def reuse_freed_memory(even_huge: bool = False) -> None:
    """Stops glibc from handing large blocks back at once, as mapping them anew is slow."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, most_mappings = -1, -3, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 * 2**20)
        mallopt(trim_threshold, 2**30 if even_huge else 256 * 2**20)
        mallopt(most_mappings, 0 if even_huge else 2**16)
