"""Keeps the balancer's list of gateways as Ray Serve has it, and stops them in good order."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ray import serve

from lastword.core.errors import LastwordError
from lastword.serving.deployments.gateway import DRAIN_SECONDS
from lastword.serving.host.balancer import Balancer

_POLL_SECONDS = 1.0
_ASK_SECONDS = 5.0
_START_SECONDS = 60


@contextmanager
def routed(app_name: str, balancer: Balancer) -> Iterator[None]:
    """While Ray gives no list, the last one stands, and the balancer's own checks go on."""
    started, stopped = threading.Event(), threading.Event()

    async def follow() -> None:
        gateways = serve.get_app_handle(app_name)
        while not stopped.is_set():
            with suppress(Exception):  # a gateway has just died, and Serve has yet to drop it
                asked = gateways.broadcast("address")
                balancer.route_to(await asked.results_async(timeout_s=_ASK_SECONDS))
                started.set()
            await asyncio.sleep(_POLL_SECONDS)
        with suppress(OSError):
            balancer.route_to([])
        with suppress(Exception):  # Serve ends those that did not hear this
            finishing = gateways.broadcast("finish")
            await finishing.results_async(timeout_s=DRAIN_SECONDS + 5, return_exceptions=True)

    follower = threading.Thread(target=lambda: asyncio.run(follow()), daemon=True)
    follower.start()
    try:
        if not started.wait(_START_SECONDS):
            raise LastwordError("HAProxy did not start. See haproxy.log beside the server's log.")
        yield
    finally:
        stopped.set()
        follower.join(DRAIN_SECONDS + 15)
