"""A provider's reason for a 400 is passed on, without what it quotes."""

import pytest
from aiohttp import web

from contract.errors import Unsupported
from providers.commercial.reasons import abridged
from tests.providers.jobs import AMPLE, KEY, PRIVATE, chat, provider

REASON = "Input should be less than or equal to 1.5"


@pytest.mark.parametrize(
    "text",
    [
        "messages.0.content: text content blocks must be non-empty",
        "Invalid 'messages[1].name': string too long. Expected a string with maximum length 64",
        "`temperature` and `top_p` cannot both be specified for acme-1. Please use only one.",
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens",
        "Bad Request: failed to process audio: corrupt or unsupported data",
    ],
)
def test_a_reason_that_quotes_nothing_is_whole(text):
    assert abridged(text, "acme-1") == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("max_tokens: 100000 > 64000, the maximum", "max_tokens: … > 64000, the maximum"),
        (f"Key {KEY} is not valid for org-4821", "Key … is not valid for …"),
        ('Invalid input "she is not in the list" in messages', "Invalid input … in messages"),
        ("Invalid input 'she is not in the list", "Invalid input …"),
        ("Invalid input: Marisol is not in the list", "Invalid input: …"),
        ("Invalid input in Marisol Vega is not valid", "Invalid input in …"),
        ("Invalid value 4321", "Invalid value …"),
        ("Value greater than 4111111111111111", "Value greater than …"),
        ("Invalid url https://a.example/user/file", "Invalid url …"),
        ("Invalid field input.4821", "Invalid field …"),
        ("No hay saldo en la cuenta", ""),
        ("", ""),
    ],
)
def test_values_names_and_quotations_are_left_out(text, shown):
    assert abridged(text, "acme-1") == shown


FAULT = {"loc": ["body", "temperature"], "msg": REASON, "input": PRIVATE}


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": f"temperature: {REASON}"}},
        [{"error": {"message": f"temperature: {REASON}"}}],
        {"error": f"temperature: {REASON}"},
        {"err_code": "Bad Request", "err_msg": f"temperature: {REASON}"},
        {"name": "bad_request", "errors": [f"temperature: {REASON}"]},
        {"detail": [FAULT]},
        {"object": "error", "message": {"detail": [FAULT]}},
    ],
    ids=["openai", "gemini", "ollama", "deepgram", "stability", "elevenlabs", "mistral"],
)
async def test_the_reason_is_found_in_each_providers_shape(api, commercial, body):
    api.behaviour = web.json_response(body, status=400)
    with pytest.raises(Unsupported) as caught:
        await commercial.call(provider("ollama", api.url), chat(), AMPLE)
    assert caught.value.message == f'ollama answered HTTP 400: it says "temperature: {REASON}"'


@pytest.mark.parametrize("body", [[], [[]], 7, {"error": [None]}, {"message": {"msg": 7}}])
async def test_an_error_of_any_other_shape_has_no_reason(api, commercial, body):
    api.behaviour = web.json_response(body, status=400)
    with pytest.raises(Unsupported, match="does not take this job"):
        await commercial.call(provider("ollama", api.url), chat(), AMPLE)
