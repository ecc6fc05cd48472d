"""Routing never widens the owner's policy, whatever a request asks for."""

from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from contract.base import Mode, Sensitivity
from contract.errors import PolicyRefusal
from contract.modules import module_for
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from contract.providers import CHAINED
from contract.request import Request
from deck.alfred.handling import Handling
from deck.alfred.intake import options_for
from deck.alfred.routing.plan import make_plan
from deck.alfred.routing.targets import Setup
from deck.config.schema import Config
from tests.support.deck import embedding, merged, speech

WORKER = "http://127.0.0.1:1/runsync"
PROVIDERS = [*CHAINED, "deepgram", "gemini"]
ALL_KEYS = dict.fromkeys(PROVIDERS, "key")

names = st.lists(st.sampled_from(PROVIDERS), unique=True)
tiers = st.lists(st.sampled_from(["SELF_HOSTED", "EXTERNAL"]), unique=True)
modes = st.sampled_from([*Mode, Mode.SEMI])
levels = st.sampled_from([*Sensitivity, Sensitivity.LOW, Sensitivity.MEDIUM])
rarely = st.sampled_from([False, False, False, True])


def some(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def each(**fields):
    return st.fixed_dictionaries(fields)


external = some(
    providers_allowed=names,
    providers_blocked=st.lists(st.sampled_from(PROVIDERS), max_size=2),
    max_cost_per_request=st.floats(0, 10),
)
policies = each(
    defaults=some(mode=modes, tier_preference=tiers),
    services=each(
        grace=some(
            mode=modes,
            external=external,
            self_hosted=each(endpoint=st.sampled_from(["local", WORKER])),
        )
    ),
    security=some(
        min_sensitivity=levels,
        external_ceiling=st.sampled_from(["LOW", "MEDIUM", "HIGH"]),
        pii_filter=rarely,
    ),
)
wishes = each(
    routing=some(provider_preference=names, max_fallback_level=st.integers(0, 3)),
    deployment=some(mode=modes, tier_preference=tiers, external=external),
    security=some(data_sensitivity=levels, pii_detected=rarely),
    context=some(pii_filter=rarely),
)
requests = st.builds(merged, st.sampled_from([speech(b"a"), embedding("a")]), wishes)


def plan_for(raw, policy, keys=ALL_KEYS, service=None):
    request, config = Request.model_validate(raw), Config.model_validate(policy)
    module = module_for(request)
    options = options_for(module, request, config)
    setup = Setup(config, keys, {}, Path())
    return make_plan(request, module, options, setup, Handling(), service)


def order(raw, policy=None, keys=ALL_KEYS):
    return [each.target.name for each in plan_for(raw, policy or {}, keys).candidates]


@settings(max_examples=400)
@given(requests, policies, names)
def test_no_request_widens_the_policy(raw, policy, keys):
    request, config = Request.model_validate(raw), Config.model_validate(policy)
    service, floor, asked = config.services.grace, config.security, request.deployment
    owner_mode = service.mode or config.defaults.mode
    try:
        plan = plan_for(raw, policy, dict.fromkeys(keys, "key"))
    except PolicyRefusal:
        assert {owner_mode, asked.mode} == {Mode.EXTERNAL, Mode.SELF_HOSTED}
        return

    for cap in (service.external.max_cost_per_request, asked.external.max_cost_per_request):
        assert cap is None or plan.cost_cap <= cap
    level = max(request.security.data_sensitivity.rank, floor.min_sensitivity.rank)
    last_level = request.routing.max_fallback_level
    for candidate in plan.candidates:
        target = candidate.target
        assert owner_mode in (Mode.SEMI, target.tier)
        assert asked.mode in (None, Mode.SEMI, target.tier)
        assert last_level is None or candidate.level <= last_level
        assert level < Sensitivity.SECRET.rank or target.protocol == "local"
        if not candidate.is_external:
            assert target.url == service.self_hosted.endpoint
            continue
        assert target.name in keys
        for lists in (service.external, asked.external):
            assert lists.providers_allowed is None or target.name in lists.providers_allowed
            assert target.name not in lists.providers_blocked
        assert level <= floor.external_ceiling.rank
        assert not request.security.pii_detected or floor.external_ceiling == "HIGH"
        if floor.pii_filter or request.context.pii_filter:
            assert plan.handling.pii_filter
            assert request.payload.type != "audio"


def test_the_default_order_is_the_worker_then_providers_that_have_keys():
    assert order(speech(b"a")) == ["local", "groq", "openai"]
    assert order(speech(b"a"), keys={}) == ["local"]


def test_tier_comes_before_chain_and_chain_before_preference():
    external_first = {"tier_preference": ["EXTERNAL"]}
    assert order(speech(b"a", deployment=external_first)) == ["groq", "openai", "local"]
    preference = {"provider_preference": ["openai"]}
    assert order(speech(b"a", routing=preference)) == ["local", "openai", "groq"]
    both = preference | {"fallback_chain": ["ASR_GROQ", "ASR_OPENAI", "ASR_FASTER_WHISPER"]}
    assert order(speech(b"a", routing=both)) == ["local", "groq", "openai"]


def test_an_unset_variable_disables_the_endpoint_and_says_so():
    policy = {"services": {"grace": {"self_hosted": {"endpoint": "https://${HOST}/runsync"}}}}
    plan = plan_for(speech(b"a"), policy)
    assert [each.target.name for each in plan.candidates] == ["groq", "openai"]
    assert "HOST is not set" in plan.warnings[0].message


def test_an_endpoint_that_only_chats_has_no_say_in_the_vector_space():
    chat = {"name": "llm", "endpoint": WORKER, "protocol": "openai", "models": {"CHAT": "qwen"}}
    for endpoint, model in (("local", DEFAULT_EMBEDDING_MODEL), (WORKER, None)):
        endpoints = [chat, {"name": "gpu", "endpoint": endpoint}]
        policy = {"services": {"grace": {"self_hosted": {"endpoints": endpoints}}}}
        (only,) = plan_for(embedding("a"), policy).candidates
        assert (only.target.name, only.target.model) == ("gpu", model)


@given(policies, st.sampled_from(["penny", "factory"]))
def test_a_service_that_the_file_leaves_out_follows_grace(policy, service):
    raw = speech(b"a")
    assert plan_for(raw, policy, service=service) == plan_for(raw, policy)


def test_a_service_changes_only_what_it_names():
    grace = {
        "self_hosted": {"endpoint": WORKER},
        "external": {"providers_blocked": ["groq"], "max_cost_per_request": 0.01},
    }
    penny = {"self_hosted": {"timeout_ms": 5000}, "external": {"tts_provider": "elevenlabs"}}
    policy = {"services": {"grace": grace, "penny": penny}}
    keys = ALL_KEYS | {"grace/worker": "shared", "penny/elevenlabs": "own"}
    raw = speech(b"a") | {"routing": {"module": "TTS_ENGINE"}}
    raw["payload"] = {"type": "text", "content": "Hello."}
    plan = plan_for(raw, policy, keys, "penny")
    worker, provider = plan.candidates
    assert (worker.target.url, worker.target.key, worker.timeout_ms) == (WORKER, "shared", 5000)
    assert (provider.target.name, provider.target.key) == ("elevenlabs", "own")
    assert plan.cost_cap == 0.01
    assert order(raw, policy, keys) == ["worker"]
    assert "groq" in plan_for(speech(b"a"), policy, keys, "penny").skipped
