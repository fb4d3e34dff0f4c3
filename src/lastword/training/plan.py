"""Turns a recipe into the parts to fit, and checks it before any time is spent."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from lastword.recommender.data.attributes import require_attributes
from lastword.recommender.data.catalog import Catalog
from lastword.recommender.data.dataset import Dataset
from lastword.recommender.deciders.generative.writer import IdWriter, SearchSettings
from lastword.recommender.deciders.prompted.base import Prompted
from lastword.recommender.errors import InputError, describe_invalid
from lastword.recommender.llm.backends import refuse_lacking
from lastword.recommender.methods import PART_TYPES, part_type
from lastword.recommender.parts import Decider, Merger, Retriever, Scorer, Settings
from lastword.recommender.recipes.recipe import PartSpec, Recipe
from lastword.recommender.retrievers.sequential import Sequential
from lastword.recommender.retrievers.witnesses import Witness
from lastword.recommender.storage import digest

_NEEDS_TEXT = "needs items with text. Import the dataset with --items FILE"


@dataclass(frozen=True)
class PartPlan:
    method: str
    settings: dict[str, Any]
    needs: dict[str, "PartPlan"] = field(default_factory=dict)
    """Loaded with the part, in training and ever after."""
    retrieval: "RetrievalPlan | None" = None
    """The stage whose candidates it learns from."""

    @property
    def inputs(self) -> list["PartPlan"]:
        return [*self.needs.values(), *(self.retrieval.parts if self.retrieval else [])]

    @property
    def key(self) -> str:
        depth = self.retrieval.depth if self.retrieval else None
        behaviour = part_type(self.method).behaviour
        return digest([self.method, behaviour, self.settings, depth, [p.key for p in self.inputs]])

    def in_order(self) -> Iterator["PartPlan"]:
        """This plan, after all that it builds on. A shared one comes up more than once."""
        for plan in self.inputs:
            yield from plan.in_order()
        yield self

    def checked_settings(self) -> Settings:
        return part_type(self.method).settings_type.model_validate(self.settings)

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

    @property
    def parts(self) -> list[PartPlan]:
        """Each part once, after those that it builds on."""
        tops = [self.popular, *self.retrieval.parts, *([self.decider] if self.decider else [])]
        return list({plan.key: plan for top in tops for plan in top.in_order()}.values())

    def full_recipe(self) -> dict[str, Any]:
        """The recipe as it applies to this catalog, with every default written out."""
        merger = self.retrieval.merger
        decider = self.decider and self.decider.needs.get("lm", self.decider)
        searching = self.decider and self.decider.method == "id-search" and self.decider.settings
        return self.recipe.model_dump(exclude={"name", "description"}) | {
            "retrievers": [plan.spec() for plan in self.retrieval.retrievers],
            "merger": merger.spec() if merger else None,
            "decider": decider.spec() | (searching or {}) if decider else None,
        }


def plan_for(recipe: Recipe, dataset: Dataset) -> ModelPlan:
    plan = plan_model(recipe, dataset.catalog, dataset.events["review"].count() > 0)
    if recipe.user_attributes:
        require_attributes(dataset, recipe.user_attributes)
        if not (plan.decider and issubclass(part_type(plan.decider.method), Prompted)):
            raise InputError(
                f"The recipe {recipe.name!r} has no prompt for its `user_attributes`. Remove "
                "them, or extend a prompted variant such as llmrank."
            )
    return plan


def plan_model(recipe: Recipe, catalog: Catalog, has_reviews: bool = True) -> ModelPlan:
    planner = _Planner(recipe, catalog, has_reviews)
    retrievers = planner.retrievers()
    retrieval = RetrievalPlan(retrievers, None, recipe.candidates)
    if recipe.merger:
        merger = planner.part(recipe.merger, Merger, retrieval=retrieval)
        retrieval = RetrievalPlan(retrievers, merger, recipe.candidates)
    decider = planner.decider(recipe.decider, retrieval) if recipe.decider else None
    return ModelPlan(recipe, PartPlan("popular", {}), retrieval, decider)


class _Planner:
    def __init__(self, recipe: Recipe, catalog: Catalog, has_reviews: bool) -> None:
        self._recipe = recipe
        self._has_reviews = has_reviews
        self._has_text = catalog.has_text
        self._has_titles = catalog.has_titles

    def retrievers(self) -> list[PartPlan]:
        plans = [self._retriever(spec) for spec in self._recipe.retrievers]
        plans = [plan for plan in plans if self._has_text or plan.method != "text"]
        if self._recipe.retrievers and not plans:
            raise self._refusal(_NEEDS_TEXT)
        proposing = [plan for plan in plans if not issubclass(part_type(plan.method), Witness)]
        if plans and not proposing:
            raise self._refusal(f"has only evidence from {plans[0].method}. Add sasrec or covisit")
        if self._recipe.diversity and all(p.method in ("covisit", "popular") for p in proposing):
            raise self._refusal("has no item vectors for `diversity`. Add sasrec, gru4rec or text")
        return plans

    def decider(self, spec: PartSpec, retrieval: RetrievalPlan) -> PartPlan:
        lm = self.part(spec, (Scorer, Prompted, IdWriter))
        kind = part_type(lm.method)
        if issubclass(kind, IdWriter):
            return self._searching(lm, retrieval)
        if not retrieval.retrievers and not (issubclass(kind, Decider) and kind.generates):
            raise self._refusal(f"has no candidates for {lm.method}. Add `retrievers: [sasrec]`")
        if issubclass(kind, Prompted):
            return self._prompted(lm, retrieval)
        assert issubclass(kind, Scorer)
        if kind.needs_text and not self._has_text:
            raise self._refusal(f"{_NEEDS_TEXT}, or train semantic-lm, which needs none")
        needs = {"collaborative": self._collaborative(retrieval)}
        if self._has_text:
            needs["text"] = self._text()
        needs |= {plan.method: plan for plan in retrieval.retrievers if plan.method in kind.borrows}
        lm = PartPlan(lm.method, lm.settings, needs)
        # The blend gets the same size and care as fusion, its control.
        merger = retrieval.merger or self.part(PartSpec(method="fusion"), Merger)
        return PartPlan("blend", merger.settings, {"lm": lm}, retrieval)

    def _prompted(self, decider: PartPlan, retrieval: RetrievalPlan) -> PartPlan:
        if not self._has_titles:
            raise self._refusal(
                "shows titles to an LLM, and this dataset's items have none. Import it with "
                "--items FILE, or train semantic-lm, which needs none"
            )
        settings: Any = decider.checked_settings()
        refuse_lacking(settings.backend, settings.abilities())
        return self._with_needs(decider.method, settings, retrieval)

    def _searching(self, writer: PartPlan, retrieval: RetrievalPlan) -> PartPlan:
        # With no review for its teacher to read, RDRec is POD, and shares its training.
        method = "pod" if writer.method == "rdrec" and not self._has_reviews else writer.method
        lm = self._with_needs(method, writer.checked_settings(), retrieval)
        search = {name: lm.settings.pop(name) for name in SearchSettings.model_fields}
        return PartPlan("id-search", search, {"lm": lm})

    def _with_needs(self, method: str, settings: Any, retrieval: RetrievalPlan) -> PartPlan:
        """Each part takes those of the decider's `settings` that it knows."""
        if method == "item-vectors" and self._has_text:
            return self._text()
        if method in ("sasrec", "item-vectors"):
            return self._collaborative(retrieval)
        if method == "teacher":
            return PartPlan("pretrained", {"model": settings.teacher})
        kind = part_type(method)
        needed = kind.builds_on(settings).items()
        return PartPlan(
            method,
            settings.model_dump(include=set(kind.settings_type.model_fields)),
            {role: self._with_needs(name, settings, retrieval) for role, name in needed},
        )

    def _collaborative(self, retrieval: RetrievalPlan) -> PartPlan:
        sources = [p for p in retrieval.retrievers if issubclass(part_type(p.method), Sequential)]
        default = PartSpec.model_validate({"method": "sasrec", "text": True})
        return sources[0] if sources else self._retriever(default)

    def part(
        self, spec: PartSpec, role: type | tuple[type, ...], retrieval: RetrievalPlan | None = None
    ) -> PartPlan:
        if spec.method not in PART_TYPES or not issubclass(part_type(spec.method), role):
            fitting = [method for method in PART_TYPES if issubclass(part_type(method), role)]
            raise self._refusal(f"can't use {spec.method!r} there. Use: {', '.join(fitting)}")
        kind = part_type(spec.method).settings_type
        try:
            settings = kind.model_validate(spec.settings).model_dump()
        except ValidationError as error:
            raise self._refusal(
                f"is wrong for {spec.method} at {describe_invalid(error)}. "
                f"Its settings are: {', '.join(kind.model_fields) or 'none'}"
            ) from error
        return PartPlan(spec.method, settings, retrieval=retrieval)

    def _retriever(self, spec: PartSpec) -> PartPlan:
        plan = self.part(spec, Retriever)
        if plan.method == "text":
            encoder = PartPlan("encoder", {"model": plan.settings["encoder"]})
            return PartPlan(plan.method, plan.settings, {"encoder": encoder})
        if plan.settings.get("text") and self._has_text:
            return PartPlan(plan.method, plan.settings, {"text": self._text()})
        if plan.settings.get("text"):
            return PartPlan(plan.method, plan.settings | {"text": False})
        return plan

    def _text(self) -> PartPlan:
        named = [spec for spec in self._recipe.retrievers if spec.method == "text"]
        return self._retriever(named[0] if named else PartSpec(method="text"))

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"The recipe {self._recipe.name!r} {problem}.")
