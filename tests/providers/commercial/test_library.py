"""What DECK has written down of LiteLLM agrees with the version that is installed."""

import json
from datetime import date
from importlib.metadata import distribution

import pytest

from contract import providers
from contract.errors import TargetFailure
from contract.modules.asr_engine import AsrOptions
from contract.provider_hosts import LITELLM_PROVIDERS, provider_at
from providers.catalogue import default_model, why_unsupported
from providers.commercial import exchange, library
from providers.failures import unreachable
from providers.model_list import listed
from tests.providers.jobs import AMPLE, KEY, chat, provider


async def test_its_providers_and_their_hosts_are_known():
    litellm = await library.load()
    file = distribution("litellm").locate_file("litellm/llms/openai_like/providers.json")
    configured = json.loads(file.read_text())
    names = {*litellm.provider_list, *configured}
    assert [name for name in LITELLM_PROVIDERS if name not in names] == []
    assert configured.keys() <= LITELLM_PROVIDERS.keys()
    urls = [
        *litellm.openai_compatible_endpoints,
        *(each["base_url"] for each in configured.values()),
    ]
    assert [
        url for url in urls if not provider_at(url.removeprefix("https://").split("/")[0])
    ] == []


async def test_deck_carries_each_providers_request_which_has_the_key(api, commercial, monkeypatch):
    carried = {}

    def down(session, target, method, url, headers, **_):
        carried.setdefault(target.name, []).append(KEY in f"{url} {headers}")
        raise unreachable(target)

    monkeypatch.setattr(exchange, "opened", down)
    # These have no chat of an ordinary kind, ignore `api_base`, or sign with a pair of keys.
    others = """aws_polly black_forest_labs bytez clarifai deepgram elevenlabs fal_ai gnani gradium
        jina_ai recraft replicate runwayml sagemaker_chat scaledown soniox stability voyage
        zoom_ai"""
    names = LITELLM_PROVIDERS.keys() - others.split()
    for name in names:
        with pytest.raises(TargetFailure):
            await commercial.call(provider(name, api.url, model="a-model"), chat(), AMPLE)
    assert (carried, api.calls) == ({name: [True] for name in names}, [])


async def test_each_providers_listed_chat_price_can_be_worked_out(api, commercial):
    models = {}
    for key, entry in (await library.load()).model_cost.items():
        name = entry.get("litellm_provider", "").removesuffix("_converse").removesuffix("_chat")
        model = key.removeprefix(f"{name}/")
        if entry.get("mode") == "chat" and listed(name, model).get("output_cost_per_token"):
            models[name] = model
    for name in models.keys() & LITELLM_PROVIDERS.keys() - {"cohere"}:
        assert commercial.estimate_usd(provider(name, api.url, model=models[name]), chat()), name
    # The list has it under cohere_chat.
    assert commercial.estimate_usd(provider("cohere", api.url, model="command-a-03-2025"), chat())


async def test_no_default_model_retires_unnoticed():
    entries = (await library.load()).model_cost
    for name, known in providers.PROVIDERS.items():
        for model in (model for models in known.models.values() for model in models):
            entry = entries.get(f"{name}/{model}") or entries.get(model, {})
            end = date.fromisoformat(entry.get("deprecation_date", "9999-12-31"))
            assert end.year > 2027 or known.retires.get(model) == end, model


@pytest.mark.parametrize(
    ("today", "model", "reason"),
    [
        (date(2027, 2, 25), "whisper-1", None),
        (date(2027, 2, 26), "gpt-transcribe", "gives no timestamps with gpt-transcribe"),
    ],
)
def test_a_retired_model_is_no_longer_a_default(monkeypatch, today, model, reason):
    monkeypatch.setattr(providers, "_today", lambda: today)
    assert default_model("openai", AsrOptions(speakers=True)) == model
    timed = AsrOptions(segment_timestamps=True)
    assert why_unsupported("litellm", "openai", None, timed) == reason
