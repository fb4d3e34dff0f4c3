"""The work of `lastword replay --scenario` and `--config`. It stores no record."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from lastword.artifacts.models import Model, ModelStore
from lastword.core.errors import InputError
from lastword.core.terminal import console, print_json, print_table
from lastword.core.workspace import Workspace
from lastword.data.dataset import Dataset, open_dataset
from lastword.data.rules import Rule, check_rules
from lastword.data.scenarios import ANCHORED, Scenario
from lastword.data.splits import Protocol, SplitName
from lastword.data.timeline import Ask
from lastword.data.values import Seen
from lastword.offline_eval.comparisons import labels
from lastword.offline_eval.pages.cases import TASKS, Case, held_out_cases, walked_cases
from lastword.offline_eval.pages.rivals import Lister, plain_rivals
from lastword.offline_eval.pages.scoring import NDCG, PageScore, Scoreboard, model_lister
from lastword.offline_eval.replay import Replayer, use_replay_threads
from lastword.offline_eval.walk.rivals import rivals_of
from lastword.offline_eval.walk.walker import Walker
from lastword.pipeline.loader import ModelLoader
from lastword.workflows.config_file import read_config
from lastword.workflows.progress import users_bar
from lastword.workflows.replay import variant_and_version

log = logging.getLogger(__name__)

_WITH_RULES = " with rules"


class PageReplay(BaseModel):
    dataset: str
    scenario: Scenario
    protocol: Protocol
    split: SplitName
    seen: Seen | None
    """None where no user is asked for."""
    cases: int
    results: list[PageScore]


@dataclass(frozen=True)
class PageReplayJob:
    workspace: Workspace
    dataset: str
    variants: Sequence[str]
    scenario: Scenario
    config: Path | None
    protocol: Protocol
    split: SplitName = "test"
    seen: Seen | Literal["auto"] = "auto"
    sample: int | None = None
    ask: Ask | None = None

    def run(self) -> PageReplay:
        self._check()
        dataset = open_dataset(self.workspace, self.dataset)
        store = ModelStore.under(self.workspace, dataset, self.protocol)
        rules, arms = self._configured(dataset)
        wanted = list(map(variant_and_version, self.variants)) or arms
        models = [
            store.get(*key) for key in dict.fromkeys(wanted or [(store.default_variant(), None)])
        ]
        loader = ModelLoader(self.workspace, dataset.catalog)
        use_replay_threads()

        def lister(model: Model, rules: Sequence[Rule] = ()) -> Lister:
            return model_lister(dataset, model, loader.pipeline(model), rules)

        twins = [store.for_replay(model, self.split) for model in models]
        named = dict(zip(labels(models), twins, strict=True))
        listers = {name: lister(model) for name, model in named.items()}
        if self.config:
            listers |= {name + _WITH_RULES: lister(model, rules) for name, model in named.items()}
        cases: Iterator[Case]
        if self.protocol == "temporal":
            walker = Walker(self.workspace, dataset, self.split, self.seen, self.sample, self.ask)
            cases, seen = walked_cases(walker, self.scenario, self.sample), walker.conditions.seen
            rivals = plain_rivals(walker, self.scenario) or {
                model.variant: lister(model) for model in rivals_of(walker, store, [])
            }
        else:
            seen = "drop" if self.seen == "auto" else self.seen
            replayer = Replayer(self.workspace, dataset, self.split, seen, self.sample)
            cases, rivals = held_out_cases(replayer), {}
        log.info("Replaying %s on %s.", self.scenario, self.dataset)
        with users_bar(self.scenario, None) as advance:
            board = Scoreboard(cases, rivals | listers, advance)
        if not len(board):
            raise InputError(
                f"The {self.split} period of {self.dataset!r} has nothing to score {self.scenario} "
                f"on: {TASKS[self.scenario]}. Import a longer log, with its orders and purchases."
            )
        best = max(rivals, key=board.ndcg, default=None)
        results = [
            board.score(name, is_rival=True)
            for name in sorted(rivals, key=board.ndcg)
            if name not in named
        ]
        for name in named:
            results.append(board.score(name, over=None if name == best else best))
            if self.config:
                results.append(board.score(name + _WITH_RULES, over=name))
        return PageReplay(
            dataset=self.dataset,
            scenario=self.scenario,
            protocol=self.protocol,
            split=self.split,
            seen=None
            if self.scenario in ANCHORED
            else "keep"
            if self.scenario == "buy-again"
            else seen,
            cases=len(board),
            results=results,
        )

    def _check(self) -> None:
        if self.scenario == "search":
            raise InputError(
                "A log has no queries. Score search with --task search --judgments FILE."
            )
        if self.protocol == "19-negatives":
            raise InputError(
                "--scenario and --config rank the whole catalog. Leave out --protocol."
            )
        if self.protocol != "temporal" and self.scenario != "for-you":
            raise InputError(
                f"--scenario {self.scenario} is scored on the timeline. Import a log with times, "
                "or train and replay with --protocol temporal."
            )
        if self.scenario == "buy-again" and self.seen == "drop":
            raise InputError("buy-again lists only earlier items. Leave out --seen drop.")

    def _configured(self, dataset: Dataset) -> tuple[list[Rule], list[tuple[str, str | None]]]:
        """The arms, after the rules without their dates: a coming campaign is in no log."""
        if self.config is None:
            return [], []
        config = read_config(self.config)
        check_rules(dataset.catalog, config.rules)
        undated = [
            type(r).model_validate(r.model_dump(exclude={"start", "until"})) for r in config.rules
        ]
        if undated != config.rules:
            log.info("Rules that have dates are replayed as if they were in force throughout.")
        if not any(rule.applies(self.scenario, 0) for rule in undated):
            raise InputError(
                f"{self.config} has no rule for {self.scenario}. Add one, or name the --scenario "
                "that its rules are for."
            )
        return undated, [(arm.variant, arm.model_version) for arm in config.arms]


def print_page_replay(replay: PageReplay, as_json: bool) -> None:
    if as_json:
        print_json(replay.model_dump())
        return
    headings = ["Variant", "NDCG@10", "95% interval", "Hit@10", "Items"]
    rows = [
        [
            row.variant,
            f"{row.metrics[NDCG]:.4f}",
            "{:.4f} to {:.4f}".format(*row.intervals[NDCG]),
            f"{row.metrics['hit@10']:.4f}",
            f"{row.metrics['length']:.1f}",
        ]
        for row in replay.results
    ]
    conditions = [
        replay.protocol,
        f"{replay.split} period" if replay.protocol == "temporal" else replay.split,
    ]
    conditions += [f"seen {replay.seen}"] if replay.seen else []
    title = (
        f"{replay.scenario} on {replay.dataset}: {', '.join(conditions)}, {replay.cases:,} cases"
    )
    out = console()
    print_table(out, title, headings, rows)
    out.print(f"\nTargets: {TASKS[replay.scenario]}.")
    for row in replay.results:
        if gain := row.gain:
            change = "{:+.1%} NDCG@10 ({:+.1%} to {:+.1%})".format(gain.share, *gain.interval)
            if row.variant.endswith(_WITH_RULES):
                out.print(
                    f"The rules change {gain.lists_changed:.0%} of {gain.over}'s lists: {change}."
                )
            else:
                out.print(f"{row.variant} against the best rival, {gain.over}: {change}.")
