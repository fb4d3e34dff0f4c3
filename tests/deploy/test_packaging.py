"""The wheel's contents, and installs from a wheel and from git that run away from the checkout."""

import os
import shutil
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.deploy.programs import CHECKOUT, output_of, program

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
# With this environment's setuptools, and nothing from an index.
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")
USERS_FILES = ["training/__init__.py", "lastword/__init__.py", "serving.py", "ray.py", "cli.py"]
USERS_FILES += ["lastword.py", "api.py", "recommender.py", "redis.py", "torch.py", "random.py"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, as a build leaves files behind and an old one's would get into the wheel."""
    copy = tmp_path_factory.mktemp("source")
    leftovers = shutil.ignore_patterns("__pycache__", "*.egg-info", ".*")
    shutil.copytree(CHECKOUT / "src", copy / "src", ignore=leftovers)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    output_of(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, source)
    return next(folder.iterdir())


@pytest.fixture
def git_url():
    """Of the last commit."""
    program("git")
    return f"git+{CHECKOUT.as_uri()}"


def test_the_wheel_holds_every_file_of_the_package_and_no_other(source, wheel):
    files = [path for path in (source / "src" / "lastword").rglob("*") if path.is_file()]
    assert {".yaml", ".lua", ".html", ".js", ".css", ".jinja"} <= {path.suffix for path in files}
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(source / "src").as_posix() for path in files}


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_an_install_runs_the_demo_beside_files_with_clashing_names(origin, request, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "no-models")}
    root, project = tmp_path / "venv", tmp_path / "project"
    venv.create(root, symlinks=True)
    python = root / "bin" / "python"
    # It borrows the dependencies. Their folder's own .pth files, such as the checkout's, don't run.
    packages = next(root.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = ["-m", "pip", "install", "--ignore-installed", *OFFLINE]
    output_of(python, *install, request.getfixturevalue(origin), env=environment, cwd=root)
    where = "import lastword; print(*lastword.__path__)"
    found = output_of(python, "-c", where, env=environment, cwd=root)
    assert Path(found.strip()) == packages / "lastword"

    for name in USERS_FILES:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("open(__file__ + '.imported', 'w'); raise SystemExit(9)")
    demo = [root / "bin" / "lastword", "demo", "--once", "--port", "0"]
    assert "recommends (decided by: lm" in output_of(*demo, env=environment, cwd=project)
    assert not list(project.rglob("*.imported"))
    assert (project / "lastword-home").is_dir()
