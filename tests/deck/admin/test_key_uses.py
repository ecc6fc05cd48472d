"""What `deck vault set` says that a key allows."""

import json
from pathlib import Path

import pytest

from contract.providers import CHAINED
from deck.admin.key_uses import key_uses
from deck.alfred.routing.targets import Setup
from deck.config.schema import Config
from tests.support.deck import new_deck

REMOTE = {"services": {"grace": {"self_hosted": {"endpoint": "http://127.0.0.1:1/runsync"}}}}
BUCKET = {"storage": {"s3": {"bucket": "files", "key": "minio"}}}
ADDRESS = {"url": "http://127.0.0.1:1"}


def said(name, policy, others=()):
    secrets = dict.fromkeys([name, *others], "a-key")
    return " ".join(key_uses(name, Setup(Config.model_validate(policy), secrets, {}, Path())))


@pytest.mark.parametrize(
    ("name", "policy", "expected"),
    [
        ("anthropic", {}, "MEDIUM sensitivity and unmasked, as a fallback: CHAT"),
        ("anthropic", {}, "audit reviews) does not go there"),
        ("anthropic", {"security": {"background_providers": ["anthropic"]}}, "may go there too"),
        ("anthropic", {"security": {"background_providers": ["groq"]}}, "does not go there"),
        ("anthropic", {"security": {"pii_filter": True}}, "and masked"),
        ("groq", {}, "as a fallback: ASR_ENGINE"),
        ("groq", {"defaults": {"mode": "EXTERNAL"}}, "with no self-hosted try first: ASR_ENGINE"),
        ("openai", {}, "if a request names its model: EMBEDDINGS"),
        ("penny/groq", {}, "as a fallback: spoken conversations."),
        ("team/groq", {}, "requests whose credentials_ref is kv://deck/credentials/team"),
        ("worker", REMOTE, "your endpoint worker"),
        ("minio", BUCKET, "the bucket files"),
        ("webhook", {"sherpa": {"webhook": ADDRESS}}, "It signs"),
        ("supabase", {"sherpa": {"supabase": ADDRESS}}, "Supabase's users"),
    ],
)
def test_it_says_what_the_key_allows(name, policy, expected):
    assert expected in said(name, policy)
    assert "Nothing uses" not in said(name, policy)


@pytest.mark.parametrize("name", ["antropic", "worker", "s3", "webhook", "supabase", "grace/x"])
def test_it_says_when_nothing_uses_the_name(name):
    assert said(name, {}).startswith(f"Nothing uses the name {name}.")


def test_it_says_why_a_providers_key_is_idle():
    assert "openrouter is not in providers_allowed" in said("openrouter", {})
    assert "deepgram is not in providers_allowed" in said("deepgram", {})
    for name in CHAINED:
        assert said(name, {"defaults": {"mode": "SELF_HOSTED"}}) == (
            f"Nothing uses it under this policy: {name} is outside SELF_HOSTED mode."
        )
    assert "which goes first" in said("groq", {}, others=["grace/groq", "penny/groq"])


def test_the_command_reports_and_stores_the_key_whatever_the_policy():
    with new_deck() as deck:
        assert "as a fallback: CHAT" in deck.cli("vault", "set", "Anthropic", stdin=b"k").stderr
        reply = json.loads(deck.cli("vault", "set", "antropic", "--json", stdin=b"k").stdout)
        assert reply["uses"][0].startswith("Nothing uses the name antropic")
        deck.configure({"no_such_setting": 1})
        assert "cannot be read" in deck.cli("vault", "set", "groq", stdin=b"k").stderr
        assert set(deck.vault.secrets()) == {"anthropic", "antropic", "groq"}
