"""A benchmark leaves no server behind."""

import os
import subprocess
import sys

import psutil

from tests.serving.live import is_running

BENCHMARK = """
import time
from pathlib import Path
from lastword.core.workspace import Workspace
from lastword.workflows.processes import child_server

with child_server(Workspace(Path.cwd()), "http.server", "0", "--bind", "127.0.0.1"):
    print("ready")
    time.sleep(100)
"""


def test_a_benchmark_that_gets_sigterm_stops_its_server(tmp_path):
    env = os.environ | {"PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-c", BENCHMARK]
    with psutil.Popen(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE) as benchmark:
        assert benchmark.stdout.readline() == b"ready\n"
        (server,) = benchmark.children()
        benchmark.terminate()
    left = is_running(server)
    if left:
        server.kill()
    assert not left
