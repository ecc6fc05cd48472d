"""A folder outlives a kill, retention, new keys and a move to another home, with real models."""

import base64

import pytest

from tests.deck.sherpa.memory.samples import INVOICE_LINES, paged, word_file
from tests.deck.sherpa.support import Person, settled
from tests.support.audio import SENTENCES
from tests.support.deck import eventually, new_deck, running_deck
from tests.support.ledgers import post

PASSPHRASE = {"DECK_BACKUP_PASSPHRASE": "a passphrase for the test"}
# Each file's content, its kind, and a word that only its content has.
FOLDER = {
    "forecast.ogg": (SENTENCES[0].path.read_bytes(), "recording", "sunny"),
    "journey.ogg": (SENTENCES[2].path.read_bytes(), "recording", "station"),
    "playtime.ogg": (SENTENCES[3].path.read_bytes(), "recording", "football"),
    "lease.pdf": (paged(["Terms"], ["The warehouse is let for a year."]), "document", "warehouse"),
    "manual.pdf": (paged(["Bleed the radiators every autumn."]), "document", "radiators"),
    "propuesta.docx": (word_file("Renovaremos el tejado en junio."), "document", "tejado"),
    "acta.docx": (word_file("Se aprueba cambiar el ascensor."), "document", "ascensor"),
    "abril.pdf": (paged(INVOICE_LINES), "invoice", "Peñalba"),
    "mayo.pdf": (paged(["Vidrios Ortega, S.A.", *INVOICE_LINES[1:]]), "invoice", "Ortega"),
}


@pytest.mark.slow
def test_every_file_is_found_and_opens_after_all_that_can_befall_it(tmp_path):
    backup = tmp_path / "deck.backup"
    with running_deck({}, PASSPHRASE) as deck, Person.of(deck) as ana:
        added = {name: ana.add_file(name, content) for name, (content, *_) in FOLDER.items()}
        eventually(lambda: ana.memories(status="ready") and ana.memories(status="reading"))
        deck.kill()
        deck.start()
        assert ana.memories(status="waiting,reading")
        for each in added.values():
            ana.once_read(each)
        settled(deck, ana)
        deck.sql("UPDATE blobs SET expires_at = now() - interval '1 day'")
        post(deck.owner, "/v1/gc")
        post(deck.owner, "/v1/keys/rotate")
        deck.cli("backup", backup)
        assert not any(content in deck.readable() for content, *_ in FOLDER.values())

    with new_deck(PASSPHRASE) as deck:
        (deck.home.folder / "master.key").unlink()
        deck.cli("restore", backup)
        deck.start()
        with Person(deck.url, ana.token, ana.user_id) as ana:
            assert len(ana.memories()) == len(FOLDER)
            for name, (content, kind, word) in FOLDER.items():
                memory = ana.memory(added[name])
                assert (memory["kind"], bool(memory["summary"])) == (kind, True), name
                assert ana.found(name)[0] == ana.found(word)[0] == memory["memory_id"], name
                assert ana.get(f"/memories/{memory['memory_id']}/file").content == content
                assert any(ana.memory(memory, "/details").values()) or name.endswith("docx")
            exported = deck.cli("user", "export", ana.user_id).stdout
            sound = base64.b64encode(FOLDER["forecast.ogg"][0]).decode()
            assert sound in exported
        deck.cli("user", "erase", ana.user_id, "--yes")
        assert not any(any(x.read_bytes()) for x in deck.home.data.rglob("*/*") if x.is_file())
