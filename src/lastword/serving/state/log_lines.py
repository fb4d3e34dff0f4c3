"""Takes warnings through Redis, from nodes without the workspace to the server's log."""

import logging
import socket
from contextlib import suppress
from logging.handlers import QueueHandler, QueueListener
from queue import SimpleQueue
from typing import Any

import redis

from lastword.serving.state.connection import connect, key

_MOST_LINES = 1000


def forwarding_handler(redis_url: str, dataset: str) -> logging.Handler:
    """It sends from a thread, so that no request waits for Redis."""
    queue: SimpleQueue[logging.LogRecord] = SimpleQueue()
    QueueListener(queue, _Sender(connect(redis_url), key(dataset, "log-lines"))).start()
    return QueueHandler(queue)


def take_lines(client: Any, dataset: str) -> list[str]:
    return client.lpop(key(dataset, "log-lines"), _MOST_LINES) or []


class _Sender(logging.Handler):
    def __init__(self, client: Any, name: str) -> None:
        super().__init__()
        self._client, self._key = client, name

    def emit(self, record: logging.LogRecord) -> None:
        line = f"On {socket.gethostname()}: {record.getMessage()}"
        with suppress(redis.RedisError):  # the node's own log has the line too
            writes = self._client.pipeline().rpush(self._key, line)
            writes.ltrim(self._key, -_MOST_LINES, -1).execute()
