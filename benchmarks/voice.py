"""English sentences, spoken by TTS_ENGINE and written down again by ASR_ENGINE."""

import base64
import json
from pathlib import Path

import jiwer

from tests.support.audio import words
from tests.support.deck import contract, running_deck, speech
from worker.settings import CPU_WHISPER

LISTENER = CPU_WHISPER


def run(data: Path) -> dict:
    lines = (data / "speech_en/manifest.jsonl").read_bytes().splitlines()
    texts, heard, voices = [json.loads(line)["text"] for line in lines], [], set()
    with running_deck({"replay": False}, {"WORKER_ASR_MODEL": LISTENER}) as deck:
        for text in texts:
            reply = deck.owner.execute(contract("TTS_ENGINE", {"type": "text", "content": text}))
            voices.add(reply["metadata"]["model_id"])
            audio = base64.b64decode(reply["result"]["data"]["audio"])
            transcript = deck.owner.execute(speech(audio, {"language": "en"}))
            heard.append(transcript["result"]["data"]["text"])
    said, written = ([" ".join(words(text)) for text in side] for side in (texts, heard))
    return {
        "voices": sorted(voices),
        "listener": LISTENER,
        "sentences": len(texts),
        "words": sum(len(text.split()) for text in said),
        "wer": round(jiwer.wer(said, written), 3),
    }
