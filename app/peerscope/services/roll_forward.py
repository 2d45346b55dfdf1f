"""Carry a request's `last_value` to the date of its valuation."""

from contextlib import suppress

from peerscope.ingest import parse_company
from peerscope_client.schemas.queries import LastValue
from peerscope_model.engine import Engine, Subject
from peerscope_model.errors import InvalidInputError
from peerscope_model.valuation.roll_forward.types import RollForwardRequest, RollForwardResult
from peerscope_model.valuation.types import ValuationRequest, ValuationResult


def build_roll_forward(
    engine: Engine,
    subject: Subject,
    last_value: LastValue,
    options: ValuationRequest,
    result: ValuationResult,
) -> RollForwardResult:
    """Return the `roll_forward` of the valuation `result`, and add its warnings to those of `result`."""
    request = RollForwardRequest(
        last_value=last_value.equity_value,
        last_as_of=_parse_last_date(last_value.as_of),
        currency=result["currency"],
        options=options,
        own_rows=engine.find_seed_rows([subject]),
    )
    roll_forward = engine.roll_forward_model.carry_value(subject, request, result["as_of"])
    result["warnings"] += roll_forward["warnings"]
    return roll_forward


def _parse_last_date(text: str) -> str:
    with suppress(InvalidInputError):
        if date := parse_company({"as_of": text}).fields.get("as_of"):
            return date
    remedy = "Give a past date, such as 2024-12-31, 2024-12 or 2024."
    raise InvalidInputError(f"{text!r} is not a valid date.", remedy=remedy, field="last_value.as_of")
