"""Follows docs/extending.md on a copy of the package."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
GUIDE = (CHECKOUT / "docs" / "extending.md").read_text("utf-8")


@pytest.mark.slow
def test_the_guide_adds_a_retriever_and_a_decider(shop, lastword, tmp_path):
    package = shutil.copytree(CHECKOUT / "src" / "lastword", tmp_path / "src" / "lastword")
    files = re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", GUIDE, re.DOTALL)
    assert len(files) == 6
    for name, text in files:
        with (package / name).open("a") as file:
            file.write(text)

    for command in re.findall(r"^lastword (.*)", GUIDE, re.MULTILINE):
        done = lastword(*shlex.split(command), home=shop, env={"PYTHONPATH": str(package.parent)})
        assert done.returncode == 0, done.stderr

    (record,) = json.loads(done.stdout)["results"]
    assert record["variant"] == "mine"
    assert record["metrics"]["hit@10"] > 0.05
