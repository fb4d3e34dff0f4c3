"""A server that refuses to start, or is stopped while it starts."""

import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from lastword.artifacts.models import ModelStore
from tests.serving.fixtures import copy_of
from tests.serving.live import eventually, free_port, is_running, titled

ARMS = ("--variant", "covisit")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--host", "0.0.0.0"], 2, "needs keys"),
        (["--variant", "nothing"], 2, "lastword train nothing"),
        (["--variant", "sasrec=lots"], 2, "sasrec=50"),
        (["--keep-live-days", "0"], 2, "--keep-live-days takes"),
        (["--gateways-per-node", "1"], 2, "need --ray and --redis"),
        (["--gateways-per-node", "1", "--ray", "auto", "--redis", "unix:///"], 2, "needs keys"),
        (["--retrain-every", "nightly"], 2, "--retrain-every can't be"),
        (["--redis", "localhost"], 2, "--redis takes a URL"),
        (["--redis", "redis://:hunter2@127.0.0.1:{port}"], 1, "Can't use the Redis"),
    ],
    ids=lambda value: str(value),
)
def test_a_bad_option_is_named(shop, lastword, arguments, code, cause):
    arguments = [argument.format(port=free_port()) for argument in arguments]
    done = lastword("serve", "--data", "shop", "--port", 0, *arguments, home=shop)
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr
    assert "hunter2" not in done.stderr and "Traceback" not in done.stderr


def test_a_taken_port_is_named(shop, lastword):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = lastword("serve", "--data", "shop", "--port", taken.getsockname()[1], home=shop)
    assert (done.returncode, "choose another --port" in done.stderr) == (1, True)


def test_a_corrupt_model_is_named_before_ray_starts(shop, lastword):
    file = shop.parts / ModelStore(shop, "shop").get("covisit").retrievers[0] / "items.json"
    file.write_text("[]")
    done = lastword("serve", "--data", "shop", "--port", 0, *ARMS, home=shop)
    assert (done.returncode, str(file) in done.stderr) == (1, True)
    assert "Starting Ray" not in done.stderr


def test_a_signal_during_the_start_leaves_nothing_behind(replayed_shop, tmp_path_factory):
    home = copy_of(replayed_shop, tmp_path_factory).root
    command = [sys.executable, "-m", "lastword", "serve", "--data", "shop", "--port", "0", *ARMS]
    with psutil.Popen([*command, "--home", home], stderr=subprocess.PIPE, text=True) as serve:
        try:
            eventually(lambda: titled(serve.children(), "gcs_server"), seconds=300)
            started = serve.children(recursive=True)
            serve.terminate()
            _, output = serve.communicate(timeout=120)
        finally:
            with suppress(psutil.NoSuchProcess):
                serve.kill()
    assert "Traceback" not in output
    assert not any(map(is_running, started))
    assert not (home / "servers" / "shop" / "scratch").exists()
