"""The HTTP application."""

from fastapi import FastAPI

from deck.alfred.alfred import Alfred
from deck.api import (
    audit,
    batches,
    content,
    contract,
    daemon,
    history,
    mcp,
    memories,
    owner,
    sherpa,
    storage,
    voice,
)
from deck.api.errors import handle_errors
from deck.api.openai import audio, chat, embeddings, images, models, speech
from deck.background import Background
from deck.console import routes as console
from deck.console.roots import PRIVATE_ROOT
from deck.home import Home
from deck.monitoring.metrics import Metrics


def create_app(alfred: Alfred, background: Background, home: Home, metrics: Metrics) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        # An empty id would lead from one item's route to the whole list's.
        redirect_slashes=False,
        # FastAPI's own telemetry would export URLs, which hold callers' text.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.metrics = metrics
    app.state.alfred, app.state.background, app.state.home = alfred, background, home
    handle_errors(app)
    for routes in (
        # Routes are tried in turn, so those that are called most come first.
        *(embeddings, contract, chat, audio, speech, images, models),
        *(content, history, batches, owner, storage, audit),
        *(sherpa, memories, mcp, voice),
        *(daemon, console),
    ):
        app.include_router(routes.router)
    for routes in (console, voice):
        app.include_router(routes.router, prefix=PRIVATE_ROOT)
    return app
