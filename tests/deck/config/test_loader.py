import pytest

from contract.errors import SetupError
from deck.config.loader import ConfigFile, config_warnings, parse_config
from deck.config.schema import Endpoint

THREE_SERVICES = """
defaults: {mode: SEMI, tier_preference: [SELF_HOSTED, EXTERNAL]}
services:
  grace:
    self_hosted:
      endpoint: https://api.runpod.ai/v2/${GRACE_ID}/runsync
      timeout_ms: ${TIMEOUT:-30000}
    external: {providers_allowed: [groq, openai, anthropic]}
  penny:
    self_hosted: {endpoint: "wss://${PENNY_HOST}/ws/voice", timeout_ms: 5000}
    external: {llm_provider: anthropic, tts_provider: elevenlabs}
  factory:
    mode: SEMI
    external: {providers_allowed: [replicate, stability]}
credentials:
  ref: kv://deck/credentials
  groq_key: gsk_inline  # sólo para desarrollo
"""


def parse(source, **environment):
    return parse_config(source if isinstance(source, bytes) else source.encode(), environment, "f")


def test_variables_expand_and_an_unset_one_disables_its_endpoint():
    config = parse(THREE_SERVICES, GRACE_ID="abc")
    worker = config.services.grace.self_hosted
    assert (worker.endpoint, worker.timeout_ms) == ("https://api.runpod.ai/v2/abc/runsync", 30000)
    disabled, inline = config_warnings(config)
    assert "PENNY_HOST is not set" in disabled
    assert "groq" in inline
    assert "gsk_inline" not in inline


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    assert parse(THREE_SERVICES.replace("\n", "\r\n").encode(encoding)) == parse(THREE_SERVICES)


def test_a_variables_value_is_never_read_as_yaml():
    config = parse("embedding_aliases:\n  a: ${X}", X="b\nreplay: false")
    assert (config.replay, config.embedding_aliases) == (True, {"a": "b\nreplay: false"})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("replay: true\ndefaults:\n  mdoe: SEMI", "line 3: defaults.mdoe: unknown key"),
        ("replay: true\nreplay: false", "line 2: replay: this key appears twice"),
        ("defaults:\n  mode: ${MODE}", "line 2: defaults.mode: the variable MODE is not set"),
        ("defaults:\n  mode:", "line 2: defaults.mode: needs a value"),
        ("defaults:\n\tmode: SEMI", "line 2: "),
        ("providers:\n  grok: {}", "line 2: providers.grok: unknown provider"),
        ("providers:\n  groq:\n    api_base: http://example.com", "plain HTTP"),
        ("security: {external_ceiling: SECRET}", "HIGH at most"),
        ("# nothing", "holds no settings"),
        ("# añadido".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_line(source, message):
    with pytest.raises(SetupError, match=message):
        parse(source)


def test_an_error_never_quotes_a_key():
    with pytest.raises(SetupError) as raised:
        parse('credentials:\n  groq_key: "gsk_secret\n  x: [')
    assert "gsk_secret" not in str(raised.value)


def test_a_policy_that_disappears_does_not_become_the_default(tmp_path, monkeypatch):
    monkeypatch.delenv("DECK_CONFIG", raising=False)
    path = tmp_path / "deployment.yaml"
    file = ConfigFile(path)
    assert file.current().services.grace.self_hosted.endpoint == "local"
    path.write_text("defaults: {mode: SELF_HOSTED}")
    assert file.current().defaults.mode == "SELF_HOSTED"
    path.unlink()
    with pytest.raises(SetupError, match="Cannot read"):
        file.current()


@pytest.mark.parametrize("named", [True, False])
def test_a_linked_policy_is_followed_and_a_broken_link_stops_work(tmp_path, monkeypatch, named):
    link = tmp_path / "deployment.yaml"
    monkeypatch.setenv("DECK_CONFIG", str(link) if named else "")
    link.symlink_to("unmounted")
    file = ConfigFile(link)
    with pytest.raises(SetupError, match="Cannot read"):
        file.current()
    for mode in ("SEMI", "SELF_HOSTED"):
        (tmp_path / mode).write_text(f"defaults: {{mode: {mode}}}")
        link.unlink()
        link.symlink_to(mode)
        assert file.current().defaults.mode == mode


def test_an_empty_max_in_flight_sets_none():
    assert Endpoint(endpoint="local", max_in_flight=None).max_in_flight == {}
