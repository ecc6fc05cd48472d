"""Joins each route's parameters and types with its words and examples."""

import re
from importlib.metadata import version
from importlib.resources import files

import yaml
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts

from contract.modules import MODULES
from contract.request import Request, SessionStart
from contract.response import Response
from deck import shapes
from deck.alfred.requests import Json
from deck.api.errors import OPENAI_PATHS, openai_body
from deck.api.openai.shapes import OpenAiErrors
from deck.api.openapi.described import TYPES, Types
from deck.api.openapi.schemas import Schemas, merged

JSON = "application/json"


def document(app: FastAPI) -> Json:
    manual, replies = _load("operations.yaml"), _load("replies.yaml")
    routes = [each for each in iter_route_contexts(app.routes) if each.endpoint in TYPES]
    noted = [TYPES[each.endpoint] for each in routes]
    modules = MODULES.values()
    schemas = Schemas(
        read=[
            *(model for each in noted for model in each.reads),
            *(module.options for module in modules),
            SessionStart,
        ],
        given=[
            *(each.gives for each in noted if each.gives),
            *(module.output for module in modules),
            *(shapes.Errors, shapes.ItemResult, OpenAiErrors),
        ],
    )
    skeleton = get_openapi(title="DECK", version=version("grace-deck"), routes=routes)
    endpoints = {
        f"{method} {each.path_format}": each.endpoint
        for each in routes
        for method in each.methods or ()
    }
    paths: dict[str, Json] = {}
    for tag, operations in manual["operations"].items():
        for name, words in operations.items():
            method, path = name.lower().split()
            found = skeleton["paths"][path][method].get("parameters", [])
            operation = _Operation(name, TYPES[endpoints[name]], words, manual, schemas)
            paths.setdefault(path, {})[method] = {
                "tags": [tag],
                **operation.head(),
                **operation.inputs(found),
                "responses": operation.success(replies.get(name)) | operation.failures(),
            }
    body = {
        "paths": paths,
        "x-modules": {
            each.name: {"options": schemas.read(each.options), "data": schemas.given(each.output)}
            for each in modules
        },
        "x-websockets": {"/ws/voice": schemas.read(SessionStart)},
    }
    return {
        "openapi": skeleton["openapi"],
        "info": skeleton["info"] | {"description": manual["description"]},
        "security": [{"bearer": []}],
        **body,
        "components": {
            "securitySchemes": {"bearer": manual["bearer"]},
            "schemas": schemas.used_by(body),
        },
    }


def _load(name: str) -> Json:
    return dict(yaml.safe_load((files(__package__) / name).read_bytes()))


class _Operation:
    def __init__(
        self, name: str, types: Types, words: Json, manual: Json, schemas: Schemas
    ) -> None:
        self._method, self._path = name.split()
        self._types = types
        self._words = words
        self._manual = manual
        self._schemas = schemas

    def head(self) -> Json:
        words = self._words
        said = {"operationId": words["id"], "summary": words["summary"]}
        said["description"] = words.get("description", f"{words['summary']}.")
        return said | ({"security": []} if words.get("open") else {})

    def inputs(self, found: list[Json]) -> Json:
        """`found` are the parameters that FastAPI reads."""
        words, reads = self._words, self._types.reads
        in_path = re.findall(r"{(\w+)}", self._path)
        unread = [name for name in in_path if name not in (each["name"] for each in found)]
        found = found + [{"name": name, "in": "path", "required": True} for name in unread]
        found += [{"name": name, "in": "header"} for name in words.get("headers", [])]
        if "request" not in words:
            fields = self._schemas.fields(reads)["properties"] if reads else {}
            found += [
                {"name": name, "in": "query", "schema": _without_null(schema)}
                for name, schema in fields.items()
                if name not in in_path
            ]
        explained = self._manual["parameters"] | words.get("parameters", {})
        parameters = [each | explained[each["name"]] for each in found]
        return {"parameters": parameters} | (self._body() if "request" in words else {})

    def _body(self) -> Json:
        words, reads = self._words, self._types.reads
        if reads == (Request,):
            schema = self._schemas.read(Request)
        else:
            schema = merged(self._schemas.fields(reads) if reads else {}, words.get("body", {}))
        content = {words.get("takes", JSON): {"schema": schema, "example": words["request"]}}
        return {"requestBody": {"required": True, "content": content}}

    def success(self, example: object) -> Json:
        words, gives = self._words, self._types.gives
        content = dict(words.get("gives", {}))
        if gives:
            content[JSON] = {"schema": self._schemas.given(gives), "example": example}
        reply = {"description": words.get("reply", "Done"), "content": content}
        if self._path.startswith(OPENAI_PATHS) and self._method == "POST":
            reply["headers"] = self._manual["reply_headers"]
        return {str(self._types.status): reply}

    def failures(self) -> Json:
        words = self._words
        if words.get("open"):
            return {}
        statuses = {400, 401, 500, 503, *words.get("fails", [])}
        statuses |= {413} if self._types.reads or "request" in words else set()
        usual = {str(status): self._failure(status) for status in sorted(statuses)}
        return {**usual, **words.get("responses", {})}

    def _failure(self, status: int) -> Json:
        said = self._manual["failures"][status]
        errors = {"errors": [{"code": said["code"], "message": said["message"]}]}
        kind: object = shapes.Errors
        if self._path.startswith(OPENAI_PATHS):
            kind, example = OpenAiErrors, openai_body(said["code"], said["message"], status)
        elif self._types.gives is Response:
            code = {"status": {"code": "TIMEOUT" if status == 504 else "ERROR"}}
            kind, example = Response, self._manual["failed_response"] | code | errors
        else:
            example = errors
        content = {JSON: {"schema": self._schemas.given(kind), "example": example}}
        headers = {"headers": said["headers"]} if "headers" in said else {}
        return {"description": said["description"], "content": content, **headers}


def _without_null(schema: Json) -> Json:
    """A query has no null: the parameter is left out."""
    kept = [each for each in schema.get("anyOf", []) if each != {"type": "null"}]
    return kept[0] if len(kept) == 1 else schema
