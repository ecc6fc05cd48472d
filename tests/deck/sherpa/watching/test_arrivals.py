"""Which files count as whole."""

import os

import pytest

from deck.sherpa.watching import arrivals as module
from deck.sherpa.watching.arrivals import Arrivals, Changed


class Clock:
    now = 0

    def monotonic(self):
        return self.now


@pytest.fixture
def after(monkeypatch):
    """Lets some seconds pass, and gives the names of the files that are then whole."""
    monkeypatch.setattr(module, "time", clock := Clock())

    def wait(seconds, arrivals):
        clock.now += seconds
        return [each.path.name for each in arrivals.finished()]

    return wait


def scanned(folder, left_out=()):
    arrivals = Arrivals(folder, left_out, quiet_s=10)
    arrivals.scan()
    return arrivals


def test_a_file_waits_until_it_stays_the_same(tmp_path, after):
    (file := tmp_path / "a.txt").write_text("One")
    arrivals = scanned(tmp_path)
    assert after(9, arrivals) == []
    file.write_text("One, two")  # With no notice, as on a network share.
    assert after(2, arrivals) == []
    assert after(10, arrivals) == ["a.txt"]
    arrivals.taken(*arrivals.finished())
    arrivals.scan()
    assert after(10, arrivals) == []


def test_a_file_waits_while_it_is_open_to_write(tmp_path, after):
    with (tmp_path / "a.txt").open("w") as writing:
        print("Stalled", file=writing, flush=True)
        arrivals = scanned(tmp_path)
        assert after(100, arrivals) == []
    with (tmp_path / "a.txt").open():
        assert after(10, arrivals) == ["a.txt"]


def test_clutter_links_and_other_folders_files_are_left_out(tmp_path, after):
    folder = tmp_path / "in"
    names = [".a.pdf.Xy12", "~$a.docx", ".~lock.a.odt#", "a.pdf.crdownload", "a.ogg.PART", "a.txt~"]
    names += ["Thumbs.db", ".git/config", "@eaDir/a.jpg", "hers/a.pdf", "../secret/master.key"]
    for name in [*names, "año/kept.pdf"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("Some words")
    (folder / "empty.pdf").touch()
    os.mkfifo(folder / "pipe")
    (folder / "key").symlink_to(tmp_path / "secret/master.key")
    (folder / "keys").symlink_to(tmp_path / "secret")
    arrivals = scanned(folder, [folder / "hers"])
    arrivals.notice(folder / name for name in [*names[:-1], "pipe", "key", "keys", "hers"])
    assert after(10, arrivals) == ["kept.pdf"]


def test_a_file_is_not_read_through_a_link_or_after_a_change(tmp_path, after):
    for folder in ("in/sub", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.txt").write_text("Some words")
    arrivals = scanned(tmp_path / "in")
    after(10, arrivals)
    (arrival,) = arrivals.finished()
    with arrival.open() as file:
        arrival.path.write_text("Other, longer words")
        with pytest.raises(Changed):
            arrival.check(file)
    (tmp_path / "in/sub").rename(tmp_path / "gone")
    (tmp_path / "in/sub").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(NotADirectoryError):
        arrival.open()
