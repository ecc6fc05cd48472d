"""The HTTP application: the API and the console."""

from fastapi import FastAPI

from deck.api import (
    audit,
    batches,
    content,
    contract,
    daemon,
    history,
    mcp,
    memories,
    memory_outputs,
    personal,
    sherpa,
    storage,
    users,
    voice,
)
from deck.api.errors import handle_errors
from deck.api.openai import audio, chat, embeddings, images, models, speech
from deck.api.openai.responses import route as responses
from deck.console import routes as console
from deck.console.roots import PRIVATE_ROOT
from deck.web.parts import Parts


def create_app(parts: Parts) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        # An empty id would lead from one item's route to the whole list's.
        redirect_slashes=False,
        # FastAPI's own telemetry would export URLs, which hold callers' text.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.parts = parts
    handle_errors(app)
    for routes in (
        # Routes are tried in turn, so those that are called most come first.
        *(embeddings, contract, chat, responses, audio, speech, images, models),
        *(content, history, batches, users, storage, audit, personal),
        *(sherpa, memory_outputs, memories, mcp, voice),
        *(daemon, console),
    ):
        app.include_router(routes.router)
    app.include_router(console.router, prefix=PRIVATE_ROOT)
    return app
