"""The first thing a new user runs, on a machine that can have no pretrained model."""

import re

import pytest


@pytest.mark.slow
def test_the_demo_says_what_it_lacks_and_goes_on_to_a_real_answer(lastword, tmp_path):
    no_models = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = lastword("demo", "--once", "--port", "0", home=tmp_path / "home", env=no_models)
    assert done.returncode == 0, done.stderr
    assert "Going on with semantic-lm" in done.stderr
    assert "Going on with word hashing" in done.stderr
    assert "semantic-lm recommends (decided by: lm" in done.stdout
    assert len(re.findall(r"^  \d\. \w+ ", done.stdout, re.MULTILINE)) == 5
    assert re.search(r"are at http://127\.0\.0\.1:\d+", done.stdout)
