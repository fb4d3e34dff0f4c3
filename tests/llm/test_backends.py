"""One suite for every back end, against the whole pretrained model run plainly by transformers.

The vLLM and chat cases need a real vLLM: see LASTWORD_TEST_VLLM in docs/llm.md.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model

from lastword.assistant.chat.llm_reader import read_with_llm
from lastword.assistant.chat.state import Dialogue
from lastword.core.errors import InputError
from lastword.data.catalog import ITEM_SCHEMA, Catalog
from lastword.llm.chat import ChatModel
from lastword.llm.constraints import EachOnce, OneOf, Trie
from lastword.llm.endpoint import Address, Endpoint
from lastword.llm.interface import LmUnavailable, Prompt
from lastword.llm.local import LocalModel
from lastword.llm.time_limit import give_up_after
from lastword.llm.vllm import VllmModel
from lastword.llm.vocabulary import Vocabulary
from lastword.llm.weights import answering_type, for_answering, token_table, with_adapter
from lastword.nn.pretrained import load_causal, load_tokenizer
from lastword.serving.host.private_vllm import private_vllm

FRANCE = Prompt("Be brief.", [["What is the capital", " of France?"]])
COLOUR = Prompt("Be brief.", [["Name one\n"], ["colour."]])
UNLIKELY = [" kettle", " Q", " 7", " walrus"]


@pytest.fixture(scope="module")
def plain(pretrained, tmp_path_factory):
    """The reference, which shares no code with the back ends. Its adapter is off by default."""
    torch.manual_seed(0)
    model = get_peft_model(
        load_causal(pretrained, dtype=torch.float32),
        LoraConfig(r=8, lora_alpha=1, init_lora_weights=False),
    )
    adapter, tokenizer = tmp_path_factory.mktemp("adapter"), load_tokenizer(pretrained)
    model.save_pretrained(adapter, save_embedding_layers=False)
    model.disable_adapter_layers()

    def ids(prompt):
        turn = "".join(piece for section in prompt.sections for piece in section)
        messages = [{"role": "system", "content": prompt.instruction}]
        messages.append({"role": "user", "content": turn})
        return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    @torch.inference_mode()
    def score(prompt, text):
        start, answer = ids(prompt), tokenizer.encode(text)
        logits = model(torch.tensor([start + answer]), logits_to_keep=len(answer) + 1).logits[0]
        return float(logits.log_softmax(1)[range(len(answer)), answer].sum())

    def write(prompt, count, **options):
        start = torch.tensor([ids(prompt)])
        texts = model.generate(start, max_new_tokens=count, do_sample=False, **options)
        return [tokenizer.decode(t[start.shape[1] :], skip_special_tokens=True) for t in texts]

    return SimpleNamespace(model=model, adapter=adapter, score=score, write=write)


@pytest.fixture(scope="module")
def vocabulary(pretrained):
    return Vocabulary(pretrained)


@pytest.fixture(scope="module")
def local(pretrained, vocabulary):
    return LocalModel(for_answering(pretrained, torch.float32), vocabulary, "base")


@pytest.fixture(scope="module")
def endpoint(pretrained, vllm_environment, tmp_path_factory):
    output = tmp_path_factory.mktemp("vllm") / "vllm.log"
    with (
        patch.dict(os.environ, vllm_environment),
        private_vllm(pretrained, "smol", output) as (url, key),
    ):
        yield Endpoint(Address(url, "KEY", key, timeout=120))


@pytest.fixture(scope="module")
def connect(request, pretrained, vocabulary):
    def connect(backend, adapter=None):
        if backend == "transformers":
            base = request.getfixturevalue("local")
            tuned = adapter and LocalModel(with_adapter(base.network, adapter), vocabulary, "tuned")
            return tuned or base
        endpoint = request.getfixturevalue("endpoint")
        if backend == "chat":
            return ChatModel(endpoint, "smol")
        return VllmModel(endpoint, "smol", vocabulary, adapter, "tuned", token_table(pretrained))

    return connect


@pytest.fixture(scope="module", params=["transformers", "vllm", "chat"])
def any_lm(request, connect):
    return connect(request.param)


@pytest.fixture(scope="module", params=["transformers", "vllm"])
def lm(request, connect):
    return connect(request.param)


def test_a_batch_is_answered_greedily_and_in_order(any_lm, plain):
    answers = any_lm.generate([FRANCE, COLOUR, FRANCE], 9)
    assert "Paris" in answers[0].texts[0] and answers[0].texts == answers[2].texts
    for prompt, answer in zip([FRANCE, COLOUR], answers, strict=False):
        assert answer.texts == [plain.write(prompt, 9)[0].strip()]
        assert 10 < answer.tokens < 50
    assert any_lm.generate([], 5) == []


def test_one_line_ends_at_the_first(any_lm):
    prompt = Prompt("Be brief.", [["List three fruits, one on each line."]])
    whole, first = (
        any_lm.generate([prompt], 14, one_line=one)[0].texts[0] for one in (False, True)
    )
    assert "\n" in whole and first == whole.partition("\n")[0].strip()


def test_the_chats_reader_gets_a_state_that_fits_its_schema(any_lm):
    catalog = Catalog(ITEM_SCHEMA.to_frame())
    state = read_with_llm(any_lm, catalog, Dialogue(), "got a desk lamp? 40 bucks max", None)
    assert "lamp" in state.product


def test_a_time_limit_stops_it(any_lm):
    with give_up_after(0), pytest.raises(LmUnavailable, match="ran out of time"):
        any_lm.generate([FRANCE], 5)


def test_labels_far_below_the_top_get_their_true_scores(lm, plain):
    labels = ["The", "Paris", *UNLIKELY]
    (answer,) = lm.score_labels([FRANCE], labels)
    assert answer.scores == pytest.approx([plain.score(FRANCE, t) for t in labels], abs=0.01)
    assert max(answer.scores[2:]) < -12


def test_continuations_that_share_a_start_are_scored_apart(lm, plain):
    texts = [["The capital is Paris", "The capital is Rome", "The"], ["Blue.", ""]]
    answers = lm.score_continuations([FRANCE, COLOUR], texts)
    for prompt, own, answer in zip([FRANCE, COLOUR], texts, answers, strict=True):
        assert answer.scores == pytest.approx([plain.score(prompt, t) for t in own], abs=0.02)


def test_beams_are_those_of_transformers_own_search(lm, plain):
    (answer,) = lm.generate([FRANCE], 4, beams=3)
    expected = plain.write(FRANCE, 4, num_beams=3, num_return_sequences=3, length_penalty=0.0)
    assert answer.texts == [text.strip() for text in expected]


def test_a_trie_gives_the_permitted_texts_by_their_true_scores(lm, plain, vocabulary):
    texts = ["Paris", "Paris Hilton", "Lyon", "walrus", "Rome"]
    trie = Trie([(*vocabulary.ids(text), vocabulary.line_end) for text in texts])
    limits = [OneOf(trie, np.array(mask, bool)) for mask in ([0, 1, 1, 1, 0], [0] * 5)]
    some, none = lm.generate([FRANCE] * 2, trie.depth, beams=4, constraints=limits)
    expected = {text: plain.score(FRANCE, f"{text}\n") for text in texts[1:4]}
    assert some.texts == sorted(expected, key=expected.get, reverse=True)
    assert some.scores == pytest.approx(sorted(expected.values(), reverse=True), abs=0.02)
    assert none.texts == []


def test_each_label_is_written_once(lm, vocabulary):
    limit = EachOnce(tuple(vocabulary.ids(f" {c}")[0] for c in "ABC"), vocabulary.line_end)
    (answer,) = lm.generate([COLOUR], 9, constraints=[limit])
    assert sorted(answer.texts[0].split()) == ["A", "B", "C"]


def test_the_best_of_very_many_allowed_tokens_are_found(lm, local, vocabulary):
    limit = EachOnce(tuple(range(40_000, 42_500)), vocabulary.line_end)
    ours, exact = (m.generate([COLOUR], 1, beams=3, constraints=[limit])[0] for m in (lm, local))
    assert len(ours.texts) == 3 and ours.texts == exact.texts


def test_a_soft_token_is_read_as_the_token_whose_embedding_it_is(lm, plain, vocabulary):
    (word,) = vocabulary.ids(" France")
    vector = plain.model.get_input_embeddings().weight[word].detach()
    soft = Prompt("Be brief.", [["What is the capital of", vector, "?"]])
    (answer,) = lm.score_labels([soft], ["Paris", *UNLIKELY[:2]])
    assert answer.scores == pytest.approx([plain.score(FRANCE, t) for t in answer.texts], abs=0.02)


def test_an_adapter_and_its_base_answer_side_by_side(lm, connect, plain):
    tuned, labels = connect(lm.backend, plain.adapter), ["The", " kettle"]
    expected = [[plain.score(FRANCE, label) for label in labels]]
    plain.model.enable_adapter_layers()
    expected.append([plain.score(FRANCE, label) for label in labels])
    plain.model.disable_adapter_layers()
    assert abs(np.subtract(*expected)).max() > 0.1
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda m: m.score_labels([FRANCE], labels)[0].scores, [lm, tuned] * 2)
    np.testing.assert_allclose(list(found), expected * 2, atol=0.02)


def test_vllm_that_forgot_an_adapter_gets_it_again(connect, endpoint, plain):
    tuned = connect("vllm", plain.adapter)
    before = tuned.score_labels([FRANCE], ["The"])[0]
    endpoint.call("unload_lora_adapter", {"lora_name": "tuned"})
    assert tuned.score_labels([FRANCE], ["The"])[0].scores == pytest.approx(before.scores, abs=1e-3)


def test_vllm_with_another_model_is_refused(endpoint, vocabulary):
    with pytest.raises(InputError, match=r"has smol.*but the recipe needs some/other"):
        VllmModel(endpoint, "some/other", vocabulary)


def test_adapters_share_the_base_models_weights(local, connect, plain):
    own = {id(tensor) for tensor in local.network.parameters()}
    tuned = connect("transformers", plain.adapter).network
    assert {id(p) for name, p in tuned.named_parameters() if "lora" not in name} == own


def test_a_shared_prefix_is_computed_once(local):
    read = []
    hook = local.network.model.layers[0].register_forward_pre_hook(
        lambda module, inputs: read.append(inputs[0].shape[1])
    )
    prompts = [Prompt("A new instruction", [["one history"], [word]]) for word in ("a", "b")]
    first, again = (local.score_labels(prompts, ["Yes"]) for _ in range(2))
    hook.remove()
    instruction, history, last = (len(s.ids) for s in local.meter.encode(prompts[0]))
    assert read == [instruction + history + 2 * last, history + 2 * last]
    assert first[0].scores == pytest.approx(again[0].scores, abs=1e-4)


def test_hidden_states_are_those_of_the_last_token(local, plain, vocabulary):
    texts = ["Steel kettle", "A much longer title of a tent"]
    for text, state in zip(texts, local.embed(texts), strict=True):
        ids = torch.tensor([vocabulary.ids(text)])
        expected = plain.model(ids, output_hidden_states=True).hidden_states[-1][0, -1]
        np.testing.assert_allclose(state, expected.detach(), atol=1e-3)


def test_the_default_precision_is_close(pretrained, local, vocabulary):
    quick = LocalModel(for_answering(pretrained, answering_type("auto")), vocabulary, "quick")
    labels = ["The", "Paris", *UNLIKELY]
    ours, exact = (model.score_labels([FRANCE], labels)[0].scores for model in (quick, local))
    assert ours == pytest.approx(exact, abs=0.7)
