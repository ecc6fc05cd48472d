"""`deck service`, and commands that find an older daemon. No test touches the real systemd."""

import json
import os
import shutil
import subprocess
from importlib.metadata import version

import psutil
import pytest
from typer.testing import CliRunner

from contract.errors import SetupError
from deck import systemd
from deck.cli import upgrade
from deck.cli.main import app
from deck.home import Daemon, Home, code_changed_at
from tests.deck.cli.fake_systemd import FakeSystemd
from tests.support.deck import COMMAND, embedding, eventually, new_deck

SECRET = 'a "b" $HOME `c` \\d ñ'


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def manager(tmp_path, monkeypatch):
    monkeypatch.setattr(systemd, "SYSTEM_UNITS", tmp_path / "systemd/user")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("DECK_HOME", str(tmp_path / 'my "deck" 100% $x'))
    fake = FakeSystemd(tmp_path / "systemd/user/deck.service")
    monkeypatch.setattr(systemd, "run", fake.run)
    yield fake
    fake.stop()


def make_older(deck):
    """As 0.1.0 publishes itself."""
    file = deck.home.folder / "daemon.json"
    published = json.loads(file.read_text())
    del published["settings"]["code_changed_at"], published["settings"]["version"]
    file.write_text(json.dumps(published))
    return published["pid"]


def test_version():
    assert command("--version").stdout == f"deck {version('grace-deck')}\n"


@pytest.mark.parametrize(
    ("its_version", "later_by", "is_older"),
    [("0.9.0", 1, True), ("0.10.0", -1, True), ("0.10.0", 1, False), ("1.0.0", -1, False)],
)
def test_a_daemons_version_counts_before_its_files_times(
    tmp_path, monkeypatch, capsys, its_version, later_by, is_older
):
    settings = {"version": its_version, "code_changed_at": str(code_changed_at() + later_by)}
    monkeypatch.setenv("DECK_HOME", str(tmp_path))
    monkeypatch.setattr(Home, "daemon", lambda _: Daemon("", 0, False, settings))
    monkeypatch.setattr(upgrade, "installed_version", lambda: "0.10.0")
    upgrade.replace_older_daemon()
    assert ("is older" in capsys.readouterr().err) == is_older


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize(("uid", "target"), [(0, "multi-user"), (1000, "default")])
def test_systemd_accepts_the_unit(manager, tmp_path, monkeypatch, uid, target):
    monkeypatch.setattr(os, "geteuid", lambda: uid)
    unit = command("service", "show", "--host", "::1", "--mtls").stdout
    assert f"WantedBy={target}.target" in unit
    assert " serve --host ::1 --port 8400 --mtls\n" in unit
    (file := tmp_path / "deck.service").write_text(unit)
    done = subprocess.run(
        ["systemd-analyze", "verify", *(["--user"] if uid else []), file],
        env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "deck.service" in done.stderr) == (0, False), done.stderr
    assert not manager.commands


def test_a_users_service_lingers_and_leaves_another_homes_unit_alone(manager, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(manager, "_start", lambda: None)
    with pytest.raises(SetupError, match="stopped again"):
        command("service", "install")
    assert {"loginctl enable-linger 1000", "systemctl --user enable deck.service"} <= {
        *manager.commands
    }
    monkeypatch.setenv("DECK_HOME", os.environ["DECK_HOME"] + "2")
    with pytest.raises(SetupError, match="is not for"):
        command("service", "install")
    assert json.loads(command("service", "remove", "--json").stdout) == {"removed": False}


@pytest.mark.slow
def test_from_a_background_daemon_through_an_upgrade_to_a_service_and_back(
    manager, monkeypatch, pod, api
):
    with new_deck({"POD": pod.url, "OTEL_SERVICE_NAME": SECRET}) as deck:
        for name, value in deck.env.items():
            monkeypatch.setenv(name, value)
        deck.point_at("${POD}", api.url)
        pod.behaviour = "stuck"
        busy = subprocess.Popen([*COMMAND, "embed", "hola"], env=deck.env)
        eventually(lambda: pod.calls)

        older = make_older(deck)
        assert "To restart it: deck stop" in command("user", "list").stderr
        busy.kill()
        busy.wait()
        eventually(lambda: deck.sql("SELECT FROM sys_log WHERE step_type = 'CANCEL'"))
        pod.reset()
        with monkeypatch.context() as other_shell:
            other_shell.delenv("WORKER_ASR_MODEL")
            assert "To restart it: deck stop" in command("user", "list").stderr
            with pytest.raises(SetupError, match="has WORKER_ASR_MODEL"):
                command("service", "install")
        assert deck.home.daemon().pid == older
        assert "Restarting DECK" in command("user", "list").stderr
        assert deck.home.daemon().pid != older
        assert command("user", "list").stderr == ""

        assert deck.url in command("service", "install", "--port", deck.port).stdout
        assert deck.home.daemon().pid == manager.process.pid
        assert psutil.Process(manager.process.pid).environ()["OTEL_SERVICE_NAME"] == SECRET
        assert SECRET not in command("service", "show").stdout
        assert (deck.home.folder / "service.env").stat().st_mode & 0o077 == 0

        older = make_older(deck)
        assert "restart deck.service" in command("user", "list").stderr
        assert deck.home.daemon().pid == older

        # A clean exit, which systemd does not restart. The next command has systemd start it.
        command("stop")
        assert manager.process.wait() == 0
        monkeypatch.delenv("POD")
        command("user", "list")
        assert deck.home.daemon().pid == manager.process.pid
        deck.owner.execute(embedding("hola"))
        assert pod.calls

        command("service", "remove")
        eventually(lambda: not deck.home.daemon_is_alive())
        assert not json.loads(command("service", "show", "--json").stdout)["installed"]
        assert not (deck.home.folder / "service.env").exists()


def test_installing_again_keeps_the_variables_that_this_shell_lacks(tmp_path):
    service = systemd.Service(tmp_path)
    service.variables_file.write_text('DECK_DATABASE_URL="host=db"\nWORKER_DEVICE="cpu"\n')
    assert [*service.variables({"WORKER_DEVICE": "cuda"}).values()] == [
        'DECK_DATABASE_URL="host=db"',
        'WORKER_DEVICE="cuda"',
    ]
