"""One listening socket, which `serve` opens and lends to every gateway replica.

The kernel spreads connections over the replicas, so no proxy stands in a request's way, and
connections wait rather than fail while a replica is replaced. The line over which a replica
got the socket stays open: when it closes, for whatever reason, the replica lets go of the port.
"""

import errno
import resource
import socket
import threading
from contextlib import suppress
from pathlib import Path

from lastword.core.errors import InputError, LastwordError

_SOCKET_NAME = "listener.sock"
_DRAIN_SECONDS = 20
_OPEN_FILES = 10_240  # the most that every macOS grants


def allow_many_connections() -> None:
    """For this process and its children. macOS starts with 256 open files, fewer than we admit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def open_port(host: str, port: int, shared: bool = False) -> socket.socket:
    """Several processes of one user may each open a port that is `shared`."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return socket.create_server(address, family=family, backlog=2048, reuse_port=shared)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise LastwordError(
                f"Port {port} on {host} is in use. Stop what holds it, or choose another --port."
            ) from error
        raise InputError(
            f"Can't listen on {host!r}, port {port} ({error}). Check --host and --port."
        ) from error


def address_of(listener: socket.socket) -> str:
    """HOST:PORT, as a URL has it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class SharedListener:
    """Lends the listening socket to whoever asks, until it is closed."""

    def __init__(self, listener: socket.socket, scratch: Path) -> None:
        self._listener = listener
        self._lines: list[socket.socket] = []
        self._closing = threading.Event()
        self._service = socket.socket(socket.AF_UNIX)
        self._service.bind(str(scratch / _SOCKET_NAME))
        self._service.listen()
        self._service.settimeout(0.2)
        self._lender = threading.Thread(target=self._lend, daemon=True)
        self._lender.start()

    def close(self) -> None:
        """Tells the gateways to stop, and waits for their requests to end."""
        self._closing.set()
        self._lender.join()
        self._service.close()
        self._listener.close()
        for line in self._lines:
            with suppress(OSError):
                line.shutdown(socket.SHUT_WR)
        for line in self._lines:
            with line, suppress(OSError):
                line.settimeout(_DRAIN_SECONDS)
                line.recv(1)
        self._lines.clear()

    def _lend(self) -> None:
        while not self._closing.is_set():
            with suppress(OSError):  # nobody came, or a replica died as it asked
                line, _ = self._service.accept()
                self._lines.append(line)
                socket.send_fds(line, [b"1"], [self._listener.fileno()])


def borrow(scratch: Path) -> tuple[socket.socket, socket.socket]:
    """The listening socket, and the line to close once the borrower has stopped using it."""
    line = socket.socket(socket.AF_UNIX)
    line.connect(str(scratch / _SOCKET_NAME))
    _, descriptors, _, _ = socket.recv_fds(line, 1, 1)
    listener = socket.socket(fileno=descriptors[0])
    listener.set_inheritable(False)
    line.setblocking(False)
    return listener, line
