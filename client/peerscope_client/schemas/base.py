"""Limits, field types and base classes that the other schemas share, and the problem document."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Discriminator, Field, GetCoreSchemaHandler, StringConstraints, Tag
from pydantic_core import CoreSchema

MAX_K = 10_000
MAX_SEEDS = 50
MAX_CANDIDATES = 1_000
MAX_LIST_LENGTH = 10_000
MAX_COLUMNS = 500
MAX_TEXT_LENGTH = 100_000

Identifier = Annotated[str, StringConstraints(min_length=1, max_length=1_000)]
ShortText = Annotated[str, StringConstraints(max_length=2_000)]
LongText = Annotated[str, StringConstraints(max_length=MAX_TEXT_LENGTH)]
DateText = Annotated[str, Field(max_length=40, description="`2011`, `2011-06` or `2011-06-30`.")]
CurrencyCode = Annotated[str, Field(pattern="^[A-Za-z]{3}$", description="An ISO 4217 code, such as `USD`.")]


def _enable_fail_fast(schema: object) -> None:
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "tuple", "set", "frozenset", "dict"):
            schema["fail_fast"] = True
        _enable_fail_fast([value for key, value in schema.items() if key != "metadata"])
    elif isinstance(schema, list | tuple):
        for item in schema:
            _enable_fail_fast(item)


class RequestModel(BaseModel):
    """Rejects unknown fields, because ignoring a misspelled one would silently change the query."""

    # String values are mostly ids that rarely repeat, so caching them costs more than allocating them.
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, cache_strings="keys"
    )

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: type[BaseModel], handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        """Stop each collection at its first invalid item. Nested lists could hold a million errors."""
        schema = handler(source)
        _enable_fail_fast(handler.resolve_ref_schema(schema))
        return schema


class SnapshotResponse(BaseModel):
    snapshot: str = Field(description="The id of the snapshot that this response was computed from.")


def _get_json_type_tag(value: object) -> str:
    if isinstance(value, str):  # The most common case, and `isinstance` on a model is slow.
        return "<value>"
    if isinstance(value, dict | BaseModel):
        return "<object>"
    return "<list>" if isinstance(value, list) else "<value>"


# A union discriminated by JSON type reports the errors of the matching branch only.
OBJECT_TAG, LIST_TAG, VALUE_TAG = Tag("<object>"), Tag("<list>"), Tag("<value>")
# The parts of an error's location that name a union branch rather than a request field.
UNION_BRANCH_TAGS = frozenset(
    {OBJECT_TAG.tag, LIST_TAG.tag, VALUE_TAG.tag, "bool", "int", "float", "constrained-str", "[key]"}
)


def build_list_field(*, description: str, max_length: int) -> Any:
    """Return a field that defaults to `[]`, without the deep copy that pydantic would make per request."""
    return Field(
        default_factory=list,
        json_schema_extra={"default": []},
        description=description,
        max_length=max_length,
    )


def discriminate_by_json_type(error_message: str) -> Discriminator:
    return Discriminator(
        _get_json_type_tag, custom_error_type="wrong_kind", custom_error_message=error_message
    )


class FieldError(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    model_config = ConfigDict(extra="allow")

    type: str
    title: str
    status: int
    detail: str = Field(description="The error message, followed by the remedy.")
    field: str | None = Field(None, description="The invalid part of the request, such as `companies[2]`.")
    remedy: str = ""
    errors: list[FieldError] | None = Field(
        None, description="Up to 20 validation errors. A list is validated up to its first invalid item."
    )
    matches: list[object] | None = Field(None, description="The companies that an ambiguous name matches.")
    suggestions: list[object] | None = Field(None, description="Fuzzy matches for an unknown name.")
