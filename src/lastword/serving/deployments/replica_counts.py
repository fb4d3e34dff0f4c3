"""How many replicas of each deployment run now, for gateways' queues and for `serve`'s output."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

import ray
from ray import serve

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


def follow_replicas(app_name: str, tell: Callable[[str, int], None]) -> Callable[[], None]:
    """Returns what stops it. While Serve's controller is down, the last counts stand."""
    stopped = threading.Event()

    def follow() -> None:
        steady: set[str] = set()
        while not stopped.is_set():
            with suppress(Exception):  # this thread must outlive any one failure
                # Serve's status takes 50 ms to read, so it is asked only while actors come and go.
                actors = {str(each) for each in ray.util.list_named_actors(all_namespaces=True)}
                if actors != steady:
                    steady = actors if _tell_counts(app_name, tell) else set()
            stopped.wait(_POLL_SECONDS)

    threading.Thread(target=follow, daemon=True).start()
    return stopped.set


def _tell_counts(app_name: str, tell: Callable[[str, int], None]) -> bool:
    """Says whether every replica is running."""
    steady = True
    for name, status in serve.status().applications[app_name].deployments.items():
        states = status.replica_states
        running = sum(count for state, count in states.items() if state == "RUNNING")
        tell(name, running)
        steady &= running == sum(states.values())
    return steady


def announce_replacements(app_name: str) -> Callable[[], None]:
    """Call it once all have started. A stage that scales may come back to that many, not fewer."""
    wanted: dict[str, int] = {}
    short: set[str] = set()

    def tell(name: str, count: int) -> None:
        if count < wanted.setdefault(name, count) and name not in short:
            short.add(name)
            log.warning(
                "One %s replica has died or stopped answering, and is being replaced.", name
            )
        elif count >= wanted[name] and name in short:
            short.remove(name)
            log.warning("The new %s replica is running.", name)

    return follow_replicas(app_name, tell)
