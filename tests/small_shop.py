"""A generated shop, and the built-in recipes shrunk to train on it in seconds.

`python -m tests.small_shop FOLDER` builds it for LASTWORD_TEST_SHOP.
"""

import sys

from lastword.core.workspace import Workspace
from lastword.data.dataset import save_dataset
from lastword.pipeline.recipes import built_in_names, load_recipe
from lastword.training.train import train
from tests.untimed_shop import generate_shop

PROMPTED = ("llmrank", "reflect", "llamarec", "llara", "tallrec", "genrec", "bigrec", "rpp")
TIMED = ("trending", "own-most")
FROM_SCRATCH = ("tiger", "letter", "liger")
TUNED_T5 = ("p5", "p5-cid", "pod", "rdrec")
SMALL_WRITER = {"width": 32, "layers": 1, "heads": 2, "head_width": 16, "inner": 64}
SMALL_TOKENIZER = {"tokenizer_hidden": [32], "latent": 16, "tokenizer_steps": 60}
SMALL_NETWORK = {"width": 32, "dropout": 0.2, "learning_rate": 0.01, "batch_size": 128}


def small_recipe(variant, steps=120, encoder=None, **fields):
    recipe = load_recipe(variant)
    for part in recipe.parts:
        if part.method in ("sasrec", "gru4rec", "bert4rec", "semantic-lm"):
            part.model_extra.update(SMALL_NETWORK, min_steps=steps, max_steps=steps)
        if part.method == "fusion":
            part.model_extra.update(steps=steps)
        if part.method == "soft-llm":
            part.model_extra.update(layers=1, batch_size=32, min_steps=steps, max_steps=steps)
        if part.method in FROM_SCRATCH:
            part.model_extra.update(SMALL_WRITER | SMALL_TOKENIZER, batch_size=64)
        if part.method in TUNED_T5:
            part.model_extra.update(batch_size=24, history=5)
        if part.method in (*FROM_SCRATCH, *TUNED_T5):
            part.model_extra.update(min_steps=steps, max_steps=steps)
        if part.method in ("text", "beeformer") and encoder:
            part.model_extra.update(encoder=encoder)
    return recipe.model_copy(update=fields)


def build(workspace):
    """All but the pretrained LLMs, which need a download that most tests can do without."""
    dataset = save_dataset(workspace, "shop", *generate_shop(users=1000, items=400, seed=0))
    names = [
        name for name in built_in_names() if name not in ("soft-llm", *TIMED, *PROMPTED, *TUNED_T5)
    ]
    train(workspace, dataset, [small_recipe(name) for name in names])


if __name__ == "__main__":
    build(Workspace.locate(sys.argv[1]))
