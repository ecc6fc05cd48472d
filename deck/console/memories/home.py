"""The console's first page: the user's memories, listed, searched or asked."""

import re
from functools import partial
from uuid import uuid4

from fastapi import Response

from contract.errors import DeckError
from deck.console import people
from deck.console.memories import search_words
from deck.console.memories.wording import KINDS
from deck.console.pages import address, console_router, render, see
from deck.console.paging import PAGE_ROWS
from deck.console.visitor import SignedIn, Visitor, Working
from deck.sherpa import inputs
from deck.sherpa.identity import Subject
from deck.sherpa.memory import asking, memories
from deck.sherpa.memory.asking import Citation
from deck.sherpa.memory.facets_table import facets_of
from deck.sherpa.memory.memories_table import Memory
from deck.sherpa.memory.search import Matches, MemoryMatch, search
from deck.web.caller import json_reply

router = console_router()

_NARROWING = ("since", "until", "tag", "speaker", "issuer", "status")
_FILTERS = (*_NARROWING, "kind", "order", "mode")
_EXCERPT_CHARACTERS = 400
_CITATION = re.compile(r"( ?\[\d+\])")


@router.get("/")
async def home(visitor: SignedIn) -> Response:
    if "span" in visitor.fields:  # The overview was once at this address.
        return see("/console/overview", span=visitor.fields["span"])
    about, words = await people.subject_or_self(visitor), await search_words.from_address(visitor)
    visitor.fields.update(timezone=visitor.zone.key, limit=str(PAGE_ROWS))
    asked = visitor.read_filters(inputs.MemoryPage)
    try:
        matches, problem = await _search(visitor, about, words, asked) if words else None, None
    except DeckError as error:
        matches, problem = None, error
    query, asked.excerpt = words if matches else "", _EXCERPT_CHARACTERS
    found = matches or await memories.recent(visitor.sherpa, about, asked)
    facets = await facets_of(visitor.sherpa, about)
    is_question = bool(query) and "ask" in visitor.fields
    return visitor.page(
        "memories/home.html",
        words=words,
        problem=problem,
        query=query,
        longest_query=search_words.LONGEST,
        is_question=is_question,
        can_answer=is_question and asking.has_language_model(visitor.sherpa, about),
        found=found,
        offset=asked.offset,
        filters=_filters(visitor),
        is_filtered=any(name in visitor.fields for name in _NARROWING),
        facets=facets,
        kinds=list(KINDS),
        people=await people.choices(visitor, about),
        link_to=partial(_link, visitor),
        new_id=uuid4(),
    )


async def _search(
    visitor: Visitor, about: Subject, words: str, asked: inputs.MemoryPage
) -> Matches:
    mode = visitor.read_filters(inputs.RestrictedInput).mode
    same = {name: each for name, each in asked if name in inputs.Query.model_fields}
    with visitor.alfred.admitted():
        return await search(visitor.sherpa, about, inputs.Query(query=words, mode=mode, **same))


@router.get("/console/memories")
async def former_address(visitor: SignedIn) -> Response:
    return see("/", None, **{name: each for name, each in visitor.fields.items() if name != "done"})


@router.post("/console/memories/search")
async def find(visitor: SignedIn) -> Response:
    words = visitor.fields.get("query", "").strip()
    is_question = "ask" in visitor.fields or words.endswith("?") or words.startswith("¿")
    q = words and await search_words.to_address(visitor, words)
    return see(
        "/", None, q=q, ask=q and int(is_question), **_filters(visitor), **people.named(visitor)
    )


@router.post("/console/memories/answer")
async def answer(visitor: Working) -> Response:
    """Apart from the page, which shows its matches while the language model writes."""
    question = await search_words.from_address(visitor)
    visitor.fields.update(question=question, timezone=visitor.zone.key)
    about = await people.subject(visitor)
    given = await asking.ask(visitor.sherpa, about, visitor.read(asking.Asked))
    cited = {f"[{each.number}]": each for each in given.citations}
    pieces = [(text, cited.get(text.strip())) for text in _CITATION.split(given.answer or "")]
    values = {"answer": given, "pieces": pieces, "link_to": partial(_link, visitor)}
    return json_reply({"html": render("memories/_answer.html", **values), "model": given.model})


def _filters(visitor: Visitor) -> dict[str, str | None]:
    return {name: visitor.fields.get(name) for name in _FILTERS}


def _link(visitor: Visitor, to: Memory | Citation) -> str:
    """A match or a citation opens at its moment, or on its page."""
    path, named = f"/console/memories/{to.memory_id}", people.named(visitor)
    if not isinstance(to, MemoryMatch | Citation):
        return address(path, **named)
    if to.offset_s is not None:
        return address(path, t=str(to.offset_s), **named)
    if isinstance(to, MemoryMatch) and to.passage and to.file:
        end = to.passage_start + len(to.passage)
        named |= {"page": to.page, "start": to.passage_start, "end": end}
    return address(path, **named) + (f"#page-{to.page}" if to.page else "")
