"""The work of `lastword replay --task`: joins the assistant, its models and each task's scoring."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from lastword.api.client import Client
from lastword.artifacts.assistant_settings import AssistantSettings
from lastword.artifacts.models import Model, ModelStore
from lastword.assistant.local_chat import LocalChat
from lastword.assistant.ratings.predictor import Choice, choice_file
from lastword.assistant.service import AssistantService
from lastword.assistant.values import METHODS, WITHOUT_LLM, Method
from lastword.core.errors import InputError
from lastword.core.storage import digest, write_text
from lastword.data.catalog import stable_hash
from lastword.data.splits import SplitName
from lastword.ingest.documents import read_documents
from lastword.llm.backends import Backends
from lastword.llm.cache import AnswerCache
from lastword.methods.search.decider import CrossEncoderDecider
from lastword.offline_eval.replay import Replayer
from lastword.offline_eval.report.studies import like_section
from lastword.offline_eval.report.tasks import task_section
from lastword.offline_eval.studies.likes import replay_likes
from lastword.offline_eval.tasks import ratings, texts
from lastword.offline_eval.tasks.dialogues import SHOWN, Start, score_dialogues
from lastword.offline_eval.tasks.result import DEFAULT_SETTINGS, Figure, TaskResult
from lastword.offline_eval.tasks.search import score_search
from lastword.offline_eval.tasks.understanding import LabelledMessage, score_understanding
from lastword.search.encoder import WORD_HASHING
from lastword.workflows.conversations import talking_here, talking_to
from lastword.workflows.judgments import read_judgments
from lastword.workflows.progress import users_bar
from lastword.workflows.replay import replayed_models
from lastword.workflows.studies import reported, run_study

log = logging.getLogger(__name__)

SAMPLES = {"rating": 200, "like": 200, "item-rating": 500, "chat": 500, "constraints": None}
SAMPLES |= {"explanation": 200, "summary": 100, "search": None}
NEED_NO_VARIANT = ("rating", "like", "item-rating", "summary")

Scores = tuple[dict[str, dict[str, Figure]], int, dict[str, Any]]
"""The figures by method, how many were scored, and the details that the report states."""


@dataclass
class TaskJob:
    replayer: Replayer
    task: str
    sample: int | None
    methods: Sequence[str] = ()
    rating_field: str | None = None
    messages: Path | None = None
    judge: str | None = None
    url: str | None = None
    judgments: Path | None = None
    service: AssistantService = field(init=False)

    def __post_init__(self) -> None:
        workspace = self.replayer.workspace
        # A conversation is timed, so none of its answers may come from the cache.
        cache = (
            None if self.task in ("chat", "constraints") else AnswerCache(workspace.answer_cache)
        )
        self.service = AssistantService(workspace, self.replayer.dataset, Backends(cache=cache))
        if unknown := set(self.methods) - set(METHODS):
            raise InputError(f"There is no --method {min(unknown)!r}. Use: {', '.join(METHODS)}.")
        if self.task == "constraints" and self.messages is None:
            raise InputError("--task constraints needs labelled messages. Give --messages FILE.")
        if self.task == "search" and self.judgments is None:
            raise InputError("--task search needs labelled results. Give --judgments FILE.")

    def report(self, variants: Sequence[str], **output: Any) -> None:
        """`output` says where to, as for `reported`."""
        store = ModelStore(self.replayer.workspace, self.replayer.dataset.name)
        if self.task == "like" and not self.methods and (variants or "tallrec" in store.variants()):
            replayer = self._sampled()
            study, users = partial(replay_likes, replayer), len(replayer.cases)
            run_study(replayer, variants or ["tallrec"], users, study, like_section, **output)
            return
        self.sample = self.sample or SAMPLES[self.task]
        # None stands for the assistant's default settings, which need no trained variant.
        is_plain = not variants and self.task in NEED_NO_VARIANT
        results = map(self._run, [None] if is_plain else replayed_models(store, variants))
        reported(self.replayer.dataset.name, results, task_section, **output)

    def _run(self, model: Model | None) -> TaskResult:
        settings = model.assistant if model else AssistantSettings()
        log.info("Scoring the task %s%s.", self.task, f" with {model.variant}" if model else "")
        if self.task in ("rating", "like", "item-rating"):
            methods, count, details = self._ratings(settings)
        elif self.task == "summary":
            methods, count, details = self._blurbs(settings)
        else:
            assert model is not None
            score = {"explanation": self._explanations, "chat": self._dialogues}
            score["search"] = self._search
            methods, count, details = score.get(self.task, self._understanding)(model)
        name = model.variant if model else DEFAULT_SETTINGS
        version = model.model_version if model else digest(settings.model_dump())
        reads = self.task in ("chat", "constraints")
        lm = settings.reader_name if reads else Path(settings.model).name
        return TaskResult(
            **self.replayer.study_of(name, version, count),
            task=self.task,
            methods=methods,
            details={"lm": lm} | details,
            options=self._options(),
        )

    def _options(self) -> list[str]:
        named: dict[str, object] = {"--sample": self.sample, "--rating-field": self.rating_field}
        named |= {"--messages": self.messages and f"results/messages/{self.messages.name}"}
        named |= {"--judgments": self.judgments and self.judgments.name}
        named |= {"--judge": self.judge and Path(self.judge).name}
        named |= {"--url": self.url and "http://127.0.0.1:8000"}
        pairs = [*named.items(), *(("--method", method) for method in self.methods)]
        return [text for name, value in pairs if value for text in (name, str(value))]

    def _ratings(self, settings: AssistantSettings) -> Scores:
        predictor, catalog, personal = (
            self.service.predictor,
            self.replayer.catalog,
            self.task != "item-rating",
        )
        possible: list[Method] = [
            method
            for method in METHODS
            if (predictor.has_ratings if method in WITHOUT_LLM else catalog.has_text)
            and (personal or method != "user-mean")
        ]
        methods = [m for m in METHODS if m in (self.methods or possible)]
        usual = next((name for name in ratings.PUBLIC_FIELDS if name in catalog.field_names), None)
        name, sample = self.rating_field or usual or ratings.PUBLIC_FIELDS[0], self.sample or 1
        found, split = {}, self.replayer.conditions.split
        splits: list[SplitName] = ["valid", split]
        for own in dict.fromkeys(splits):
            if personal:
                exam = ratings.user_exam(predictor, own, sample)
            else:
                exam = ratings.item_exam(catalog, name, own, sample)
            if not methods:
                raise InputError("The dataset has no ratings and no item text. Import either.")
            with users_bar(own, len(methods) * len(exam.asks)) as advance:
                found[own] = ratings.scored(
                    predictor, catalog, exam, methods, lambda: self.service.lm(settings), advance
                )
        best = min(methods, key=lambda method: found["valid"][method]["rmse"].value)
        if methods == possible:
            self._keep(best, personal, settings)
        details = {"best": best, "field": name, "ratings": len(exam.ratings)}
        return found[split], len(exam.asks), details | {"like_above": predictor.scale.like_above}

    def _keep(self, method: Method, personal: bool, settings: AssistantSettings) -> None:
        dataset = self.replayer.dataset
        choice = Choice(dataset_fingerprint=dataset.fingerprint, method=method, lm=settings.model)
        path = choice_file(self.replayer.workspace, dataset.name, personal)
        write_text(path, choice.model_dump_json())
        log.info("%s did best on validation, and is now the default of /v1/predict.", method)

    def _blurbs(self, settings: AssistantSettings) -> Scores:
        replayer = self._sampled()
        with users_bar("summary", len(replayer.cases)) as advance:
            figures, count = texts.score_blurbs(replayer, self.service, settings, advance)
        return figures, count, {"words": texts.BLURB_WORDS}

    def _explanations(self, model: Model) -> Scores:
        replayer = self._sampled()
        with users_bar(model.variant, len(replayer.cases)) as advance:
            figures, explained = texts.score_explanations(replayer, self.service, model, advance)
        return figures, len(replayer.cases), {"explained": explained}

    def _dialogues(self, model: Model) -> Scores:
        replayer, settings, sample = self.replayer, model.assistant, self.sample or 1
        search = self.service.shop(replayer.catalog, model).search
        judge = (
            self.service.lm(settings.model_copy(update={"model": self.judge}))
            if self.judge
            else None
        )
        with ExitStack() as stack:
            start = self._start(model)
            if self.url:
                start = talking_to(stack.enter_context(Client(self.url)), model)
            advance = stack.enter_context(users_bar(model.variant, sample))
            figures, count = score_dialogues(replayer, search, start, sample, judge, advance)
        return figures, count, {"where": "through a server" if self.url else "in process"}

    def _understanding(self, model: Model) -> Scores:
        assert self.messages is not None
        messages = read_documents(self.messages, LabelledMessage)
        messages = sorted(messages, key=lambda each: stable_hash(each.message))[: self.sample]
        readers: dict[str, dict[str, str]] = {"served": {}}
        if model.assistant.chat_reader != "tagger":
            readers["the tagger"] = {"reader": "tagger"}
        readers["no model"] = {"reader": "tagger", "encoder": WORD_HASHING}
        figures = {}
        with users_bar(model.variant, len(readers) * len(messages)) as advance:
            for name, changes in readers.items():
                start = self._start(model, **changes)
                figures[name] = score_understanding(self.replayer.catalog, messages, start, advance)
        return figures, len(messages), {"file": self.messages.name}

    def _search(self, model: Model) -> Scores:
        assert self.judgments is not None
        judged = read_judgments(self.judgments, self.replayer.catalog)[: self.sample]
        pipeline, reader = self.replayer.pipeline(model), None
        if "search" not in model.scenarios:
            raise InputError(f"{model.variant} has no search. Name fusion, or one that extends it.")
        decider = pipeline.scenario_deciders["search"]
        if isinstance(decider, CrossEncoderDecider) and decider.is_local:
            reader = decider.from_random_weights()
        with users_bar(model.variant, len(judged)) as advance:
            figures = score_search(self.replayer.catalog, pipeline, reader, judged, advance)
        lm = model.diagnostics.get("cross-encoder", {}).get("model") or "none"
        details = {"file": self.judgments.name, "items": len(self.replayer.catalog), "lm": lm}
        return figures, len(judged), details

    def _start(self, model: Model, **changes: Any) -> Start:
        pipeline, context = self.replayer.pipeline(model), self.replayer.context
        recipe = model.recipe | {"assistant": model.assistant.model_dump() | changes}
        changed = model.model_copy(update={"recipe": recipe})
        chat = LocalChat(self.service, context, changed, pipeline, llm_writes=self.task == "chat")
        return talking_here(chat, SHOWN)

    def _sampled(self) -> Replayer:
        whole = self.replayer
        return Replayer(whole.workspace, whole.dataset, whole.conditions.split, sample=self.sample)
