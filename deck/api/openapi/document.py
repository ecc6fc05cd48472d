"""Gives FastAPI a copy of each route that declares what the route reads for itself."""

import inspect
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Header, Query
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from pydantic import create_model

from contract.base import Mode, Sensitivity
from contract.modules import MODULES
from contract.request import SessionStart
from contract.response import Response
from deck.api.errors import OPENAI_PATHS, Errors, OpenAiErrors
from deck.api.openapi.common import FAILURES, PARAMETERS
from deck.api.openapi.described import DESCRIPTIONS, Description
from deck.api.openapi.examples import example_of
from deck.batches.results import ItemResult
from deck.requests import Json

_INTRODUCTION = (
    "Private speech, text and document AI on your own server, with fallback and a ledger. "
    "`x-modules` names each module's `payload.options` and `result.data`. `x-websockets` names the "
    "first message of a spoken conversation. Text with a NUL character or a lone surrogate is "
    "refused, and so is a number beyond 64 bits. Any route that runs a module follows a W3C "
    "`traceparent`."
)
_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "From `deck token` or `deck user add`, or a Supabase JWT.",
}
_TEXT = {"schema": {"type": "string"}}
_FAILURE_HEADERS = {401: {"WWW-Authenticate": _TEXT}, 429: {"Retry-After": _TEXT}}
_OPENAI_HEADERS = {
    f"x-deck-{name}": _TEXT for name in ("trace-id", "tier", "provider", "model", "warnings")
}
_OPENAI_PARAMETERS = {
    "x_deck_mode": Annotated[Mode | None, Header()],
    "x_deck_sensitivity": Annotated[Sensitivity | None, Header()],
    "idempotency_key": Annotated[str | None, Header()],
}
_USER_ID = {"anyOf": [{"const": "me"}, {"type": "string", "format": "uuid"}]}


def document(app: FastAPI) -> Json:
    routes = [
        each
        for each in iter_route_contexts(app.routes)
        if isinstance(each.route, APIRoute) and each.include_in_schema
    ]
    # Models that no route names. Their stand-in routes only bring their schemas in.
    extras: dict[str, tuple[type, type]] = {
        name: (module.options, module.output) for name, module in MODULES.items()
    }
    extras["voice"] = SessionStart, ItemResult
    made = get_openapi(
        title="DECK",
        version=version("grace-deck"),
        description=_INTRODUCTION,
        routes=[_declared(each) for each in routes],
        webhooks=[_stand_in(name, *models) for name, models in extras.items()],
    )
    components = made["components"]["schemas"]
    for route in routes:
        for operation in made["paths"][route.path_format].values():
            if operation["operationId"] == route.name:
                _finish(operation, DESCRIPTIONS.get(route.endpoint, Description()), components)
    schemas = {name[1:]: _schemas(each["post"]) for name, each in made.pop("webhooks").items()}
    made["components"]["securitySchemes"] = {"bearer": _BEARER}
    voice = {"/ws/voice": schemas.pop("voice")["options"]}
    return made | {"security": [{"bearer": []}], "x-modules": schemas, "x-websockets": voice}


def _taking(parameters: dict[str, Any]) -> Callable[..., None]:
    def function() -> None: ...

    keyword = inspect.Parameter.KEYWORD_ONLY
    function.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name, keyword, annotation=kind)
            if name not in _OPENAI_PARAMETERS
            else inspect.Parameter(name, keyword, annotation=kind, default=None)
            for name, kind in parameters.items()
        ]
    )
    return function


def _stand_in(name: str, reads: type, gives: type) -> APIRoute:
    return APIRoute(f"/{name}", _taking({"body": reads}), methods=["POST"], response_model=gives)


def _schemas(operation: Json) -> Json:
    holders = {"options": operation["requestBody"], "data": operation["responses"]["200"]}
    return {name: each["content"]["application/json"]["schema"] for name, each in holders.items()}


def _declared(route: RouteContext) -> APIRoute:
    said, path = DESCRIPTIONS.get(route.endpoint, Description()), route.path or ""
    parameters: dict[str, Any] = {"user_id": str} if "{user_id}" in path else {}
    if said.reads:
        first, *others = said.reads
        fields = {n: (f.annotation, f) for each in others for n, f in each.model_fields.items()}
        model = create_model(first.__name__, __base__=first, **fields) if others else first  # type: ignore[call-overload]
        in_query = said.example is None or said.media_type == "application/octet-stream"
        place = Query() if in_query else Body(media_type=said.media_type)
        parameters["fields"] = Annotated[model, place]
    success: Json = {"content": said.content}
    if path.startswith(OPENAI_PATHS) and route.methods == {"POST"}:
        parameters |= _OPENAI_PARAMETERS
        success["headers"] = _OPENAI_HEADERS
    failures = {} if path == "/health" else _failures(route, said)
    summary, _, more = route.description.partition("\n\n")
    return APIRoute(
        path,
        route.route.endpoint,  # type: ignore[attr-defined]
        methods=route.methods,
        dependencies=[Depends(_taking(parameters))],
        response_model=route.response_model,
        status_code=route.status_code,
        responses={route.status_code or 200: success, **failures, **said.responses},
        operation_id=route.name,
        tags=route.tags,
        summary=summary.removesuffix("."),
        description=more or summary,
        openapi_extra=None if failures else {"security": []},
    )


def _failures(route: RouteContext, said: Description) -> dict[int | str, Json]:
    model: type = Response if route.response_model is Response else Errors
    if (route.path or "").startswith(OPENAI_PATHS):
        model = OpenAiErrors
    statuses = {400, 401, 500, 503, *said.fails, *([413] if said.reads or said.example else [])}
    return {
        status: {
            "model": model,
            "description": FAILURES[status],
            "headers": _FAILURE_HEADERS.get(status, {}),
        }
        for status in sorted(statuses)
    }


def _finish(operation: Json, said: Description, components: Json) -> None:
    """Add the examples, and take out what FastAPI assumes and DECK does not do."""
    operation["responses"].pop("422", None)
    found = operation.get("parameters", [])
    in_path = {each["name"] for each in found if each["in"] == "path"}
    found = [each for each in found if each["in"] == "path" or each["name"] not in in_path]
    for parameter in found:
        name = parameter["name"]
        words, example = PARAMETERS.get(name) or ("", example_of(parameter["schema"], components))
        parameter.setdefault("description", words)
        parameter.update({"example": example} | said.parameters.get(name, {}))
        if name == "user_id":
            parameter["schema"] = _USER_ID
    operation["parameters"] = found
    if said.example is not None:
        body = operation.setdefault("requestBody", {"required": True, "content": {}})
        content = body["content"].setdefault(said.media_type, {"schema": {}})
        content.update(schema=content["schema"] | said.body, example=said.example)
    for response in operation["responses"].values():
        contents = {k: v for k, v in response.get("content", {}).items() if v.get("schema")}
        for content in contents.values():
            content.setdefault("example", example_of(content["schema"], components))
        response["content"] = contents
