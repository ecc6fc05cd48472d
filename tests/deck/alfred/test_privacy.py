"""Keys and content appear in no reply, log, row or plain file, and users are kept apart."""

import json

import psycopg
import pytest

from deck.alfred.calling.masking import mask
from tests.support import audio
from tests.support.deck import KEYS, embedding, speech

CLIP = audio.wav(audio.speech(4)[0])


@pytest.mark.parametrize("fault", [400, 401, 429, 500, "ok"])
def test_keys_and_content_are_written_nowhere(deck, user, pod, api, fault):
    secret = "zanahoria-confidencial"
    pod.behaviour, api.behaviour, api.text = 500, fault, secret
    context = {
        "system_instruction": secret,
        "datasets": [{"tipo": "vocabulary", "contenido": secret}],
        "ambiente": {"note": secret},
    }
    requests = [
        speech(CLIP, {"prompt": secret}, context=context),
        embedding(secret, routing={"fallback_chain": ["EMBEDDINGS_LOCAL", "EMBEDDINGS_OPENAI"]}),
    ]
    replies = [user.post("/v1/execute", json=request) for request in requests]
    assert api.calls

    on_disk = deck.readable()
    assert secret.encode() not in on_disk
    assert CLIP[5000:5040] not in on_disk
    for key in (*KEYS.values(), user.token, deck.owner.token):
        assert key.encode() not in on_disk
        assert not any(key in reply.text for reply in replies)


def test_inline_credentials_are_refused_and_not_kept(deck, user, api):
    credentials = {"openai": {"api_key": "sk-inline-5512"}}
    request = speech(CLIP, deployment={"mode": "EXTERNAL", "credentials": credentials})
    assert user.execute(request, 403)["errors"][0]["code"] == "INLINE_CREDENTIALS_REFUSED"
    assert b"sk-inline-5512" not in deck.readable()
    assert not api.calls


def test_the_worker_gets_only_the_work(deck, user, pod):
    user.execute(speech(CLIP, deployment={"credentials_ref": "kv://deck/credentials/grace"}))
    sent = json.dumps(pod.jobs)
    assert not any(word in sent for word in ("kv://", "hostinger://", *KEYS.values()))


def test_a_services_own_key_comes_first_and_a_removed_key_is_not_used(deck, user, api):
    deck.configure({"replay": False})
    deck.grace(mode="EXTERNAL")
    deck.vault.set("grace/groq", "gsk_scoped")
    user.execute(speech(CLIP))
    for name in ("grace/groq", "groq"):
        deck.vault.remove(name)
    user.execute(speech(CLIP))
    assert [call.key for call in api.calls] == ["gsk_scoped", KEYS["openai"]]


def test_pii_filter_masks_text_on_its_way_out(deck, user, api):
    deck.configure({"security": {"pii_filter": True}})
    user.execute(embedding("Escribe a ana@example.com", deployment={"mode": "EXTERNAL"}))
    assert api.calls[0].body["input"] == ["Escribe a [EMAIL]"]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("a.b+c@mail.example.es.", "[EMAIL]."),
        ("ES91 2100 0418 4502 0005 1332", "[IBAN]"),
        ("GB29NWBK60161331926819", "[IBAN]"),
        ("tarjeta 4111-1111-1111-1111", "tarjeta [CARD]"),
        ("12.345.678-Z y X1234567L", "[DNI] y [DNI]"),
        ("GODE561231HDFRRN09", "[CURP]"),
        ("4111.1111.1111.1111", "[CARD]"),
        ("Tel-612345678 FAC-2026-000142", "Tel-[PHONE] FAC-2026-000142"),
        ("GODE561231GR8", "[RFC]"),
        ("+34 612 345 678 o (55) 1234-5678", "[PHONE] o [PHONE]"),
        ("612\u00a0345\u00a0678", "[PHONE]"),
        ("Ana,612345678,699887766,Madrid", "Ana,[PHONE],[PHONE],Madrid"),
        ("Tel.612 345 678/699 887 766", "Tel.[PHONE]/[PHONE]"),
        *((same, same) for same in ("1.234.567.890,50 €", "2026-03-14 10:30", "factura 2026/0142")),
        *((same, same) for same in ("1.234,56 1.000.000", "1,234,567,890.50")),
    ],
)
def test_masking(text, masked):
    assert mask(text) == masked


def test_a_user_reaches_nothing_of_anothers(deck, user, pod):
    request = embedding("vivo en Valparaíso")
    reply = user.execute(request)
    ref, trace_id = reply["storage"]["output_ref"], reply["envelope"]["trace_id"]
    assert user.get("/v1/content", params={"ref": ref}).json() == reply["result"]["data"]

    with deck.add_user() as other:
        assert other.get(f"/v1/traces/{trace_id}").status_code == 404
        assert other.get("/v1/traces").json() == {"requests": []}
        assert other.get("/v1/content", params={"ref": ref}).status_code == 404
        other.execute(embedding("", storage={"input_ref": ref}), 404)
        assert other.get("/v1/users").status_code == 403

        assert other.execute(request)["metadata"]["replayed_from"] is None
        assert {step["user_id"] for step in other.steps(request)} == {other.user_id}
    assert deck.owner.get("/v1/content", params={"ref": ref}).status_code == 404


def test_the_database_itself_keeps_users_apart(deck, user):
    user.execute(embedding("hola"))
    tables = deck.sql(
        "SELECT relname, relforcerowsecurity FROM pg_class JOIN pg_attribute ON attrelid = oid"
        " WHERE relnamespace = 'deck'::regnamespace AND relkind = 'r' AND attname = 'user_id'"
    )
    assert len(tables) > 10
    assert all(table["relforcerowsecurity"] for table in tables)
    with deck.add_user() as other, deck.connect() as db:
        db.execute("SET ROLE deck_app")
        assert not db.execute("SELECT 1 FROM sys_log").fetchall()
        db.execute("SELECT set_config('deck.user_id', %s, false)", [other.user_id])
        for name in (*(table["relname"] for table in tables), "sys_log", "sfe"):
            theirs = db.execute(f"SELECT 1 FROM {name} WHERE user_id = %s", [user.user_id])
            assert not theirs.fetchall()
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute("INSERT INTO traces VALUES (gen_random_uuid(), %s)", [user.user_id])


def test_a_new_token_revokes_the_old(deck):
    with deck.add_user("revoked@example.com") as user:
        deck.owner.post("/v1/tokens", json={"email": "Revoked@example.com"}).raise_for_status()
        assert user.get("/v1/modules").status_code == 401
