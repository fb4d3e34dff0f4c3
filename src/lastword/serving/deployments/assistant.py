"""A replica's side of the assistant. It has a thread of its own, and loads at first use."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lastword.recommender.errors import InputError, LastwordError
from lastword.recommender.llm.backends import Backends
from lastword.serving.deployments.mirror import Mirror
from lastword.serving.deployments.replica import prepare_replica
from lastword.serving.deployments.sources import from_workspace
from lastword.serving.settings import Wiring
from lastword.serving.state.connection import Unavailable

if TYPE_CHECKING:
    from lastword.recommender.assistant.desk import Desk

log = logging.getLogger(__name__)

_CATCH_UP_SECONDS = 2.0
_LM_SECONDS = 60.0


class AssistantRunner:
    def __init__(self, wiring: Wiring, mirror: Mirror[Any]) -> None:
        self._wiring, self._mirror = wiring, mirror
        self._thread = ThreadPoolExecutor(1)

    async def run(self, position: int, method: str, arguments: tuple[Any, ...]) -> Any:
        """Returns the errors that a caller should see, which Ray would wrap if they were raised."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._run, position, method, arguments)

    def _run(self, position: int, method: str, arguments: tuple[Any, ...]) -> Any:
        from lastword.recommender.networks.hub import ModelUnavailable  # loads torch

        if position > self._mirror.view.position:
            self._mirror.catch_up(position, _CATCH_UP_SECONDS)
        try:
            return getattr(self._desk, method)(self._mirror.view.catalog, *arguments)
        except ModelUnavailable as error:
            return Unavailable(str(error))
        except LastwordError as error:
            return (InputError if isinstance(error, InputError) else Unavailable)(str(error))
        except Exception:
            log.exception("The assistant failed in %s.", method)
            return LastwordError("The assistant failed. The server's log has the cause.")

    @cached_property
    def _desk(self) -> "Desk":
        from lastword.recommender.assistant.desk import Desk

        wiring, backends = self._wiring, Backends(self._wiring.llm_servers)
        return Desk(wiring.workspace, wiring.dataset(), backends, True, _LM_SECONDS)


class Assistant:
    """Its own deployment, beside the workspace, for a server whose LM replicas can't see that."""

    def __init__(self, wiring: Wiring) -> None:
        # Loads torch now. Later, that could hold up the health checks until Serve gave up.
        from lastword.recommender.threads import suit_small_batches

        prepare_replica(wiring)
        suit_small_batches()
        mirror = Mirror(wiring, from_workspace(wiring), lambda loader, model: model, 0)
        mirror.start()
        self._runner = AssistantRunner(wiring, mirror)

    async def assist(self, position: int, method: str, arguments: tuple[Any, ...]) -> Any:
        return await self._runner.run(position, method, arguments)
