"""The MCP tools, through the official client."""

import base64
import contextlib
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.deck.sherpa.support import MODULE, PLAYBOOK, PRICING, ago
from tests.support.deck import COMMAND
from tests.support.fakes import DEFAULT_TEXT

ROOT = Path(__file__).parents[3]
NOTE = ROOT / "tests" / "audio" / "boat.ogg"
TOOLS = {
    *("capture_event", "get_user_state", "get_recommendations", "capture_memory"),
    *("search_memories", "list_recent_memories", "forget_memory", "transcribe_audio"),
    *("read_memory", "edit_memory"),
}


@contextlib.asynccontextmanager
async def over_http(deck, person):
    headers = {"Authorization": f"Bearer {person.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(f"{deck.url}/mcp", http_client=http)) as client,
    ):
        yield client


def over_stdio(deck, person):
    program, *arguments = COMMAND
    env = deck.env | {"DECK_TOKEN": person.token}
    return Client(
        stdio_client(StdioServerParameters(command=program, args=[*arguments, "mcp"], env=env))
    )


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def contents(reply):
    return [each["content"] for each in reply["memories"]]


async def whole_flow(client, person):
    assert {tool.name for tool in (await client.list_tools()).tools} == TOOLS
    session_id = person.start(playbook_id=PLAYBOOK, started_at=ago(minutes=14))

    async def happen(event_type, payload):
        event = {"event_type": event_type, "payload": payload, "session_id": session_id}
        assert (await use(client, "capture_event", **event))["status"] == "created"

    await happen("user_message_submitted", {"message": "Hola, dirijo una panadería"})
    assert contents(await use(client, "search_memories", query="¿qué sé de este usuario?")) == []
    assert (await use(client, "get_user_state"))["next_best_action"] == "complete_module_1"
    await happen("sherpa_response_generated", {"message": "Empecemos"})
    await happen("module_completed", MODULE)
    state = await use(client, "get_user_state", user_id=person.user_id)
    assert (state["engagement_level"], state["next_best_action"]) == ("high", "complete_module_2")
    await happen("pricing_interest_detected", PRICING)
    advice = (await use(client, "get_recommendations"))["recommendations"]
    assert "share_pricing" in [each["action"] for each in advice]
    person.end(session_id)
    assert "panadería" in contents(await use(client, "search_memories", query="panaderia"))[0]

    added = await use(
        client, "capture_memory", content="Prefiere las mañanas", memory_type="identity"
    )
    assert contents(await use(client, "list_recent_memories", limit=1)) == ["Prefiere las mañanas"]
    await use(client, "forget_memory", memory_id=added["memory_id"])
    assert len(contents(await use(client, "list_recent_memories"))) == 1


async def test_over_http(deck, ana):
    async with over_http(deck, ana) as client:
        await whole_flow(client, ana)
        audio = base64.b64encode(NOTE.read_bytes()).decode()
        assert (await use(client, "transcribe_audio", audio_base64=audio))["text"] == DEFAULT_TEXT
        assert "reads no files" in await refusal(client, "transcribe_audio", path=str(NOTE))
        assert "NUL" in await refusal(client, "capture_memory", content="a\0b")
        assert "one of" in await refusal(client, "capture_event", event_type="dance")


async def test_over_stdio(deck, ana):
    async with over_stdio(deck, ana) as client:
        await whole_flow(client, ana)
        heard = await use(client, "transcribe_audio", path=str(NOTE), remember=True)
        assert ana.memories()[0]["memory_id"] == heard["memory_id"]
        assert "no file" in await refusal(client, "transcribe_audio", path=str(NOTE.parent))


async def test_no_tool_crosses_users(deck, ana, ben):
    hers = ana.remember("I live in Oaxaca")
    ben.remember("I live in Leeds")
    async with over_http(deck, ana) as her_client, over_http(deck, ben) as client:
        for asking, town in ((her_client, "Oaxaca"), (client, "Leeds")):
            reply = await use(asking, "search_memories", query="Where do I live?")
            assert contents(reply) == [f"I live in {town}"]
        needed = {"event_type": "task_completed", "content": "x", "query": "x", "memory_id": hers}
        needed["version"] = 1
        for tool in (await client.list_tools()).tools:
            if tool.name != "transcribe_audio":
                arguments = {name: needed[name] for name in tool.input_schema.get("required", [])}
                text = await refusal(client, tool.name, user_id=ana.user_id, **arguments)
                assert "only as its own user" in text
        assert "no such memory" in await refusal(client, "forget_memory", memory_id=hers)


async def test_high_content_is_withheld_until_the_owner_allows_it(deck, ana):
    ana.remember("I take warfarin", sensitivity="HIGH")
    ana.event("user_goal_declared", {"goal_text": "Stop warfarin"}, sensitivity="HIGH")
    async with over_http(deck, ana) as client:
        replies = [
            await use(client, "search_memories", query="warfarin"),
            await use(client, "list_recent_memories"),
            await use(client, "get_user_state"),
        ]
        assert "warfarin" not in str(replies)
        assert all(reply["withheld"] for reply in replies)
        deck.configure({"sherpa": {"mcp_ceiling": "HIGH"}})
        assert contents(await use(client, "list_recent_memories")) == ["I take warfarin"]


def test_a_tool_keeps_its_own_callers_link(deck, ana):
    deck.configure({"security": {"min_sensitivity": "SECRET"}})
    audio = {"audio_base64": base64.b64encode(NOTE.read_bytes()).decode()}
    params = {"name": "transcribe_audio", "arguments": audio}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    for address, is_remote in (("127.0.0.1", False), ("192.0.2.1", True), ("127.0.0.1", False)):
        reply = ana.post("/mcp", json=call, headers={"X-Forwarded-For": address})
        assert ("deck serve --mtls" in reply.raise_for_status().text) == is_remote, reply.text


async def test_a_tool_passes_on_the_mode(deck, ana):
    audio = base64.b64encode(NOTE.read_bytes()).decode()
    async with over_http(deck, ana) as client:
        await use(client, "capture_event", event_type="task_completed", mode="SELF_HOSTED")
        await use(client, "capture_memory", content="I owe money", mode="SELF_HOSTED")
        await use(client, "transcribe_audio", audio_base64=audio, remember=True, mode="SELF_HOSTED")
    assert [each["mode"] for each in ana.events() + ana.memories()] == ["SELF_HOSTED"] * 3


def test_the_route_needs_a_token_and_refuses_other_origins(deck, ana):
    assert ana.post("/mcp", json={}, headers={"Authorization": ""}).status_code == 401
    assert ana.post("/mcp", json={}, headers={"Origin": "https://example.com"}).status_code == 403


def test_every_tool_is_documented():
    page = (ROOT / "docs" / "mcp.md").read_text()
    assert all(f"`{tool}`" in page for tool in TOOLS)
