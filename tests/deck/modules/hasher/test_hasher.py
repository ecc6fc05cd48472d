import hashlib
import json
import random
from pathlib import Path

import pytest

from deck.client.files import opened
from tests.support.deck import contract


@pytest.mark.parametrize(
    "blocks",
    [
        {"deployment": {"mode": "EXTERNAL"}},
        {"security": {"data_sensitivity": "SECRET"}, "context": {"pii_filter": True}},
    ],
)
def test_it_runs_inside_deck_in_any_mode_and_sensitivity(deck, user, pod, api, blocks):
    reply = user.execute(contract("HASHER", {"type": "text", "content": "abc"}, **blocks))
    assert reply["result"]["data"] == {
        "hash": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "algorithm": "sha256",
        "size_bytes": 3,
    }
    assert (reply["status"]["provider_used"], reply["metadata"]["cost_units"]) == ("deck", 0)
    assert "TRANSFORM SUCCESS" in user.story(reply)
    assert not pod.calls + api.calls


def test_it_takes_a_file_larger_than_a_json_body(deck):
    deck.configure({"limits": {"json_mb": 1}})
    data = random.Random(1).randbytes(3_000_000)
    printed = deck.cli("run", "hasher", "--option", "algorithm=blake2b", stdin=data).stdout
    assert json.loads(printed)["hash"] == hashlib.blake2b(data).hexdigest()


@pytest.mark.parametrize(
    ("name", "head", "accepted", "kind"),
    [
        ("scan.jpg", b"%PDF-1.7\n", "text image document", "document"),
        ("photo", b"\0\0\0\x18ftypheic", "text document image", "image"),
        ("note.m4a", b"\0\0\0\x18ftypM4A ", "text image audio", "audio"),
        ("a.png", b"\x89PNG\r\n", "text document", "document"),
        ("cars.txt", b"BMW and others", "image text", "text"),
        ("list.JSON", b"[1]", "text structured", "structured"),
        ("words", b"[Music] hello", "structured text", "text"),
        ("chat", b'\xef\xbb\xbf{"messages"', "text structured", "structured"),
        ("page.html", b"<p>", "text document", "document"),
        ("wrong.txt", b"hello", "audio", "audio"),
    ],
)
def test_the_payload_type_follows_from_the_file(tmp_path: Path, name, head, accepted, kind):
    (tmp_path / name).write_bytes(head)
    with opened(tmp_path / name) as source:
        assert source.payload_type(accepted.split()) == kind
