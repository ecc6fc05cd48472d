"""The files that the manual's examples name."""

import shutil
from pathlib import Path

from PIL import Image
from skimage import data

from tests.deck.modules.documents.samples import INVOICE, pdf, picture, saved
from tests.docs.manual import ROOT
from tests.support import audio

CONTACTS = '[{"name": "Ana Ruiz", "phone": "612345679"}, {"phone": "+34 612 345 679"}]'
MINUTES = "We went over the budget. Ana will send the contract on Friday. Sales are up."
RENT = "Rent: 950 EUR"


def write_samples(folder: Path) -> None:
    speech = audio.samples(ROOT / "tests/audio/question.ogg")
    mp3 = audio.encode(speech, "mp3", "libmp3lame")
    files = {
        "carta.txt": b"Querida Ana, llego el lunes.",
        "contacts.json": CONTACTS.encode(),
        "interview.mp4": audio.video_with_audio(speech),
        "interviews/a.mp3": mp3,
        "invoice.pdf": pdf(INVOICE),
        "invoices/a.pdf": pdf(INVOICE),
        "lease.pdf": pdf([(30, 30, RENT)]),
        "letter.heic": (ROOT / "tests/deck/modules/documents/halves.heic").read_bytes(),
        "mail.txt": b"Your electricity bill is due on Monday.",
        "minutes.txt": MINUTES.encode(),
        "note.ogg": (ROOT / "examples/note.ogg").read_bytes(),
        "photo.jpg": saved(Image.fromarray(data.astronaut()), "jpeg"),
        "question.mp3": mp3,
        "scan.pdf": saved(picture(), "pdf", resolution=180),
        # The tests are already inside the environment that the real one would build.
        "run": b'#!/bin/sh\nexec "$@"\n',
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "run").chmod(0o755)
    shutil.copytree(ROOT / "examples", folder / "examples")
