"""The OpenAPI schema. Routes read their own bodies, so each describes its body with these."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from ciphermill_service.api.replies import PROBLEM_JSON
from ciphermill_service.problems import Problem

_REFERENCE = "#/components/schemas/{model}"
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_described: list[tuple[type[BaseModel], JsonSchemaMode]] = []


def schema_of(model: type[BaseModel], mode: JsonSchemaMode = "validation") -> dict[str, Any]:
    """A reference to the model, which `describe` adds to the components.

    In "serialization" mode a field with a default is required, as it is in every reply of a job.
    """
    _described.append((model, mode))
    return {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}


_PROBLEM = {"content": {PROBLEM_JSON: schema_of(Problem)}}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request was refused.", **_PROBLEM},
    "5XX": {"description": "The service could not do it. See `Retry-After`.", **_PROBLEM},
}


def json_body(model: type[BaseModel], *text_types: str) -> dict[str, Any]:
    others = {name: {"schema": {"type": "string"}} for name in text_types}
    content = {"application/json": schema_of(model), **others}
    return {"requestBody": {"required": True, "content": content}}


def binary_body(media_type: str) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: _BINARY}}}


def binary_reply(media_type: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: _BINARY}}}


def text_reply(media_type: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {"schema": {"type": "string"}}}}}


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    _, bodies = models_json_schema(list(dict.fromkeys(_described)), ref_template=_REFERENCE)
    components = document["components"]
    components["schemas"] = dict(sorted({**components["schemas"], **bodies["$defs"]}.items()))
    return document
