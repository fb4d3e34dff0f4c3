"""A Redis that someone else runs, with the limits that such services set."""

import os
import socket
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import redis

from lastword.core.errors import ArtifactError, LastwordError
from lastword.serving.host.private_redis import private_redis
from lastword.serving.state.connection import FORMAT, check_redis, connect, hashed, key
from tests.deploy.programs import DEPLOY, program
from tests.serving.live import eventually, free_port


def free_cluster_port():
    """A cluster node also listens 10,000 above its port, which Redis 6 can't change."""
    while True:
        port = free_port() - 10_000
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@contextmanager
def their_redis(folder, *flags, port=None):
    port = port or free_port()
    command = [
        program("redis-server"),
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
        *flags,
    ]
    url = f"redis://127.0.0.1:{port}"

    def answers():
        with suppress(redis.ConnectionError):
            return connect(url).ping()

    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(answers)
            yield url
        finally:
            process.kill()


def test_a_redis_cluster_is_refused_at_the_start(tmp_path):
    cluster = their_redis(tmp_path, "--cluster-enabled", "yes", port=free_cluster_port())
    with cluster as url, pytest.raises(LastwordError, match="cluster mode"):
        check_redis(url, "shop")


def test_an_older_format_is_raised_and_a_newer_one_left_alone(tmp_path):
    with their_redis(tmp_path) as url, connect(url) as client:
        client.mset({key("old", "format"): 1, key("new", "format"): FORMAT + 1})
        check_redis(url, "old")
        with pytest.raises(ArtifactError, match="newer Lastword"):
            check_redis(url, "new")
        stamps = client.mget(key("old", "format"), key("new", "format"))
    assert stamps == [str(FORMAT), str(FORMAT + 1)]


def content(url):
    with connect(url) as client:
        histories = client.keys(key("shop", "history:*"))
        return {
            "keys": sorted(client.keys(key("shop", "*"))),
            "histories": {name: client.zrange(name, 0, -1, withscores=True) for name in histories},
            "stream": client.xrange(key("shop", "stream:events")),
            "expires": 0 < client.ttl(key("shop", "passing")) <= 600,
            "stays": client.ttl(key("shop", "stream:events")),
        }


def test_a_backup_and_a_restore_need_no_administrators_command(trained_shop, tmp_path):
    cli, archive = program("redis-cli"), tmp_path / "backup.tar"
    banned = ("SYNC", "PSYNC", "CONFIG", "SAVE", "BGSAVE", "KEYS")
    with their_redis(tmp_path) as url, connect(url) as client, client.pipeline() as writes:
        for user in range(1100):
            writes.zadd(key("shop", f"history:{hashed(str(user))}"), {f"é\r\n\0{user}": user})
        writes.xadd(key("shop", "stream:events"), {"row": "$1\n"})
        writes.set(key("shop", "passing"), "soon gone", ex=600).set("another:app", "theirs")
        writes.execute()
        before = content(url)
        rules = ["on", ">secret", "~*", "+@all", *(f"-{name}" for name in banned)]
        client.execute_command("ACL SETUSER", "tenant", *rules)
        tenant = url.replace("//", "//tenant:secret@")
        variables = {"LASTWORD_HOME": str(trained_shop.root), "LASTWORD_REDIS": tenant}

        def back_up():
            with archive.open("wb") as sink:
                command = [DEPLOY / "backup.sh", "shop"]
                return subprocess.run(command, env=os.environ | variables, stdout=sink).returncode

        assert back_up() == 0
        with tarfile.open(archive) as files:
            commands = files.extractfile("servers/shop/redis/appendonly.aof").read()
        assert b"another:app" not in commands
        client.flushall()
        subprocess.run([cli, "-u", tenant, "--pipe"], input=commands, check=True)
        assert content(url) == before and before["expires"] and len(before["keys"]) == 1102
        client.execute_command("ACL SETUSER", "tenant", "-dump")
        assert back_up() == 2

    (tmp_path / "own").mkdir()
    (tmp_path / "own/appendonly.aof").write_bytes(commands)
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as short,
        private_redis(tmp_path / "own", Path(short)) as url,
    ):
        assert content(url) == before
