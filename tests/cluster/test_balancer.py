"""A real HAProxy before small HTTP servers, with no Ray."""

import socket
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from lastword.core.errors import LastwordError
from lastword.serving.host.balancer import balancer, haproxy_program
from lastword.serving.host.listener import address_of
from tests.serving.live import eventually


class SaysItsAddress(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = address_of(self.server.socket).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


def test_new_callers_follow_the_list_and_a_leaving_gateway_keeps_its_own(tmp_path_factory):
    try:
        haproxy_program()
    except LastwordError as error:
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("b")
    with ExitStack() as stack:
        old, new = (ThreadingHTTPServer(("127.0.0.1", 0), SaysItsAddress) for _ in range(2))
        for gateway in (old, new):
            threading.Thread(target=gateway.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(gateway.socket.close)
            stack.callback(gateway.shutdown)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        haproxy = stack.enter_context(balancer(listener, folder, folder / "output"))

        def routes_to(gateway):
            with suppress(OSError):
                haproxy.route_to([address_of(gateway.socket)])
                return True

        def caller():
            url = f"http://{address_of(listener)}"
            return stack.enter_context(httpx.Client(base_url=url, trust_env=False, verify=False))

        eventually(lambda: routes_to(old))
        early = caller()
        assert early.get("/").text == address_of(old.socket)
        assert routes_to(new)
        assert {caller().get("/").text for _ in range(4)} == {address_of(new.socket)}
        assert early.get("/").text == address_of(old.socket)
