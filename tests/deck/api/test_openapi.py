"""The OpenAPI document: complete, true of a real daemon, and proof against generated input."""

import base64
import copy
import json
import subprocess
import sys
from urllib.parse import quote

import httpx
import jsonschema_rs
import pytest
import schemathesis
from fastapi.routing import iter_route_contexts

from contract.modules import MODULES
from deck.app import create_app
from tests.deck.api.walk import RECORDING, Walk, enclosed_deck, operations
from tests.deck.sherpa.support import Person
from tests.support.deck import embedding
from tests.support.fake_images import drawing
from tests.support.merging import merged

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
# Some examples need what another has made. The rest run between the two, in the document's order.
FIRST = [
    *("POST /v1/content", "POST /v1/batches", "POST /session/start", "POST /events"),
    *("POST /artifacts", "POST /memories/recordings", "POST /memories", "POST /v1/users"),
    "POST /v1/seal",
]
LAST = [
    "PATCH /memories/{memory_id}",
    "DELETE /artifacts/{artifact_id}",
    "DELETE /memories/{memory_id}",
    "POST /v1/erasures",
]
HOSTILE = [
    *("", " ", "a\0b", "\ud800", "x" * 3000, "../..", "%s{0}'\"\\", "İ\u202e😀", "NaN", "²"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1901-01-01T00:00:00+23:59"),
    *(-1, 0, 2**31, 2**63, 10**400, 1e308, True, None, [], {}, [None], {"\0": "\ud800"}),
]


@pytest.fixture(scope="module")
def enclosed():
    with enclosed_deck() as deck:
        yield deck


@pytest.fixture(scope="module")
def document(enclosed):
    return enclosed.owner.get("/openapi.json").raise_for_status().json()


def in_order(described):
    return [*FIRST, *(name for name in described if name not in FIRST + LAST), *LAST]


def faults(document, schema, value):
    whole = schema | {"components": document["components"]}
    validator = jsonschema_rs.Draft202012Validator(whole, validate_formats=True)
    return [
        f"{error.instance_path}: {error.message:.300}" for error in validator.iter_errors(value)
    ]


def closed(schema):
    """A reply's field that the document does not name is a fault too."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    shut = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return (shut if "properties" in schema else {}) | {k: closed(v) for k, v in schema.items()}


def test_it_is_valid_and_has_every_route_but_the_consoles(document):
    schemathesis.openapi.from_dict(copy.deepcopy(document)).validate()
    routes = {
        f"{method} {route.path_format}"
        for route in iter_route_contexts(create_app(None).routes)
        for method in route.methods or ()
        if not route.endpoint.__module__.startswith("deck.console")
    }
    described = dict(operations(document))
    assert routes == described.keys()
    assert len({each["operationId"] for each in described.values()}) == len(described)


def test_every_part_has_words_a_schema_and_a_valid_example(document):
    for name, operation in operations(document):
        assert operation["summary"], name
        assert operation["description"], name
        assert all(each["description"] for each in operation["parameters"]), name
        success = operation["responses"][min(operation["responses"])]
        assert success["content"], name
        holders = [operation.get("requestBody", {}), *operation["responses"].values()]
        contents = [each for holder in holders for each in holder.get("content", {}).values()]
        for part in contents + operation["parameters"]:
            assert part["schema"], name
            assert part["example"] is not None, name
            assert not faults(document, part["schema"], part["example"]), name


def test_only_health_is_open(enclosed, document):
    with httpx.Client(base_url=enclosed.url, trust_env=False) as stranger:
        for name, operation in operations(document):
            method, path = name.split()
            reply = stranger.request(method, path.replace("{", "").replace("}", ""))
            assert reply.status_code == (200 if path == "/health" else 401), name
            assert (operation.get("security") == []) == (path == "/health")


def test_each_example_works_and_its_reply_is_as_described(enclosed, document):
    walk, strict = Walk(enclosed), closed(document)
    described = dict(operations(strict))
    for name in in_order(described):
        reply = walk.send(name, walk.example(described[name]))
        # Nothing is running by now.
        assert reply.is_success != name.endswith("/progress"), f"{name}: {reply.text}"
        if name == "POST /memories/{memory_id}/retry":  # A later example corrects that memory.
            with Person(enclosed.url, enclosed.owner.token) as owner:
                owner.once_read(reply.json())
        kind = reply.headers["content-type"].partition(";")[0]
        contents = described[name]["responses"][str(reply.status_code)]["content"]
        schema = (contents.get(kind) or contents["*/*"])["schema"]
        if kind == "application/json":
            assert not faults(strict, schema, reply.json()), name
        for line in reply.text.splitlines() if "contentSchema" in schema else ():
            assert not faults(strict, schema["contentSchema"], json.loads(line)), name


def test_what_cannot_be_done_is_no_server_error(enclosed):
    owner = enclosed.owner
    assert owner.post("/v1/content?location=external", content=b"x").status_code == 400
    assert owner.get("/memories/").status_code == 404
    assert owner.post("/mcp").json()["errors"][0]["code"] == "INVALID_REQUEST"
    overdue = embedding("hola", batch={"batch_deadline": "2020-01-01T00:00:00Z"})
    assert owner.execute(overdue, 400)["errors"][0]["code"] == "DEADLINE_PASSED"


def module_requests(document):
    """Requests that get past the contract's checks and into each module."""
    request = document["components"]["schemas"]["Request"]
    samples = {
        "audio": RECORDING[:8000],
        "image": drawing(32, 32),
        "document": b"<p>Factura 12, total 1.210,00 EUR</p>",
    }
    for name, module in MODULES.items():
        for kind in module.contract.capabilities.payload_types:
            content = {"type": "string" if kind == "text" else ["array", "object"]}
            if kind in samples:
                content = {"const": base64.b64encode(samples[kind]).decode()}
            fields = {
                "type": {"const": kind},
                "encoding": {"const": "base64" if kind in samples else "utf-8"},
                "content": content,
                "options": document["x-modules"][name]["options"],
            }
            blocks = {
                **{each: request["properties"][each] for each in request["required"]},
                "context": request["properties"]["context"],
                "routing": {"const": {"module": name}},
                "payload": exactly(fields),
            }
            # With no deadline of the caller's, for which 504 would be the right answer.
            envelope = document["components"]["schemas"]["Envelope"]
            blocks["envelope"] = exactly(
                {k: envelope["properties"][k] for k in envelope["required"]}
            )
            yield exactly(blocks)


def exactly(fields):
    shut = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **shut}


def fuzz(deck, document, folder, *options):
    document = copy.deepcopy(document)
    # It would replace the token that the run uses.
    rotation = document["paths"]["/v1/keys/rotate"]["post"]
    rotation["parameters"] = [p for p in rotation["parameters"] if p["name"] != "new_token"]
    (folder / "openapi.json").write_text(json.dumps(document))
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--url", deck.url),
        *("--header", f"Authorization: Bearer {deck.owner.token}", "--checks", CHECKS),
        *("--seed", "1", "--generation-database", "none", "--suppress-health-check", "all"),
        *("--no-shrink", "--no-color", "--warnings", "off", "--request-timeout", "120", *options),
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    print(done.stdout.rpartition("SUMMARY")[2])
    assert done.returncode == 0, done.stdout + done.stderr
    assert '"exception"' not in deck.log
    assert deck.owner.get("/v1/users").is_success


@pytest.mark.slow
def test_schemathesis_finds_nothing_in_a_long_run(enclosed, document, tmp_path):
    fuzz(enclosed, document, tmp_path, "--phases", "coverage,fuzzing", "--max-examples", "25")


@pytest.mark.slow
def test_schemathesis_finds_nothing_inside_the_modules(enclosed, document, tmp_path):
    content = {"application/json": {"schema": {"anyOf": list(module_requests(document))}}}
    narrowed = copy.deepcopy(document)
    narrowed["paths"]["/v1/execute"]["post"]["requestBody"]["content"] = content
    only = ("--include-path", "/v1/execute", "--mode", "positive", "--phases", "fuzzing")
    fuzz(enclosed, narrowed, tmp_path, *only, "--max-examples", "600")


def field_paths(document, schema, depth=0):
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    for name, inner in schema.get("properties", {}).items():
        yield [name]
        if depth == 0:
            yield from ([name, *rest] for rest in field_paths(document, inner, 1))


def spoilt(given, document, operation):
    """The example, with one field at a time set to each value that programs trip over."""
    for value in HOSTILE:
        raw = str(value).encode(errors="surrogatepass")
        for each in operation["parameters"]:
            sent = {"path": quote(raw, safe=""), "query": raw.decode(errors="replace")}
            header = raw.replace(b"\0", b"").strip()
            if each["name"] != "new_token":
                yield merged(given, {each["in"]: {each["name"]: sent.get(each["in"], header)}})
        for kind, content in operation.get("requestBody", {}).get("content", {}).items():
            for path in field_paths(document, content["schema"]):
                change = value if kind == "application/json" else raw
                for name in reversed(["body", *path]):
                    change = {name: change}
                yield merged(given, change)


@pytest.mark.slow
def test_no_hostile_value_in_any_field_is_a_server_error(enclosed, document):
    walk, described, failed = Walk(enclosed), dict(operations(document)), []
    for name in in_order(described):
        for given in spoilt(walk.example(described[name]), document, described[name]):
            reply = walk.send(name, copy.deepcopy(given))
            if reply.is_server_error or str(reply.status_code) not in described[name]["responses"]:
                failed.append(f"{name} {reply.status_code} {given!a:.600} {reply.text[-200:]}")
        walk.send(name, walk.example(described[name]))
    assert not failed, "\n".join(failed)
    assert '"exception"' not in enclosed.log
