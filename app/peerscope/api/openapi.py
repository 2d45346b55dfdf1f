"""Build the OpenAPI specification: FastAPI's output, plus problem documents, security and examples."""

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import JsonSchemaValue, models_json_schema

from peerscope.api import examples
from peerscope.api.auth import PUBLIC, SCOPE_EXTENSION
from peerscope.api.errors import PROBLEM_MEDIA_TYPE
from peerscope.api.routes.batch import JSON_LINES_MEDIA_TYPE
from peerscope_client.schemas.base import Problem
from peerscope_client.schemas.queries import BatchRequest

SCHEMA_REF_PREFIX = "#/components/schemas/"
API_DESCRIPTION = """\
Similar companies, competitors and valuations.

A **company** in a request is a string (an id, or else a domain, name or ticker), or an object that \
describes a company that is not stored: a `description` is enough. The examples use the fictional companies \
of `peerscope demo`.

Errors are RFC 9457 problem documents. A direct request on loopback needs no key; \
otherwise use **Authorize**.
"""
_ERROR_DESCRIPTIONS = {
    "4XX": "The request is invalid or not allowed. A 429 has Retry-After.",
    "5XX": "The service has failed or is unavailable. A 503 has Retry-After.",
}


def build_specification(app: FastAPI) -> JsonSchemaValue:
    specification = get_openapi(
        title=app.title, version=app.version, description=API_DESCRIPTION, routes=app.routes
    )
    components = specification["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    # No endpoint signature has these two: problems are raised, and batch items are validated one by one.
    _, extra_schemas = models_json_schema(
        [(Problem, "validation"), (BatchRequest, "validation")], ref_template=SCHEMA_REF_PREFIX + "{model}"
    )
    schemas = components["schemas"] | extra_schemas["$defs"]
    components["schemas"] = {name: schemas[name] for name in sorted(schemas) if "ValidationError" not in name}
    specification["paths"]["/batch"]["post"]["requestBody"] = {
        "required": True,
        "content": {
            "application/json": {"schema": {"$ref": f"{SCHEMA_REF_PREFIX}BatchRequest"}},
            JSON_LINES_MEDIA_TYPE: {"schema": {"type": "string", "description": "One BatchItem per line."}},
        },
    }
    for operations in specification["paths"].values():
        for operation in operations.values():
            _add_errors_and_security(operation)
            _add_examples(operation)
    return specification


def _add_errors_and_security(operation: JsonSchemaValue) -> None:
    operation["responses"].pop("422", None)
    for status, description in _ERROR_DESCRIPTIONS.items():
        content = {PROBLEM_MEDIA_TYPE: {"schema": {"$ref": f"{SCHEMA_REF_PREFIX}Problem"}}}
        operation["responses"][status] = {"description": description, "content": content}
    if operation.get(SCOPE_EXTENSION) != PUBLIC[SCOPE_EXTENSION]:
        operation["security"] = [{"key": []}, {}]


def _add_examples(operation: JsonSchemaValue) -> None:
    operation_id = operation["operationId"]
    if bodies := examples.REQUEST_BODIES.get(operation_id):
        content = operation["requestBody"]["content"]["application/json"]
        content["examples"] = {title: {"value": body} for title, body in bodies.items()}
    for parameter in operation.get("parameters", ()):
        if example := examples.PARAMETERS.get(operation_id, {}).get(parameter["name"]):
            parameter["example"] = example
