"""`lastword bench retraining`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lastword.cli.common import AsJson, Data, Home, JsonOutput, workspace_at
from lastword.core.terminal import console, print_json, print_table

if TYPE_CHECKING:
    from lastword.workflows.benchmarks.retraining import Accuracy

commands = typer.Typer()


@commands.command()
def retraining(
    variant: Annotated[str, typer.Argument(help="A built-in recipe's name, or a YAML file.")],
    data: Data,
    periods: Annotated[int, typer.Option(metavar="N", min=2, help="At the log's end.")] = 4,
    days: Annotated[float, typer.Option(min=0.01, max=366, help="Each period's length.")] = 7,
    output: JsonOutput = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Serve a log's last periods on a throwaway server, with and without retraining after each."""
    from lastword.data.erasure import without_erased
    from lastword.offline_eval.outputs import kept_in
    from lastword.pipeline.recipes import load_recipe
    from lastword.workflows.benchmarks.retraining import retraining_result

    dataset, recipe = without_erased(workspace_at(home), data), load_recipe(variant)
    result = kept_in(output, lambda: retraining_result(dataset, recipe, periods, days))
    if as_json:
        return print_json(result.model_dump(mode="json"))
    rows = [
        [
            str(number),
            *_accuracy(period),
            period.outcome,
            f"{sum(period.redis_bytes.values()) / 2**10:,.0f}",
            f"{sum(period.disk_bytes.values()) / 2**20:,.1f}",
        ]
        for number, period in enumerate(result.periods, start=1)
    ]
    rows.append([f"2 to {periods}", *_accuracy(result.after_the_first), "", "", ""])
    headings = ["Period", "Visits", "Retrained", "Never", "Gain, 95%"]
    title = f"{recipe.name} on {data}: NDCG@10, and the sizes after each retraining"
    print_table(console(), title, [*headings, "Outcome", "Redis KiB", "Disk MiB"], rows)


def _accuracy(scores: "Accuracy") -> list[str]:
    if scores.gain_interval is None:
        return [f"{scores.visits:,}", "", "", ""]
    gain = "{:+.4f} to {:+.4f}".format(*scores.gain_interval)
    return [f"{scores.visits:,}", f"{scores.retrained:.4f}", f"{scores.never_retrained:.4f}", gain]
