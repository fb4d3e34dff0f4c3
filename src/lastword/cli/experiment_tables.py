"""Experiment reports, simulations and studies, for a terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rich.console import Console

from lastword.core.terminal import print_table
from lastword.experiments.simulation.results import (
    Alarms,
    PlantedLift,
    Races,
    RevenueStudies,
    Studies,
)

if TYPE_CHECKING:
    from lastword.workflows.simulate import Outcome

Fields = Mapping[str, Any]

_MEASURES = {
    "click": ("Click rate", "click_rate", ".2%"),
    "conversion": ("Conversion rate", "conversion_rate", ".2%"),
    "revenue": ("Revenue a user", "revenue_per_user", ",.2f"),
}
_ALARMS = ["Design", "Runs", "False alarms"]
_PLANTED = ["Lift", "Right / wrong / none", "Median users", "Interval held the lift"]


def print_report(console: Console, report: Fields) -> None:
    state = "running" if report["running"] else "ended"
    facts = f"{state}; goal: {report['goal']}; control: {report['control']}"
    console.print(f"{report['experiment']} ({facts})", style="bold")
    console.print(report["verdict"])
    for title, model_refs, figures in [
        ("Arms", report["arms"], _arm_figures),
        ("Shadows", report["shadows"], _shadow_figures),
    ]:
        if model_refs:
            columns = [figures(model_ref) | _common_figures(model_ref) for model_ref in model_refs]
            rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
            print_table(
                console, title, ["", *(model_ref["name"] for model_ref in model_refs)], rows
            )
    if len(report["scenarios"]) > 1:
        _print_scenarios(console, report["scenarios"])
    console.print()
    if cap := report["revenue_cap"]:
        console.print(
            f"Revenue is net of returns. In its lift, a user counts for up to {cap:,.2f}."
        )
    if mix := report["interleaving"]:
        console.print(
            f"Interleaving, {mix['users']:,} users: {mix['arms'][1]} has "
            f"{_shown(mix['preference'], '.1%')} of the votes against {mix['arms'][0]} "
            f"({mix['low']:.1%} to {mix['high']:.1%})."
        )
    ratio = report["sample_ratio"]
    console.print(
        f"Sample ratio: {'ALARM' if ratio['alarm'] else 'ok'} (p = {ratio['p_value']:.2g})."
    )
    if report["anonymous_requests"]:
        console.print(f"{report['anonymous_requests']:,} requests had no user, and are in no rate.")
    console.print(f"Intervals are at {report['confidence']:.0%}, however often you look.")
    for note in report["notes"]:
        console.print(note)


def _arm_figures(arm: Fields) -> dict[str, str]:
    figures = {"Share": f"{arm['share']:.1%}", "Users": f"{arm['users']:,}"}
    for kind, (title, field, form) in _MEASURES.items():
        lift = arm[f"{kind}_lift"]
        figures[title] = _shown(arm[field], form)
        figures[f"{kind.title()} lift"] = _shown(lift and lift["estimate"], "+.1%")
        high = lift and ("any" if lift["high"] is None else f"{lift['high']:+.1%}")
        figures[f"{kind.title()} interval"] = f"{lift['low']:+.1%} to {high}" if lift else "-"
    return figures


def _print_scenarios(console: Console, scenarios: list[Fields]) -> None:
    rows = [
        [page["scenario"], arm["name"], f"{arm['users']:,}"]
        + [_shown(arm[field], form) for _, field, form in _MEASURES.values()]
        for page in scenarios
        for arm in page["arms"]
    ]
    headings = ["Scenario", "Arm", "Users", *(title for title, *_ in _MEASURES.values())]
    print_table(console, "What each scenario's slates are credited with", headings, rows)


def _shadow_figures(shadow: Fields) -> dict[str, str]:
    return {
        "Same first item": _shown(shadow["same_first_item"], ".1%"),
        "Overlap": _shown(shadow["overlap"], ".1%"),
        "Clicks covered": _shown(shadow["clicks_covered"], ".1%"),
    }


def _common_figures(model_ref: Fields) -> dict[str, str]:
    offline = model_ref["offline"] or {}
    metrics = offline.get("metrics", {})
    return {
        "Offline Hit@10": _shown(metrics.get("hit@10"), ".4f"),
        "Offline NDCG@10": _shown(metrics.get("ndcg@10"), ".4f"),
        "Offline protocol": offline.get("protocol", "-"),
        "Offline users": f"{offline['users']:,}, seen {offline['seen']}" if offline else "-",
        "Requests": f"{model_ref['requests']:,}",
        "Median ms": _shown(model_ref["p50_ms"], ".1f"),
        "p95 ms": _shown(model_ref["p95_ms"], ".1f"),
        "Fallback rate": _shown(model_ref["fallback_rate"], ".1%"),
        "Error rate": _shown(model_ref["error_rate"], ".1%"),
        "LM tokens a request": _shown(model_ref["lm_tokens_per_request"], ".0f"),
        "Variant": model_ref["variant"],
        "Model version": model_ref["model_version"],
    }


def print_simulation(console: Console, outcome: "Outcome") -> None:
    rows = [[arm, *(f"{count:,}" for _, count in counts)] for arm, counts in outcome.arms.items()]
    print_table(console, "Simulated", ["Arm", "Users", "Clicks", "Purchases", "Degraded"], rows)
    console.print(f"\nRead the result with `lastword experiment report {outcome.experiment}`.")


def study_tables(studies: Studies) -> dict[str, list[list[str]]]:
    """By title, each with its headings first."""
    same_arms = [
        [*_alarms(result), f"{result.sample_ratio_alarms / result.runs:.1%}"]
        for result in studies.same_arms
    ]
    planted = [[f"{result.lift:+.1%}", *_planted(result)] for result in studies.planted]
    designs = [
        [
            " and ".join(
                f"{name} ({rate:.2%})"
                for name, rate in zip(pair.variants, pair.click_rates, strict=True)
            ),
            *_race(pair.split),
            *_race(pair.interleaved),
            _shown(pair.users_ratio, ".1f"),
        ]
        for pair in studies.designs
    ]
    split, interleaved = ["Split: right / wrong / none", "Users"], ["Interleaved", "Users"]
    return {
        "A/A tests": [[*_ALARMS, "With a z-test", "Sample-ratio alarms"], *same_arms],
        "Planted lifts": [_PLANTED, *planted],
        "Split test against interleaving": [
            ["Variants (click rate)", *split, *interleaved, "Ratio"],
            *designs,
        ],
    }


def revenue_tables(studies: RevenueStudies) -> dict[str, list[list[str]]]:
    planted = [[f"{r.design}, {r.lift:+.0%}", *_planted(r)] for r in studies.planted]
    return {
        "A/A tests": [[*_ALARMS, "With a t-test"], *map(_alarms, studies.same_arms)],
        "Planted lifts": [_PLANTED, *planted],
    }


def print_studies(console: Console, tables: dict[str, list[list[str]]]) -> None:
    for title, (headings, *rows) in tables.items():
        if rows:
            print_table(console, title, headings, rows)


def _alarms(result: Alarms) -> list[str]:
    rates = result.false_alarms / result.runs, result.naive_false_alarms / result.runs
    return [result.design, f"{result.runs:,}", *(f"{rate:.1%}" for rate in rates)]


def _planted(result: PlantedLift) -> list[str]:
    return [*_race(result), f"{result.covered} of {result.runs}"]


def _race(races: Races) -> list[str]:
    verdicts = f"{races.right} / {races.wrong} / {races.runs - races.right - races.wrong}"
    return [verdicts, _shown(races.median_users, ",")]


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
