"""Every module keeps its M-CONTRACT, on its real engine."""

import base64
from typing import get_args

import jsonschema
import pytest
from PIL import Image
from skimage import data

from contract.modules import MODULES
from contract.request import PayloadType
from tests.deck.modules.documents.samples import INVOICE, pdf, picture, saved
from tests.support import audio
from tests.support.batches import finished, statuses, submit
from tests.support.deck import contract, merged

NOTE = "The invoice is due on Friday. Total: 120.00 EUR. Please send the report tomorrow."


def file(kind, content):
    return {"type": kind, "encoding": "base64", "content": base64.b64encode(content).decode()}


def text(content=NOTE):
    return {"type": "text", "content": content}


def structured(content):
    return {"type": "structured", "content": content}


PAGE = file("image", saved(picture(scale=1.5)))
# A payload with no options, and the fields that its result must have.
GRACE = {
    "IMG_PREPROCESS": (PAGE, "file"),
    "PDF_SCANNER": (file("document", pdf(INVOICE)), "file"),
    "OCR_CORE": (PAGE, "text pages"),
    "ASR_ENGINE": (file("audio", audio.SENTENCES[0].path.read_bytes()), "text language segments"),
    "TTS_ENGINE": (text("Good morning to you all."), "audio format"),
    "FACE_VECTOR": (file("image", saved(Image.fromarray(data.astronaut()))), "faces"),
    "ID_CONSOLIDATION": (structured([{"email": "a@example.com"}] * 2), "people"),
    "AVATAR_GEN": (text("Test User"), "file"),
    "EMBEDDINGS": (text(), "embeddings dimensions space"),
    "SUMMARIZER": (text(), "summary key_points"),
    "TASK_EXTRACTOR": (text(), "tasks"),
    "CLASSIFIER": (text(), "category confidence"),
    "SIMILARITY": (structured(["a cat", "un gato"]), "score"),
    "FIELD_EXTRACTOR": (text(), "fields"),
    "HASHER": (text(), "hash"),
    "INPUT_NORMALIZER": (text(), "text"),
    "OUTPUT_ADAPTER": (structured([{"a": 1}]), "content"),
    "LANG_DETECT": (text(), "language confidence"),
}


def test_the_catalogue_is_the_18_modules_with_chat_and_images():
    assert len(GRACE) == 18
    assert MODULES.keys() == {*GRACE, "CHAT", "IMAGE_GEN"}


@pytest.mark.parametrize("name", GRACE)
def test_a_module_conforms(local_deck, user, name):
    payload, fields = GRACE[name]
    (declared,) = (m for m in user.get("/v1/modules").json()["modules"] if m["module"] == name)
    assert (declared.pop("available"), declared.pop("reason")) == (True, None)

    def schema(schema_name):
        return user.get(f"/v1/schemas/{schema_name}").raise_for_status().json()

    jsonschema.validate(declared, schema("m_contract"))
    jsonschema.validate({}, schema(declared["schemas"]["input"]))
    assert declared["profiles_supported"] == ["FULL", "LITE"]
    assert declared["capabilities"]["batch_support"]

    for profile in declared["profiles_supported"]:
        reply = user.execute(contract(name, payload) | {"profile": profile})
        jsonschema.validate(reply, schema("response"))
        assert (reply["profile"], reply["status"]["code"]) == (profile, "SUCCESS")
        assert reply["status"]["deployment_used"]["tier_used"] == "SELF_HOSTED"
        assert reply["result"]["schema"] == declared["schemas"]["output"]
        jsonschema.validate(reply["result"]["data"], schema(reply["result"]["schema"]))
        assert all(reply["result"]["data"][field] for field in fields.split())
        story = user.story(reply)
        assert (story[0], story[-1]) == ("INIT SUCCESS", "COMPLETE SUCCESS")

    faults = [{"options": {"no_such_option": 1}}, {"content": ""}]
    refused = set(get_args(PayloadType)) - set(declared["capabilities"]["payload_types"])
    faults += [{"type": kind} for kind in sorted(refused)]
    faulty = [contract(name, merged(payload, fault)) for fault in faults]
    for request in faulty:
        user.execute(request, 400)
    batch = finished(user, submit(user, [faulty[0], contract(name, payload)]))
    assert statuses(batch) == ["ERROR", "SUCCESS"]
