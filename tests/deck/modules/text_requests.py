"""Texts and requests for the tests of the text modules."""

import json

from tests.support.deck import contract

BILL = "Adjunto la factura de marzo: son 240 euros y vence el día 30."
ROOF = "The roof of the barn leaks near the chimney."
LOAN = "The bank approved the loan for the new tractor."
NOTES = f"Hello. {ROOF} Okay. {ROOF} {LOAN} Thanks."
SAID = json.dumps({"summary": "Roof and loan.", "key_points": ["Roof", "Loan"]})
OWN = {"method": "embeddings"}


def ask(module, content, options=None, **blocks):
    payload = {"type": "text", "content": content, "options": options or {}}
    return contract(module, payload, **blocks)


def data(user, *request, **blocks):
    return user.execute(ask(*request, **blocks))["result"]["data"]


def code(user, *request, **blocks):
    return user.execute(ask(*request, **blocks), 400)["errors"][0]["code"]


def dataset(kind, content):
    return {"datasets": [{"tipo": kind, "contenido": content}]}


def full_request(**routing):
    taxonomy = "FINANZAS\n  FACTURA\n  HIPOTECA\nSALUD\nVIAJES"
    context = dataset("vocabulary", taxonomy) | {
        "lang": "es",
        "pii_filter": True,
        "system_instruction": "Clasifica el contenido",
    }
    chain = ["CLASSIFIER_LOCAL", "CLASSIFIER_GROQ", "CLASSIFIER_OPENAI"]
    routing |= {"fallback_chain": chain, "provider_preference": ["local", "groq", "openrouter"]}
    return ask("CLASSIFIER", f"{BILL} a@example.com", routing=routing, context=context)
