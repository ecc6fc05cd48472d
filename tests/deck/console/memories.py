"""Recordings and invoices for the pages of memories, and a stand-in worker that hears meetings."""

from contract.voices import SealedVoices, Turn, Voices
from tests.deck.modules.documents import samples
from tests.support import audio
from tests.support.deck import eventually
from tests.support.fake_server import duration_of

LINE_S = 4
A5 = (420, 595)


def meeting(flac, options):
    """For `pod.results`. Whatever the sound, two people take turns, a sentence each."""
    seconds = duration_of(flac)
    starts = list(enumerate(range(0, int(seconds) - LINE_S + 1, LINE_S)))
    if key := options.get("voice_key"):
        turns = [
            Turn(start=at, end=at + LINE_S, voiceprint=[n % 2, 1 - n % 2], clear_s=LINE_S)
            for n, at in starts
        ]
        voices = Voices(groups=[turns[::2], turns[1::2]], space="two")
        return SealedVoices.of(voices, key).model_dump()
    segments = [_said(audio.SENTENCES[n % len(audio.SENTENCES)].text, at) for n, at in starts]
    text = " ".join(each["text"] for each in segments)
    return {"text": text, "language": "en", "duration_s": seconds, "segments": segments}


def _said(text, start):
    words = [
        {"word": word, "start": start + n / 4, "end": start + (n + 1) / 4}
        for n, word in enumerate(text.split())
    ]
    return {"start": start, "end": words[-1]["end"], "text": text, "words": words}


def invoice(number, issuer="Cerámicas Peñalba, S.L.", total="121,00 €", title="Factura"):
    """A page for `samples.pdf`. Its subtotal is 100 and its tax 21."""
    sign = total.split()[-1]
    return [
        *((30, 40, issuer), (30, 60, "CIF: B12345674")),
        *((30, 100, f"{title} nº {number}"), (30, 120, "Fecha: 23/04/2025")),
        *((30, 170, "Descripción"), (200, 170, "Cantidad"), (320, 170, "Importe")),
        *((30, 190, "Baldosas"), (200, 190, "1"), (320, 190, f"100,00 {sign}")),
        *((200, 400, "Subtotal"), (320, 400, f"100,00 {sign}")),
        *((200, 420, "IVA 21%"), (320, 420, f"21,00 {sign}")),
        *((200, 440, "Total"), (320, 440, total)),
    ]


def invoice_pdf(*pages):
    return samples.pdf(*pages, size=A5)


def add(user, name, content, **fields):
    """Returns the memory once its file has been read, and has its summary."""
    sent = user.post("/memories/files", params={"name": name} | fields, content=content)
    return when_read(user, sent.raise_for_status().json()["memory_id"])


def when_read(user, memory_id):
    def read():
        memory = user.get(f"/memories/{memory_id}", params={"excerpt": 2000}).json()
        return memory["status"] not in ("waiting", "reading") and memory

    return eventually(read, 300)


def path_of(memory):
    return f"/console/memories/{memory['memory_id']}"
