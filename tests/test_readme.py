"""The README's headline figures are those of the committed records."""

import json
from pathlib import Path
from statistics import mean

import pytest

CHECKOUT = Path(__file__).parents[1]
README = (CHECKOUT / "README.md").read_text("utf-8")


def figures(dataset, variant, seen="drop"):
    folder = CHECKOUT / "results" / dataset
    paths = [folder / f"{name}.test.{seen}.record.json" for name in (variant, f"{variant}-seed-1")]
    seeds = [json.loads(path.read_bytes())["metrics"] for path in paths if path.exists()]
    if not seeds:
        return "needs titles"
    means = (mean(seed[metric] for seed in seeds) for metric in ("hit@10", "ndcg@10"))
    return " / ".join(f"{value:.4f}"[1:] for value in means)


@pytest.mark.parametrize("variant", ["sasrec", "fusion", "semantic-lm", "soft-llm"])
def test_the_table(variant):
    (row,) = [line for line in README.splitlines() if line.startswith(f"| `{variant}`")]
    cells = [cell.strip() for cell in row.split("|")[2:-1]]
    assert cells == [figures(dataset, variant) for dataset in ("sci", "electronics", "beauty")]


def test_the_figure_beside_the_papers():
    assert f"`semantic-lm` gives {figures('sci', 'semantic-lm', 'keep')}" in README
