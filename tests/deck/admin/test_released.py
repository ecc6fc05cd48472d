"""What a released DECK stored opens whole. `released/make.py` made each folder beside it."""

import json
import tarfile
import tempfile
from pathlib import Path

import pytest

from deck.admin.backup.restore import restore
from deck.home import Home
from tests.deck.admin.released.make import PASSPHRASE, read
from tests.deck.sherpa.support import Person, settled
from tests.support.audio import SENTENCES
from tests.support.deck import Deck
from tests.support.ledgers import hashing, post

RELEASES = [each.parent for each in Path(__file__).with_name("released").glob("*/answers.json")]


def unpack(release, folder):
    with tarfile.open(release / "home.tar.xz") as archive:
        archive.extractall(folder, filter="tar")


def restore_backup(release, folder):
    restore(Home(folder), release / "deck.backup", PASSPHRASE, print, take_over=False)


def within(found, expected):
    """`found`, without the fields that were added since."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {name: within(found[name], expected[name]) for name in found.keys() & expected}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(within, found, expected))
    return found


def check_its_recording_is_kept(deck, user):
    settled(deck, user, "summarise")
    deck.sql("UPDATE blobs SET expires_at = now()")
    post(deck.owner, "/v1/gc")
    (memory,) = user.memories(kind="recording")
    assert (memory["title"], memory["summary"]) == ("weather", memory["content"])
    assert user.found("ogg")[0] == memory["memory_id"]
    audio = SENTENCES[0].path.read_bytes()
    assert user.get(f"/memories/{memory['memory_id']}/file").content == audio
    assert not user.add_file("again.ogg", audio)["is_new"]
    (before,) = user.memory(memory, "/details")["segments"]
    user.edit(memory, content=memory["content"].replace("warm", "cold"))
    (after,) = user.memory(memory, "/details")["segments"]
    assert [each["start"] for each in after["words"]] == [each["start"] for each in before["words"]]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
@pytest.mark.parametrize("bring_back", [unpack, restore_backup])
def test_it_opens_whole_and_takes_new_work(release, bring_back, monkeypatch):
    for name in ("DECK_CONFIG", "DECK_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)
    known = json.loads((release / "answers.json").read_text())
    with tempfile.TemporaryDirectory(prefix="deck-") as folder:
        bring_back(release, Path(folder))
        deck = Deck(Path(folder))
        try:
            deck.start()
            with Person(deck.url, known["token"]) as user:
                for address, expected in known["answers"].items():
                    assert within(read(user, address), expected) == expected, address
                found = user.search("Which foods make me ill?")
                assert found["search_mode"] == "hybrid"
                assert "cacahuetes" in found["memories"][0]["content"]
                user.execute(hashing("new work"))
                check_its_recording_is_kept(deck, user)
            assert deck.vault.secrets() == {"office": "not-a-real-key"}
            assert deck.owner.token == known["owner_token"]
            assert post(deck.owner, "/v1/seal")["public_key"] == known["public_key"]
            deck.cli("verify")
        finally:
            deck.stop()
