"""Files to remember, and a worker that hears a meeting in any recording."""

import io

import av
import numpy as np

from contract.voices import SealedVoices, Turn, Voices
from tests.deck.modules.documents.samples import pdf
from tests.media.documents.samples import docx
from tests.support import audio

SAID = [
    "Good morning, this is about the harbour contract.",
    "I will send the budget to Xiomara on Friday.",
    "Fine. The crane needs a new permit.",
]
LINE_S = 2
INVOICE_LINES = [
    "Cerámicas Peñalba, S.L.",
    "Factura nº 2025/0412",
    "Fecha: 03/04/2025",
    "Base imponible 100,00 €",
    "IVA 21% 21,00 €",
    "Total 125,00 €",
]


def meeting(seed=0):
    sound = audio.speech(len(SAID) * LINE_S + 1)[0]
    return audio.wav(np.concatenate([sound, audio.silence(0.01 * seed)]))


def dated_meeting(creation_time):
    """An M4A, as a phone records it."""
    plain, dated = io.BytesIO(audio.m4a_index_last(audio.speech(7)[0])), io.BytesIO()
    with av.open(plain) as source, av.open(dated, "w", format="ipod") as copy:
        copy.metadata["creation_time"] = creation_time
        stream = copy.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux(audio=0):
            if packet.dts is not None:
                packet.stream = stream
                copy.mux(packet)
    return dated.getvalue()


def hear_meeting(content, options):
    """Two people, who take turns."""
    spans = [{"start": LINE_S * n, "end": LINE_S * (n + 1)} for n in range(len(SAID))]
    if key := options.get("voice_key"):
        prints = np.eye(2)
        turns = [Turn(**at, voiceprint=prints[n % 2], clear_s=2) for n, at in enumerate(spans)]
        voices = Voices(groups=[turns[::2], turns[1::2]], space="made up")
        return SealedVoices.of(voices, key).model_dump()
    segments = [
        at | {"text": text, "words": timed(text, at["start"])}
        for at, text in zip(spans, SAID, strict=True)
    ]
    length = len(SAID) * LINE_S
    return {"text": " ".join(SAID), "language": "en", "duration_s": length, "segments": segments}


def timed(text, start):
    return [
        {"word": word, "start": round(start + n / 5, 1), "end": round(start + (n + 1) / 5, 1)}
        for n, word in enumerate(text.split())
    ]


def paged(*pages):
    """Each page is a list of lines."""
    placed = ([(20, 20 + 22 * n, line) for n, line in enumerate(page)] for page in pages)
    return pdf(*placed, size=(400, 200))


def word_file(*paragraphs):
    return docx("".join(f"<p><r><t>{each}</t></r></p>" for each in paragraphs))
