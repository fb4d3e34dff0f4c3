"""A loopback server with the layout of Amazon'23's, which misbehaves on request."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        fault = self.server.faults.pop(0) if self.server.faults else None
        start = int(self.headers.get("range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        start = 0 if fault == "no ranges" else start
        content = self.server.files.get(self.path)
        if content is None or isinstance(fault, int) or start >= len(content):
            return self.send_error(404 if content is None else fault or 416)
        body = b"<html>Sign in</html>" if fault == "page" else content[start:]
        self.send_response(206 if start else 200)
        if fault != "cut, no length":
            self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:20] if fault in ("cut", "cut, no length") else body)

    def log_message(self, *_):
        pass


@contextmanager
def mirror_of(files):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.faults, server.starts = files, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
