"""The API's own OpenAPI document."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from nodgate.card import Status
from nodgate.verdict import Verdict
from nodgate_adapters.web.bodies import REQUEST_BODIES
from nodgate_adapters.web.documents import ALWAYS_IN_A_VERDICT

_SCHEMAS = "#/components/schemas/"


def takes(body: type[BaseModel], gives: str | None = None) -> dict[str, Any]:
    """Documents a route that reads its own body."""
    described: dict[str, Any] = {"requestBody": {"required": True, **_json(body.__name__)}}
    return described | ({"responses": {"200": _json(gives)}} if gives else {})


def _json(schema: str) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _SCHEMAS + schema}}}}


def openapi_document(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, routes=app.routes)
    _, bodies = models_json_schema([(body, "validation") for body in REQUEST_BODIES], ref_template=_SCHEMAS + "{model}")
    fields = {name: TypeAdapter(kind).json_schema() for name, kind in Verdict.__annotations__.items()}
    verdict = {"type": "object", "properties": fields, "required": list(ALWAYS_IN_A_VERDICT)}
    error = {"type": "object", "properties": {"error": {"type": "string"}, "message": {"type": "string"}}}
    in_queries = {"Status": TypeAdapter(Status).json_schema()}
    document["components"] = {
        "schemas": in_queries | bodies["$defs"] | {"Verdict": verdict, "Error": error},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    for path, operations in document["paths"].items():
        for operation in operations.values() if path.startswith("/v1/") else ():
            operation["security"] = [{"token": []}]
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {"description": "Names what is wrong.", **_json("Error")}
    return document
