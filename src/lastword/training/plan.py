"""Turns a recipe into the parts to fit, and checks it before any time is spent."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from lastword.artifacts.parts import Need, Part, Settings, Traits
from lastword.core.errors import InputError, describe_invalid
from lastword.core.storage import digest
from lastword.data.attributes import require_attributes
from lastword.data.catalog import Catalog
from lastword.data.dataset import Dataset
from lastword.data.splits import LeaveOneOut, Protocol
from lastword.pipeline.recipes.recipe import PartSpec, Recipe
from lastword.pipeline.registry import built_in_methods, part_type
from lastword.pipeline.stages import Decider, Fallback, FeatureSource, Merger, Retriever

_FURTHER = {"scenarios", "fallback", "repeats"}
_RECURRING_ON_PATHS = 1 / 8


@dataclass(frozen=True)
class PartPlan:
    method: str
    settings: dict[str, Any]
    needs: dict[str, "PartPlan"] = field(default_factory=dict)
    """Loaded with the part, in training and ever after."""
    retrieval: "RetrievalPlan | None" = None
    """The stage whose candidates it learns from."""

    @property
    def kind(self) -> type[Part]:
        return part_type(self.method)

    @property
    def inputs(self) -> list["PartPlan"]:
        return [*self.needs.values(), *(self.retrieval.parts if self.retrieval else [])]

    @property
    def key(self) -> str:
        depth = self.retrieval.depth if self.retrieval else None
        inputs = [plan.key for plan in self.inputs]
        return digest([self.method, self.kind.behaviour, self.settings, depth, inputs])

    def in_order(self) -> Iterator["PartPlan"]:
        """This plan, after all that it builds on. A shared one comes up more than once."""
        for plan in self.inputs:
            yield from plan.in_order()
        yield self

    def checked_settings(self) -> Settings:
        return self.kind.settings_type.model_validate(self.settings)

    def spec(self) -> dict[str, Any]:
        return {"method": self.method, **self.settings}


@dataclass(frozen=True)
class RetrievalPlan:
    retrievers: list[PartPlan]
    merger: PartPlan | None
    depth: int

    @property
    def parts(self) -> list[PartPlan]:
        return [*self.retrievers, *([self.merger] if self.merger else [])]


@dataclass(frozen=True)
class ModelPlan:
    recipe: Recipe
    popular: PartPlan
    retrieval: RetrievalPlan
    decider: PartPlan | None
    scenarios: dict[str, dict[str, PartPlan]]
    """For each, its `retriever` and any `decider`."""

    @property
    def parts(self) -> list[PartPlan]:
        """Each part once, after those that it builds on."""
        tops = [self.popular, *self.retrieval.parts, *([self.decider] if self.decider else [])]
        tops += [plan for own in self.scenarios.values() for plan in own.values()]
        return list({plan.key: plan for top in tops for plan in top.in_order()}.values())

    def further(self) -> dict[str, Any]:
        return self.recipe.model_dump(include=_FURTHER, exclude_defaults=True)

    def full_recipe(self) -> dict[str, Any]:
        """The recipe as it applies to this catalog, with every default written out."""
        merger = self.retrieval.merger
        decider = self.decider and self.decider.needs.get("lm", self.decider)
        wrapping = self.decider and self.decider.retrieval is None and self.decider.settings
        return self.recipe.model_dump(exclude={"name", "description", *_FURTHER}) | {
            "retrievers": [plan.spec() for plan in self.retrieval.retrievers],
            "merger": merger.spec() if merger else None,
            "decider": decider.spec() | (wrapping or {}) if decider else None,
        }


def plan_for(recipe: Recipe, dataset: Dataset, protocol: Protocol | None = None) -> ModelPlan:
    has_times = (protocol or dataset.manifest.protocol) == "temporal"
    has_reviews = dataset.events["review"].count() > 0
    has_paths = (
        not has_times and LeaveOneOut(dataset).training_events.recurring_share > _RECURRING_ON_PATHS
    )
    plan = plan_model(recipe, dataset.catalog, has_reviews, has_times, has_paths)
    if recipe.user_attributes:
        require_attributes(dataset, recipe.user_attributes)
        if not (plan.decider and getattr(plan.decider.kind, "reads_attributes", False)):
            raise InputError(
                f"The recipe {recipe.name!r} has no prompt for its `user_attributes`. Remove "
                "them, or extend a variant that prompts an LLM."
            )
    return plan


def plan_model(
    recipe: Recipe,
    catalog: Catalog,
    has_reviews: bool = True,
    has_times: bool = False,
    has_paths: bool = False,
) -> ModelPlan:
    has: Any = {"text": catalog.has_text, "titles": catalog.has_titles, "reviews": has_reviews}
    has |= {"times": has_times, "paths": has_paths}
    planner = _Planner(recipe, frozenset(trait for trait in has if has[trait]))
    retrieval = RetrievalPlan(planner.retrievers(), None, recipe.candidates)
    if recipe.merger:
        merger = replace(planner.part(recipe.merger, Merger), retrieval=retrieval)
        retrieval = replace(retrieval, merger=merger)
    decider = planner.decider(recipe.decider, retrieval) if recipe.decider else None
    fallback = planner.part(recipe.fallback_for(has_times), Fallback)
    return ModelPlan(recipe, fallback, retrieval, decider, planner.scenarios())


class _Planner:
    """It knows no method's name: each part declares what it needs."""

    def __init__(self, recipe: Recipe, traits: Traits) -> None:
        self._recipe = recipe
        self._traits = traits

    def retrievers(self) -> list[PartPlan]:
        """Those that the dataset can't feed are left out, as long as another is left."""
        specs = self._recipe.retrievers
        fed = [spec for spec in specs if self._is_fed(self._kind(spec, Retriever))]
        plans = [self.part(spec, Retriever) for spec in fed or specs]
        proposing: list[Any] = [p.kind for p in plans if not issubclass(p.kind, FeatureSource)]
        if plans and not proposing:
            raise self._refusal(f"has only evidence from {plans[0].method}. Add sasrec or covisit")
        if self._recipe.diversity and all(
            kind.item_vectors is Retriever.item_vectors for kind in proposing
        ):
            raise self._refusal("has no item vectors for `diversity`. Add sasrec, gru4rec or text")
        return plans

    def decider(self, spec: PartSpec, retrieval: RetrievalPlan) -> PartPlan:
        kind = self._kind(spec, Decider)
        outer: Any = part_type(kind.wrapper) if kind.wrapper else kind
        if not retrieval.retrievers and not outer.generates:
            raise self._refusal(f"has no candidates for {spec.method}. Add `retrievers: [sasrec]`")
        offered = {
            name for own in retrieval.retrievers for name in getattr(own.kind, "features", ())
        }
        plan = self.part(spec, Decider, offered)
        if kind.wrapper:
            # It takes its settings from the merger if it weighs evidence too, as fusion is its
            # control, and else from the part that it wraps.
            merger = retrieval.merger.settings if retrieval.merger else {}
            source = dict(merger) if outer.learns_from_candidates else plan.settings
            method = self._timed(outer, offered) or kind.wrapper
            takes = part_type(method).settings_type
            own = {name: source.pop(name) for name in takes.model_fields if name in source}
            plan = PartPlan(method, takes(**own).model_dump(), {"lm": plan})
        return _with_stage(plan, retrieval)

    def scenarios(self) -> dict[str, dict[str, PartPlan]]:
        """A part that the dataset can't feed is left out, and without a retriever its scenario."""
        planned: dict[str, dict[str, PartPlan]] = {}
        for name, own in self._recipe.scenarios.items():
            if self._is_fed(self._kind(own.retriever, Retriever)):
                planned[name] = {"retriever": self.part(own.retriever, Retriever)}
                if own.decider and self._is_fed(self._kind(own.decider, Decider)):
                    alone = RetrievalPlan(
                        [planned[name]["retriever"]], None, self._recipe.candidates
                    )
                    planned[name]["decider"] = self.decider(own.decider, alone)
        return planned

    def part(self, spec: PartSpec, role: type, offered: Set[str] = frozenset()) -> PartPlan:
        """`offered` are the retrievers' features, for a decider."""
        kind = self._kind(spec, role)
        if not self._is_fed(kind):
            raise self._refusal(
                "needs the times of events. Import the dataset with --protocol temporal"
                if kind.requires == "times"
                else f"needs items with {kind.requires}, and this dataset's have none. Import it "
                "with --items FILE, or train semantic-lm, which needs none"
            )
        method, given = spec.method, spec.settings
        if timed := self._timed(kind, offered):
            untimed = (
                kind.settings_type.model_fields.keys() - part_type(timed).settings_type.model_fields
            )
            method, kind = timed, part_type(timed)
            given = {name: value for name, value in given.items() if name not in untimed}
        if missing := sorted(set(kind.reads) - offered):
            raise self._refusal(f"has no retriever that gives {method} its {missing[0]!r}")
        try:
            settings = kind.settings_type.model_validate(given)
        except ValidationError as error:
            raise self._refusal(
                f"is wrong for {spec.method} at {describe_invalid(error)}. "
                f"Its settings are: {', '.join(kind.settings_type.model_fields) or 'none'}"
            ) from error
        return self._with_needs(*kind.adapted(method, settings, self._traits))

    def _timed(self, kind: type[Part], offered: Set[str]) -> str | None:
        usable = (
            kind.timed and "times" in self._traits and offered >= set(part_type(kind.timed).reads)
        )
        return kind.timed if usable else None

    def _with_needs(self, method: str, settings: Settings) -> PartPlan:
        kind = part_type(method)
        needed = kind.builds_on(settings, self._traits).items()
        needs = {name: plan for name, need in needed if (plan := self._meet(need, settings))}
        return PartPlan(
            method, settings.model_dump(include=set(kind.settings_type.model_fields)), needs
        )

    def _meet(self, need: Need, settings: Settings) -> PartPlan | None:
        family = part_type(need.method).family
        for spec in self._recipe.retrievers:
            if spec.method == need.method or (family and part_type(spec.method).family == family):
                if need.exact:
                    known = part_type(need.method).settings_type.model_fields
                    common = {name: value for name, value in spec.settings.items() if name in known}
                    return self.part(PartSpec(method=need.method, **common), Retriever)
                return self.part(spec, Retriever)
        if need.borrowed:
            return None
        if need.settings is None:
            return self._with_needs(need.method, settings)
        return self.part(PartSpec(method=need.method, **need.settings), Part)

    def _kind(self, spec: PartSpec, role: type) -> type[Part]:
        def fits(method: str) -> bool:
            kind = part_type(method)
            plays = issubclass(part_type(kind.wrapper) if kind.wrapper else kind, role)
            return plays and not getattr(kind, "wraps", False)

        if (spec.method in built_in_methods() or ":" in spec.method) and fits(spec.method):
            return part_type(spec.method)
        fitting = ", ".join(filter(fits, built_in_methods()))
        raise self._refusal(f"can't use {spec.method!r} there. Use module:Class, or: {fitting}")

    def _is_fed(self, kind: type[Part]) -> bool:
        return kind.requires is None or kind.requires in self._traits

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"The recipe {self._recipe.name!r} {problem}.")


def _with_stage(plan: PartPlan, retrieval: RetrievalPlan) -> PartPlan:
    """Gives the retrieval stage to each part that learns from its candidates."""
    needs = {name: _with_stage(need, retrieval) for name, need in plan.needs.items()}
    learns = getattr(plan.kind, "learns_from_candidates", False)
    return replace(plan, needs=needs, retrieval=retrieval if learns else None)
