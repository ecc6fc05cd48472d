"""The `deck-worker` command."""

import argparse
import logging
import os
import signal
import sys

from contract.errors import SetupError
from contract.modules.chat import CHAT_EXTRA, NO_MODEL
from contract.modules.image_gen import IMAGES_EXTRA
from contract.runtime.extras import WORKER_EXTRA, Extra
from contract.runtime.logs import configure_logging
from worker.libraries import configure_libraries
from worker.parent_exit import exit_with_stdin
from worker.settings import Settings

log = logging.getLogger(__name__)

RUNPOD_EXTRA = Extra("runpod", ("runpod",))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="deck-worker", description="DECK's stateless worker.")
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="beyond loopback it needs WORKER_API_KEY")
    add("--port", type=int, default=os.environ.get("PORT") or 8000, help="default: $PORT or 8000")
    add("--fd", type=int, help="serve on this inherited, listening TCP socket")
    add("--runpod", action="store_true", help="take jobs from RunPod's queue instead of listening")
    add("--preload", action="store_true", help="load the models at start, and exit if that fails")
    add("--prepare", action="store_true", help="only download and convert the models")
    add("--exit-with-stdin", action="store_true", help="exit as soon as stdin is closed")
    return parser.parse_args()


def _prepare(settings: Settings) -> None:
    from worker.device import choose_device
    from worker.engines.speakers.models import model_files
    from worker.engines.speech.detector import detector_file
    from worker.engines.speech.parakeet.network import is_parakeet
    from worker.engines.speech.whisper import is_turbo
    from worker.models.store import converted_model

    # An image is built on a machine with no GPU, so the named device is not checked.
    device = choose_device("auto") if settings.device == "auto" else settings.device
    name, *others = settings.speech_models(device)
    try:
        speech = converted_model("speech", name, device)
    except SetupError as error:
        if not others:
            raise
        print(f"deck-worker: {error.message}. Preparing {others[0]} alone", file=sys.stderr)
        speech = converted_model("speech", others[0], device)
    print(speech.folder)
    print(detector_file())
    if is_parakeet(speech.folder):
        print(converted_model("speech", settings.asr_fallback_model, device).folder)
    if is_parakeet(speech.folder) or is_turbo(speech.folder):
        print(converted_model("speech", settings.translation_model, device).folder)
    try:
        print(*model_files(settings.speaker_model), sep="\n")
    except SetupError as error:  # Transcription works without them.
        print(f"deck-worker: {error.message}", file=sys.stderr)
    print(converted_model("embeddings", settings.embedding_model, device).folder)
    # The default is too large for every image to carry.
    if settings.chat_model and settings.chat_model != NO_MODEL:
        CHAT_EXTRA.require(log.info)
        print(converted_model("language", settings.chat_model, device).folder)
    if settings.image_model:
        IMAGES_EXTRA.require(log.info)
        from worker.engines.images.models import image_model

        print(image_model(settings.image_model).folder)


def _run(arguments: argparse.Namespace) -> None:
    WORKER_EXTRA.require(log.info)
    settings = Settings.from_environment()
    configure_libraries(settings.threads)
    if arguments.prepare:
        _prepare(settings)
        return

    from worker.device import choose_device
    from worker.engines.registry import Engines
    from worker.server.http import listen, serve

    engines = Engines(settings, choose_device(settings.device))
    preload = arguments.preload or engines.device == "cuda"
    if arguments.runpod:
        from worker.server.serverless import take_jobs

        RUNPOD_EXTRA.require(log.info)
        take_jobs(engines, preload)
    else:
        has_key = settings.api_key is not None
        serve(engines, listen(arguments.host, arguments.port, arguments.fd, has_key), preload)


def main() -> None:
    arguments = _arguments()
    if arguments.exit_with_stdin:
        exit_with_stdin()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    configure_logging("worker")
    try:
        _run(arguments)
    except SetupError as error:
        print(f"deck-worker: {error.message}", file=sys.stderr, flush=True)
        # Another model may still be loading, and Python's own exit aborts under a native thread.
        os._exit(1)


if __name__ == "__main__":
    main()
