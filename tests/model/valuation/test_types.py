"""The model's result types agree with the client's schemas, which the model cannot import."""

from typing import get_args, get_origin, get_type_hints, is_typeddict

import msgspec
from pydantic import BaseModel

from peerscope_client.schemas.valuation import Valuation
from peerscope_model.valuation.financials import FINANCIALS_DTYPE, Financials
from peerscope_model.valuation.types import ValuationResult


def describe_type(annotation):
    """Return a comparable description in which models and TypedDicts are ordered lists of fields."""
    if is_typeddict(annotation):
        return [(name, describe_type(hint)) for name, hint in get_type_hints(annotation).items()]
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [(name, describe_type(field.annotation)) for name, field in annotation.model_fields.items()]
    if origin := get_origin(annotation):
        return origin, [describe_type(argument) for argument in get_args(annotation)]
    return annotation


def test_result_type_has_same_fields_and_types_as_schema():
    # The service adds `roll_forward`.
    schema_fields = [field for field in describe_type(Valuation) if field[0] != "roll_forward"]
    assert describe_type(ValuationResult) == schema_fields


def test_result_serializes_identically_to_schema(harness, inline_company, make_startup):
    for company in (
        *list(harness.companies)[::7],
        inline_company,
        make_startup(),
        {"description": "freight1"},
    ):
        result = harness.compute_result(company)
        assert msgspec.json.encode(result) == msgspec.json.encode(
            Valuation.model_validate(result).model_dump(exclude_unset=True)
        )


def test_financials_has_same_fields_as_record_dtype():
    assert tuple(get_type_hints(Financials)) == FINANCIALS_DTYPE.names
