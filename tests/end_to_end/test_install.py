"""Installs outside the checkout. The new environments borrow this one's third-party packages."""

import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.slow


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def source(tmp_path):
    """The working tree's files in a repository of their own."""
    source = tmp_path / "source"
    for name in ("gcn", "infra", "tasks", "flows"):
        shutil.copytree(CHECKOUT / name, source / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *command, cwd=source)
    return source


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_command_runs_beside_a_users_modules_of_the_same_names(
    terminal, source, tmp_path, origin
):
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    python = environment / "bin/python"
    packages = Path(call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    pip = (python, "-m", "pip", "-q")
    offline = ("--no-deps", "--no-build-isolation", "--no-index")
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        call(*pip, "wheel", *offline, "--wheel-dir", tmp_path, source)
        (requirement,) = tmp_path.glob("gcnflow-*.whl")
    call(*pip, "install", *offline, "--ignore-installed", requirement)
    shutil.rmtree(source)
    assert call(python, "-P", "-c", "import flows; print(flows.__file__)").startswith(str(packages))

    for name in ("tasks.py", "gcn.py", "flows/__init__.py", "infra/__init__.py"):
        (terminal.folder / name).parent.mkdir(exist_ok=True)
        (terminal.folder / name).write_text(f"raise SystemExit('imported the user\\'s {name}')")
    terminal.program = environment / "bin/gcnflow"
    assert terminal.json("run", "digits")["registered"]["promoted"]
