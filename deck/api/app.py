"""The HTTP application."""

from fastapi import FastAPI, Response

from deck.alfred.alfred import Alfred
from deck.api import (
    batches,
    content,
    contract,
    history,
    mcp,
    memories,
    owner,
    sherpa,
    storage,
    trust,
    voice,
)
from deck.api.door import json_reply
from deck.api.errors import handle_errors
from deck.api.openai import audio, chat, embeddings, images, models, speech
from deck.background import Background
from deck.console import routes as console
from deck.home import Home


def create_app(alfred: Alfred, background: Background, home: Home) -> FastAPI:
    app = FastAPI(title="DECK", openapi_url=None)
    app.state.alfred, app.state.background, app.state.home = alfred, background, home
    handle_errors(app)
    for routes in (
        *(contract, content, history, batches, owner, storage, trust),
        *(sherpa, memories, mcp, voice),
        *(embeddings, audio, speech, chat, images, models),
        console,
    ):
        app.include_router(routes.router)

    @app.get("/health")
    async def health() -> Response:
        return json_reply({"status": "ok"})

    return app
