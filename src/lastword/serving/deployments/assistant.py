"""The assistant's deployment, so that a chat holds up no slate. All of it loads at first use."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from lastword.artifacts.models import Model
from lastword.core.errors import InputError, LastwordError
from lastword.serving.replica.prepare import prepare_replica
from lastword.serving.replica.shop import Shop
from lastword.serving.replica.state import ReplicaState
from lastword.serving.settings import DatasetVersion, ServerSpec
from lastword.serving.state.connection import Unavailable

if TYPE_CHECKING:
    from lastword.assistant.service import AssistantService

log = logging.getLogger(__name__)

_CATCH_UP_SECONDS = 2.0
_LM_SECONDS = 60.0


class Assistant:
    def __init__(self, spec: ServerSpec) -> None:
        prepare_replica(spec)
        self._spec = spec
        self._thread = ThreadPoolExecutor(1)
        self._service: tuple[Shop[Model], AssistantService] | None = None

    async def assist(
        self, version: DatasetVersion, position: int, method: str, arguments: tuple[Any, ...]
    ) -> Any:
        """Returns the errors that a caller should see, which Ray would wrap if they were raised."""
        work = partial(self._run, version, position, method, arguments)
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    @cached_property
    def _state(self) -> ReplicaState[Model]:
        state = ReplicaState[Model](self._spec, lambda shop, model: model, 0)
        state.start()
        return state

    def _run(
        self, version: DatasetVersion, position: int, method: str, arguments: tuple[Any, ...]
    ) -> Any:
        from lastword.nn.hub import ModelUnavailable  # loads torch

        try:
            shop = self._state.open(version)
            self._state.catch_up(shop, position, _CATCH_UP_SECONDS)
            return getattr(self._service_of(shop), method)(shop.view.catalog, *arguments)
        except ModelUnavailable as error:
            return Unavailable(str(error))
        except LastwordError as error:
            return (InputError if isinstance(error, InputError) else Unavailable)(str(error))
        except Exception:
            log.exception("The assistant failed in %s.", method)
            return LastwordError("The assistant failed. The server's log has the cause.")

    def _service_of(self, shop: Shop[Model]) -> "AssistantService":
        from lastword.assistant.service import AssistantService
        from lastword.nn.threads import suit_small_batches

        if self._service is None or self._service[0] is not shop:
            suit_small_batches()
            workspace, dataset = self._spec.workspace, self._spec.dataset(shop.version)
            service = AssistantService(workspace, dataset, shop.loader.backends, True, _LM_SECONDS)
            self._service = shop, service
        return self._service[1]
