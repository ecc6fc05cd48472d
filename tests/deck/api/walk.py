"""A daemon that can reach only stand-ins, and the OpenAPI document's examples sent to it."""

import base64
import contextlib
import json

from deck.config.loader import ConfigFile
from tests.deck.modules.image_gen.pictures import square
from tests.support import audio
from tests.support.deck import new_deck, speech
from tests.support.fakes import FakeProvider, FakeRunPod, worker_error

RECORDING = audio.wav(audio.speech(2)[0])
# Where an example names one of these, the walk gives the real one.
NAMES = ("artifact_id", "batch_id", "memory_id", "ref", "session_id")
# These would leave nothing to show.
LEFT_OUT = ("at", "before")


def _voice(content, options):
    sound = base64.b64encode(bytes(4800)).decode()
    return {"audio": sound, "format": options["format"], "duration_s": 0.1, "language": "es"}


def _only_what_it_can_do(job):
    """A fixed answer fits no schema and calls no tool, and would rightly be called an outage."""
    options = job["payload"]["options"]
    if options.get("response_schema") is not None or options.get("tools"):
        return worker_error(job, "INVALID_REQUEST", "This stand-in has one answer")
    return "ok"


@contextlib.contextmanager
def enclosed_deck():
    with FakeRunPod() as pod, FakeProvider() as api, new_deck({"HF_HUB_OFFLINE": "1"}) as deck:
        pod.results = {
            "CHAT": {"text": "En la mesa.", "finish_reason": "stop"},
            "IMAGE_GEN": square,
            "TTS_ENGINE": _voice,
        }
        pod.behaviour = _only_what_it_can_do
        # An answer that is not JSON would rightly be a 502 for a request that has a schema.
        api.chat = "{}"
        deck.point_at(pod.url, api.url)
        config = ConfigFile(deck.home.config).current()
        assert not any([config.security.url_hosts, config.audit.calendars, config.storage.s3])
        assert not any([config.sherpa.webhook, config.sherpa.supabase])
        deck.start()
        yield deck


def operations(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}", operation


def example_of(operation):
    """Its parameters' examples by place and name, and its body's under `body`."""
    given = {"path": {}, "query": {}, "header": {}}
    for each in operation["parameters"]:
        given[each["in"]][each["name"]] = each["example"]
    for content in operation.get("requestBody", {}).get("content", {}).values():
        given["body"] = content["example"]
    return given


class Walk:
    def __init__(self, deck):
        self._owner = deck.owner
        heard = deck.owner.execute(speech(RECORDING, deployment={"mode": "EXTERNAL"}))
        self.known = {
            "trace_id": heard["envelope"]["trace_id"],
            "transcript_ref": heard["storage"]["output_ref"],
        }

    def example(self, operation):
        def real(fields):
            kept = (name for name in fields if name not in LEFT_OUT)
            return {name: self.known.get(name, fields[name]) for name in kept}

        given = example_of(operation).items()
        return {place: real(each) if isinstance(each, dict) else each for place, each in given}

    def send(self, name, given):
        method, path = name.split()
        body, sent = given.get("body"), {}
        if isinstance(body, dict) and "file" in body:
            fields = {name: value for name, value in body.items() if name != "file"}
            sent = {"data": fields, "files": {"file": RECORDING}}
        elif body is not None:
            sent = {"content": json.dumps(body)}
            given["header"] |= {"content-type": "application/json"}
        reply = self._owner.request(
            method,
            path.format(**given["path"]),
            params=given["query"],
            headers=given["header"],
            **sent,
        )
        if method == "POST" and reply.is_success and "json" in reply.headers["content-type"]:
            made = reply.json()
            self.known |= {name: made[name] for name in NAMES if made.get(name)}
        return reply
