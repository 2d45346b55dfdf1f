"""The GET form of a query: the body's fields are query parameters, and any other parameter is a filter."""

import re

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import from_json
from starlette.requests import Request

from peerscope.api.parsing import parse_query_string, validate_data
from peerscope_model.errors import InvalidInputError

_RANGE_PARAMETER = re.compile(r"(?P<column>.+)[._](?P<bound>min|max)", re.DOTALL)
_STRING_SCHEMA = {"type": "string"}
_STRING_LIST_SCHEMA = {"type": "array", "items": {"type": "string"}}
# The filters that the specification lists as examples.
_FILTER_PARAMETERS: dict[str, tuple[JsonSchemaValue, str]] = {
    "country": (_STRING_LIST_SCHEMA, "A filter. Any category column works like this, once for each value."),
    "sector": (_STRING_LIST_SCHEMA, "A filter."),
    "industry": (_STRING_LIST_SCHEMA, "A filter."),
    "employees_min": ({"type": "number"}, "A filter. Any number column takes `_min` and `_max`."),
    "employees_max": ({"type": "number"}, "A filter."),
    "filter": (_STRING_SCHEMA, "The POST form's `filter`, as JSON."),
}

type _Conditions = dict[str, list[str] | dict[str, str]]


class QueryForm[Model: BaseModel]:
    """Maps query parameters to a request model that has a `filter` field. Blank parameters are ignored.

    The members of an object field are parameters with a dot, such as `terms.all`.
    """

    def __init__(self, model: type[Model]) -> None:
        self._model = model
        schema = model.model_json_schema()
        self._required_fields = set(schema.get("required", ()))
        self._field_schemas = _flatten_properties(schema, schema.get("$defs", {}))
        self._list_fields = {
            name for name, schema in self._field_schemas.items() if schema.get("type") == "array"
        }
        # `/similar` takes one `company` parameter for each of its `companies`.
        self._company_field = "companies" if "companies" in self._field_schemas else "company"

    def parse_request(self, request: Request) -> Model:
        parameters: dict[str, list[str]] = {}
        for name, value in parse_query_string(request):
            parameters.setdefault(name, []).append(value)
        fields: dict[str, object] = {}
        objects: dict[str, dict[str, object]] = {}
        conditions: _Conditions = {}
        for name, values in parameters.items():
            field = self._company_field if name == "company" else name
            if field not in self._field_schemas:
                _add_condition(conditions, name, values)
                continue
            parent, _, member = field.rpartition(".")
            members = objects.setdefault(parent, {}) if parent else fields
            members[member] = values if field in self._list_fields else _get_single_value(name, values)
        if self._company_field in self._required_fields and self._company_field not in fields:
            remedy = "Add ?company= and an id or name."
            raise InvalidInputError("The company parameter is missing.", remedy=remedy, field="company")
        if conditions or "filter" in fields:
            fields["filter"] = _parse_json_filter(parameters.get("filter", ["{}"])[0]) | conditions
        return validate_data(self._model, fields | objects)

    def describe_parameters(self) -> list[dict[str, object]]:
        """Return the form's OpenAPI parameter objects, the required ones first."""
        parameters = []
        for name in sorted(self._field_schemas, key=lambda name: name not in self._required_fields):
            if name == "filter":
                continue
            schema = {key: value for key, value in self._field_schemas[name].items() if value is not None}
            description, _ = schema.pop("description", ""), schema.pop("title", "")
            if name in self._list_fields:
                schema = _STRING_LIST_SCHEMA
            if name == self._company_field:
                schema = _STRING_LIST_SCHEMA if name in self._list_fields else _STRING_SCHEMA
                parameter = _describe_parameter("company", schema, "An id, domain or name.")
            else:
                parameter = _describe_parameter(name, schema, description)
            parameters.append(parameter | {"required": True} if name in self._required_fields else parameter)
        return parameters + [_describe_parameter(name, *entry) for name, entry in _FILTER_PARAMETERS.items()]


def _flatten_properties(schema: JsonSchemaValue, definitions: JsonSchemaValue) -> dict[str, JsonSchemaValue]:
    """Return the non-null schema of each property. One that is a model is replaced by its members."""
    properties: dict[str, JsonSchemaValue] = {}
    for name, field_schema in schema["properties"].items():
        field_schema = field_schema.pop("anyOf", [{}])[0] | field_schema
        if reference := field_schema.get("$ref"):
            members = _flatten_properties(definitions[reference.rpartition("/")[2]], definitions)
            properties |= {f"{name}.{member}": member_schema for member, member_schema in members.items()}
        else:
            properties[name] = field_schema
    return properties


def _describe_parameter(name: str, schema: JsonSchemaValue, description: str) -> dict[str, object]:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def _get_single_value(name: str, values: list[str]) -> str:
    if len(values) > 1:
        raise InvalidInputError(f"{name} is given {len(values)} times.", remedy="Give it once.", field=name)
    return values[0]


def _add_condition(conditions: _Conditions, name: str, values: list[str]) -> None:
    """Add a range bound (`employees_min=20`) or a list of values (`country=US`) to `conditions`."""
    if match := _RANGE_PARAMETER.fullmatch(name):
        column, value = match["column"], _get_single_value(name, values)
        if isinstance(bounds := conditions.setdefault(column, {}), dict):
            bounds[match["bound"]] = value
            return
    elif (column := name) not in conditions:
        conditions[column] = values
        return
    message = f"{column} has both values and a range."
    raise InvalidInputError(message, remedy="Give one or the other.", field=column)


def _parse_json_filter(text: str) -> dict[str, object]:
    try:
        conditions = from_json(text)
    except ValueError:
        conditions = None
    if not isinstance(conditions, dict):
        remedy = 'Write it like {"country": ["US"]}, or give country=US.'
        raise InvalidInputError("The filter is not a JSON object.", remedy=remedy, field="filter")
    return conditions
