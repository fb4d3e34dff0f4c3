import pytest

from lastword.recommender.artifacts.loader import ModelLoader
from lastword.recommender.artifacts.models import ModelStore
from lastword.recommender.assistant.chat.clerk import Clerk
from lastword.recommender.assistant.chat.state import Dialogue
from lastword.recommender.assistant.desk import Desk
from lastword.recommender.assistant.settings import AssistantSettings
from lastword.recommender.data.dataset import open_dataset
from lastword.recommender.llm.backends import Backends
from lastword.recommender.workspace import Workspace

NO_MODELS = AssistantSettings(encoder="word-hashing", lm_weight=0)


@pytest.fixture(scope="session")
def dataset(trained_shop):
    return open_dataset(trained_shop, "shop")


@pytest.fixture(scope="session")
def desk(dataset, tmp_path_factory):
    return Desk(Workspace(tmp_path_factory.mktemp("desk")), dataset, Backends())


@pytest.fixture(scope="session")
def pipeline(trained_shop, dataset):
    model = ModelStore(trained_shop, "shop").get("fusion")
    return ModelLoader(trained_shop, dataset.catalog).pipeline(model)


class Talk:
    def __init__(self, clerk, history=()):
        self.clerk, self.history, self.dialogue = clerk, list(history), Dialogue()

    def __call__(self, *messages):
        """The items of the last reply."""
        for message in messages:
            said = self.clerk.answer(self.dialogue, message, self.history, 5)
            self.dialogue, self.reply, self.ids = said.dialogue, said.reply, said.item_ids
        self.wanted = self.dialogue.constraints
        return [self.clerk.catalog.item(item_id) for item_id in self.ids]


@pytest.fixture(scope="session")
def plain_talk(desk, dataset, pipeline):
    """Starts a conversation that only its wording steers."""
    return lambda: Talk(Clerk(desk, dataset.catalog, NO_MODELS, pipeline))


@pytest.fixture
def talk(desk, dataset, pipeline, pretrained):
    """A conversation with the real LLM and sentence encoder."""
    return Talk(Clerk(desk, dataset.catalog, AssistantSettings(), pipeline))
