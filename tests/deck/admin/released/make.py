"""Makes a release's home, its backup, and the answers that the release gave about them.

Run it with that release's checkout as PYTHONPATH: `python -P make.py FOLDER`. Every key and token
in the result was made for it, and opens nothing else.
"""

import hashlib
import json
import sys
import tarfile
from pathlib import Path

from tests.deck.sherpa.support import Person, settled
from tests.support.audio import SENTENCES
from tests.support.batches import finished, submit
from tests.support.deck import embedding, new_deck, speech
from tests.support.ledgers import hashing, post, tamper

PASSPHRASE = "contraseña de prueba"
# These name the machine, or the process that has ended.
LEFT_OUT = (".log", ".lock", ".opts", ".pid", "daemon.json")


def keep(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if member.name.endswith(LEFT_OUT) else member


def fill(deck, user):
    """Gives the addresses at which all of it can be read."""
    replies = [
        user.execute(speech(SENTENCES[0].path.read_bytes(), {"word_timestamps": True})),
        user.execute(hashing("¿Dónde está la factura? " * 4000)),
    ]
    transcript = replies[0]["storage"]["output_ref"]
    post(user, "/memories/recordings", transcript_ref=transcript, name="weather.ogg")
    post(deck.owner, "/v1/keys/rotate")
    replies.append(user.execute(embedding("After the keys were rotated")))
    user.remember("Soy alérgica a los cacahuetes", metadata={"topics": ["salud"]})
    user.say("La reunión es el jueves")
    batch = submit(user, [hashing("uno"), hashing("dos"), {"not": "a request"}])
    finished(user, batch)
    settled(deck, user)
    post(deck.owner, "/v1/audit")
    post(deck.owner, "/v1/seal")
    # So that the content is still there whenever the tests run.
    tamper(deck, "UPDATE blobs SET expires_at = '2200-01-01'")
    refs = [
        row["ref"] for row in deck.sql("SELECT ref FROM blobs WHERE user_id = %s", user.user_id)
    ]
    return [
        "/memories",
        # As time passes, DECK adds signals of its own to the whole list.
        "/events?event_type=user_message_submitted",
        f"/v1/batches/{batch}",
        f"/v1/batches/{batch}/results",
        *(f"/v1/traces/{reply['envelope']['trace_id']}" for reply in replies),
        *(f"/v1/content?ref={ref}" for ref in refs),
    ]


def read(user, address):
    reply = user.get(address).raise_for_status()
    if address.startswith("/v1/content"):
        return hashlib.sha256(reply.content).hexdigest()
    return [json.loads(line) for line in reply.content.splitlines()]


def main(folder):
    folder.mkdir()
    with new_deck({"DECK_BACKUP_PASSPHRASE": PASSPHRASE}) as deck:
        deck.configure({"audit": {"reviews_per_hour": 0}})
        deck.vault.set("office", "not-a-real-key")
        deck.start()
        user = Person.of(deck, "user@example.com")
        answers = {address: read(user, address) for address in fill(deck, user)}
        known = {"token": user.token, "owner_token": deck.owner.token, "answers": answers}
        known["public_key"] = post(deck.owner, "/v1/seal")["public_key"]
        (folder / "answers.json").write_text(json.dumps(known, indent=1) + "\n")
        deck.cli("backup", folder / "deck.backup")
        deck.stop()
        with tarfile.open(folder / "home.tar.xz", "w:xz", preset=9) as archive:
            archive.add(deck.home.folder, ".", filter=keep)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
