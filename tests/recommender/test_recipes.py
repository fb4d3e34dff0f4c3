import pytest

from lastword.core.errors import InputError
from lastword.data.dataset import open_dataset
from lastword.pipeline.recipes import built_in_names, load_recipe, variant_name
from lastword.training.plan import plan_model
from tests.small_shop import TIMED


@pytest.fixture(scope="module")
def catalog(trained_shop):
    return open_dataset(trained_shop, "shop").catalog


@pytest.mark.parametrize("profile", ["cpu", "gpu"])
@pytest.mark.parametrize("name", built_in_names())
def test_built_in_recipes_are_sound(catalog, name, profile):
    for has_times in {True, name in TIMED}:
        plan = plan_model(load_recipe(name, profile), catalog, has_times=has_times)
        assert plan.recipe.name == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_recipe_extends_another(tmp_path, encoding):
    path = tmp_path / "mine.yaml"
    text = "# café\r\nextends: semantic-lm\r\ndiversity: 0.3\r\nsettings: {sasrec: {width: 64}}\r\n"
    path.write_bytes(text.encode(encoding))
    recipe = load_recipe(str(path), "gpu")
    assert (variant_name(str(path)), recipe.diversity) == ("mine", 0.3)
    assert (
        recipe.retrievers[0].settings.items() >= {"width": 64, "text": True, "history": 50}.items()
    )
    assert recipe.decider.method == "semantic-lm"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold keys"),
        ("retrievers: [a", "not valid YAML.*line 1"),
        ("retrievers: !!python/name:os.getcwd", "not valid YAML"),
        ("extends: bad.yaml", "extends itself"),
        ("extends: sasrek", "one of: beeformer, bert4rec"),
        ("extends: missing.yaml", "can't be read"),
        ("{extends: sasrec, candidate: 5}", "candidate: there is no such field"),
        ("{extends: sasrec, name: ../up}", "name: give a name"),
        ("{extends: sasrec, settings: {text: {width: 8}}}", "no such part"),
        ("{extends: sasrec, settings: {sasrec: {widht: 8}}}", "widht.*Its settings are: .*width"),
        ("{extends: sasrec, settings: {sasrec: {width: 9}}}", "multiple of heads"),
        ("retrievers: [sasrec, covisit]", "need a merger"),
        ("retrievers: [fusion]", "can't use 'fusion' there"),
        ("{extends: covisit, diversity: 0.5}", "no item vectors"),
        ("retrievers: []", "at least 1"),
        ("{retrievers: [], decider: llamarec}", "no candidates for llamarec"),
        ("{extends: llamarec, settings: {llamarec: {backend: chat}}}", "log-probabilities and ada"),
        ("{extends: genrec, settings: {genrec: {backend: chat}}}", "beam search"),
        ("{extends: llmrank, settings: {llmrank: {backend: chat, constrained: true}}}", "constra"),
        ("{extends: soft-llm, settings: {soft-llm: {backend: vllm}}}", "backend: there is no such"),
    ],
)
def test_a_wrong_recipe_names_the_cause(catalog, tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        plan_model(load_recipe(str(tmp_path / "bad.yaml")), catalog)
