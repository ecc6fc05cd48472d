"""Extras in a toy clone, with the real `./run` and pip. Every package is a local file."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from contract.runtime import installer
from contract.runtime.extras import Extra

ROOT = Path(__file__).parents[3]
WANT = """
from contract.runtime.extras import Extra
extra = Extra("{0}", ("toy_{0}",))
print(extra.missing())
extra.require(print)
import toy_{0}
"""


def wheel(folder, name):
    info = f"{name}-1.dist-info"
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", "")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")


@pytest.fixture
def clone(tmp_path):
    """As `./run` leaves it, but for the base libraries, which are this environment's."""
    shutil.copytree(ROOT / "contract", tmp_path / "contract")
    for package in ("deck", "ledger", "media", "providers", "worker"):
        (tmp_path / package).mkdir()
    shutil.copy(ROOT / "run", tmp_path)
    extras = "".join(f'{name} = ["toy_{name}"]\n' for name in ("voice", "dev"))
    (tmp_path / "pyproject.toml").write_text(f"[project.optional-dependencies]\n{extras}")
    (tmp_path / "constraints.txt").touch()
    venv = tmp_path / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    libraries = Path(pytest.__file__).parents[1]
    (next(venv.glob("lib/*/site-packages")) / "toy.pth").write_text(f"{tmp_path}\n{libraries}\n")
    pins = 'echo "$PWD $(cat run pyproject.toml constraints.txt | cksum)" >.venv/pins'
    subprocess.run(pins, shell=True, cwd=tmp_path, check=True)
    (venv / "constraints.txt").touch()
    (venv / "extras").write_text("worker\n")
    return tmp_path


def start(clone, *command, **variables):
    env = {"PATH": os.environ["PATH"], "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(clone)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(["./run", *command], cwd=clone, env=env | variables, **pipes)


def run(clone, *command):
    return start(clone, *command).communicate()[0]


def test_an_extra_arrives_once_when_first_wanted_and_a_failure_is_tried_again(clone):
    want = ("python", "-c", WANT.format("voice"))
    assert f"{clone}/.venv/install.log has the cause" in run(clone, *want)
    wheel(clone, "toy_voice")
    twins = [start(clone, *want) for _ in range(2)]
    assert [twin.wait() for twin in twins] == [0, 0]
    assert "Installing the [voice] extra" in "".join(twin.communicate()[0] for twin in twins)
    assert (clone / ".venv/extras").read_text().split() == ["worker", "voice"]
    assert run(clone, *want) == "None\n"


def test_the_test_tools_bring_every_extra_and_other_commands_none(clone):
    for name in ("toy_voice", "toy_dev"):
        wheel(clone, name)
    assert run(clone, "python", "-c", "print(1)") == "1\n"
    assert "Installing the development tools" in run(clone, "python", "-m", "benchmarks")
    assert run(clone, "python", "-c", "import toy_voice, toy_dev") == ""
    assert "Installing" not in run(clone, "python", "-m", "benchmarks")


def test_an_extra_that_was_cut_short_is_installed_again_at_the_environments_own_pins(clone):
    wheel(clone, "toy_voice")
    with zipfile.ZipFile(next(clone.glob("*.whl"))) as archive:
        archive.extract("toy_voice-1.dist-info/METADATA", next(clone.glob(".venv/lib/*/site*")))
    pulled = "echo toy_voice==2 >constraints.txt; python -m contract.runtime.installer voice"
    assert run(clone, "sh", "-c", f"{pulled} && python -c 'import toy_voice'") == ""


def test_an_environment_that_cannot_be_written_uses_what_it_has_or_names_the_command(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(installer, "_RECORD", tmp_path / "out of reach")
    monkeypatch.setattr(installer, "_is_own_environment", lambda: True)
    Extra("voice", ("json",)).require(pytest.fail)
    assert Extra("voice", ("absent",)).missing().endswith("run: ./run --install voice")


def test_an_upgrade_keeps_the_extras_and_first_commands_build_once(clone):
    fake_pip = clone / "fakes/pip/__main__.py"
    fake_pip.parent.mkdir(parents=True)
    fake_pip.with_name("__init__.py").touch()
    fake_pip.write_text("import sys; print(sys.argv[-1], file=open('calls', 'a'))")
    (clone / "fakes/venv.py").touch()
    (clone / ".venv/extras").write_text("voice\n")
    (clone / "constraints.txt").write_text("toy_voice==2\n")
    twins = [start(clone, "true", PYTHONPATH=str(clone / "fakes")) for _ in range(2)]
    assert [twin.communicate() and twin.returncode for twin in twins] == [0, 0]
    assert (clone / "calls").read_text() == f"{clone}[voice]\n"
    assert (clone / ".venv/constraints.txt").read_text() == "toy_voice==2\n"
    assert run(clone, "--install", "voice") == ""
    assert "invalid choice" in run(clone, "--install", "vioce")


def test_the_owners_own_environment_is_left_alone_and_told_the_command(clone):
    wheel(clone, "toy_voice")
    said = run(clone, sys.executable, "-c", WANT.format("voice"))
    assert said.endswith("In your clone of DECK, run: pip install '.[voice]'\n")


def test_a_changed_file_is_compiled_though_python_writes_no_cache(clone):
    (clone / ".venv/compiled").touch()
    os.utime(clone / ".venv/compiled", (0, 0))
    (clone / "deck/new.py").touch()
    run(clone, "true")
    assert list(clone.glob("deck/__pycache__/new.*.pyc"))


@pytest.mark.parametrize(
    ("source", "url"),
    [
        ({"url": "file:///deck.whl", "archive_info": {}}, "file:///deck.whl"),
        (
            {"url": "file:///deck", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "git+file:///deck@abc",
        ),
    ],
)
def test_the_command_names_what_deck_was_installed_from(tmp_path, monkeypatch, source, url):
    (info := tmp_path / "grace_deck-1.dist-info").mkdir()
    (info / "direct_url.json").write_text(json.dumps(source))
    monkeypatch.syspath_prepend(tmp_path)
    advice = Extra("toys", ("absent.too",)).missing()
    assert advice.endswith(f"Run: pip install 'grace-deck[toys] @ {url}'")


def test_the_code_and_pyproject_name_the_same_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    files = [file for top in ("contract", "deck", "worker") for file in (ROOT / top).rglob("*.py")]
    named = {name for file in files for name in re.findall(r'\bExtra\("(\w+)"', file.read_text())}
    assert named == project["optional-dependencies"].keys() - {"dev"}
