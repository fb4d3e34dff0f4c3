"""Fetches the sentence encoder, and encodes and whitens the catalog's texts."""

import logging
from functools import lru_cache
from pathlib import Path

import numpy as np

from lastword.artifacts.part_files import PartContent
from lastword.core.arrays import Floats
from lastword.core.errors import InputError
from lastword.data.catalog import Catalog
from lastword.methods.text.encoder import EncoderSettings, TextEncoder
from lastword.methods.text.retriever import TextSettings, text_hashes, whitened
from lastword.nn.hub import ModelUnavailable, model_folder
from lastword.search.encoder import WORD_HASHING, SentenceEncoder
from lastword.training.job import Job
from lastword.training.progress import progress_bar

logger = logging.getLogger(__name__)


def fit_encoder(job: Job, settings: EncoderSettings) -> PartContent:
    """Only the default model may be missing. One that the user chose must be there."""
    if settings.model == WORD_HASHING:
        return PartContent(diagnostics={"encoder": WORD_HASHING})
    try:
        encoder = SentenceEncoder(model_folder(settings.model))
    except Exception as error:  # a damaged file raises many kinds
        cause = error.cause if isinstance(error, ModelUnavailable) else str(error).split("\n")[0]
        if settings.model != TextSettings().encoder:
            raise InputError(
                f"The encoder {settings.model!r} can't be loaded ({cause}). Name a model or "
                f"folder with safetensors weights, or `{WORD_HASHING}`."
            ) from error
        logger.warning(
            "The pretrained encoder %s can't be had (%s). Going on with word hashing, which "
            "matches words but not meanings. Train again when it can be had.",
            settings.model,
            cause,
        )
        return PartContent(diagnostics={"encoder": WORD_HASHING}, reusable=False)
    return PartContent(diagnostics={"encoder": Path(settings.model).name}, write_more=encoder.save)


def encoded_catalog(encoder: TextEncoder, catalog: Catalog) -> Floats:
    known = _encoded_by(encoder.folder)
    if new := [text for text in dict.fromkeys(catalog.texts) if text not in known]:
        with progress_bar("text") as show:
            known.update(zip(new, encoder.encode(new, lambda n: show(n / len(new))), strict=True))
    return np.stack([known[text] for text in catalog.texts])


@lru_cache(1)
def _encoded_by(encoder: Path) -> dict[str, Floats]:
    """Kept, as the search part and each refit need the same texts' vectors."""
    return {}


def fit_text(job: Job, settings: TextSettings) -> PartContent:
    texts, raw = job.catalog.texts, encoded_catalog(job.needs["encoder"], job.catalog)
    centre, projection = whitening(job, raw, settings.width)
    tensors: dict[str, np.ndarray] = {
        "centre": centre,
        "projection": projection,
        "vectors": whitened(raw, centre, projection),
        "hashes": text_hashes(texts),
    }
    return PartContent(tensors, job.catalog.ids)


def whitening(job: Job, raw: Floats, width: int) -> tuple[Floats, Floats]:
    """The centre, and a projection on the widest directions. The widest of all is last."""
    # Under `temporal`, an item that comes later must not shape the earlier ones' vectors.
    known = raw.any(axis=1) & (job.item_counts > 0 if job.course else True)
    with_text = raw[known] if known.any() else raw
    # Shrunk toward zero, so that a catalog of one repeated text keeps a direction.
    centre = with_text.sum(axis=0) / np.float32(len(with_text) + 1)
    centred = with_text - centre
    variances, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    variances, directions = variances[-width:], directions[:, -width:]
    # The floor keeps directions in which a small catalog hardly varies from being blown up.
    spreads = np.sqrt(np.maximum(variances, 0) + 0.1 * variances.mean() + 1e-12)
    return centre, (directions / spreads).astype(np.float32)
