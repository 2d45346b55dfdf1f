"""The options that the query commands share, and their conversion to request fields."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from peerscope.cli.output import OutputFormat
from peerscope_model.errors import InvalidInputError
lazy from peerscope.ingest.numbers import parse_amount
lazy from peerscope_client.queries import FilterOptions, SearchOptions

_SERVICE_PANEL = "Service"
_OUTPUT_PANEL = "Output"

UrlOption = Annotated[
    str | None,
    Option(
        "--url",
        envvar="PEERSCOPE_URL",
        help="A running service. Defaults to your local snapshot or, without one, to local port 8000.",
        rich_help_panel=_SERVICE_PANEL,
    ),
]
ApiKeyOption = Annotated[
    str | None,
    Option("--key", envvar="PEERSCOPE_API_KEY", help="An API key.", rich_help_panel=_SERVICE_PANEL),
]
FormatOption = Annotated[
    OutputFormat | None,
    Option(
        "--format", help="Defaults to the extension of --output, else table.", rich_help_panel=_OUTPUT_PANEL
    ),
]
OutputPathOption = Annotated[
    Path | None,
    Option("--output", "-o", help="A file to write.", dir_okay=False, rich_help_panel=_OUTPUT_PANEL),
]
CompanyArgument = Annotated[str | None, Argument(help="An id, name, domain or ticker.", show_default=False)]
DescriptionOption = Annotated[
    str | None, Option("--describe", "-d", help="The description of a company that is not stored.")
]
ResultCountOption = Annotated[
    int | None, Option("--k", "-k", help="The number of results (20 by default) or comparables.")
]
FilterOption = Annotated[
    list[str] | None,
    Option("--filter", "-f", help="For example country=US,DE or revenue=5M..50M. Repeatable."),
]
IncludeUnknownOption = Annotated[
    bool, Option("--include-unknown", help="Keep companies whose filtered value is unknown.")
]
ExcludeOption = Annotated[list[str] | None, Option("--exclude", help="A company to exclude. Repeatable.")]
ExplainOption = Annotated[bool, Option("--explain", help="Include the reasons for each result.")]
CurrencyOption = Annotated[str | None, Option("--currency", help="The currency of amounts, such as EUR.")]

AllTermsOption = Annotated[
    list[str] | None, Option("--all", help="A word or phrase that must occur. Repeatable.")
]
AnyTermsOption = Annotated[list[str] | None, Option("--any", help="One of these must occur. Repeatable.")]
NoneTermsOption = Annotated[
    list[str] | None, Option("--none", help="A word or phrase that must not occur. Repeatable.")
]
FieldsOption = Annotated[
    list[str] | None, Option("--field", help="A column to add to each result. Repeatable.")
]
SeedsArgument = Annotated[list[str] | None, Argument(help="Seeds: ids, names, domains or tickers.")]

# The allowed values of a column, or its `min` and `max`.
type FilterCondition = list[str] | dict[str, float]


def build_filter_options(
    k: int | None, filter_expressions: Sequence[str] | None, include_unknown: bool, currency: str | None
) -> FilterOptions:
    """Build the request fields of the supplied options, so that the service's defaults apply to the rest."""
    options: FilterOptions = {}
    if conditions := parse_filter(filter_expressions or ()):
        options["filter"] = conditions
    if include_unknown:
        options["include_unknown"] = True
    if currency:
        options["currency"] = currency
    if k is not None:
        options["k"] = k
    return options


def build_search_options(
    filter_options: FilterOptions,
    terms: tuple[list[str] | None, list[str] | None, list[str] | None],
    fields: list[str] | None,
    exclude: list[str] | None,
    explain: bool,
) -> SearchOptions:
    """Extend `filter_options` with the other options of a search. `terms` is --all, --any and --none."""
    options: SearchOptions = {
        **filter_options,
        "fields": fields or [],
        "exclude": exclude or [],
        "explain": explain,
    }
    if any(terms):
        options["terms"] = {"all": terms[0] or [], "any": terms[1] or [], "none": terms[2] or []}
    return options


def build_seeds(references: Sequence[str] | None, description: str | None) -> list[str | dict[str, str]]:
    if not (references or description):
        raise InvalidInputError("There is no seed.", remedy="Pass a company or --describe TEXT.")
    return [*(references or ()), *([{"description": description}] if description else [])]


def parse_amount_option(text: str, option_name: str) -> float:
    try:
        return _parse_bound(text)
    except ValueError:
        remedy = "Write it like 50M, with --currency for its currency."
        raise InvalidInputError(f"{option_name} {text!r} is invalid.", remedy=remedy) from None


def build_subject(
    reference: str | None, description: str | None, **financials: str | None
) -> str | dict[str, str | None]:
    """Build a request's `company` from either `reference`, or `description` and `financials`."""
    if bool(reference) == bool(description):
        raise InvalidInputError(
            "This command needs exactly one company.", remedy="Pass either a company or --describe TEXT."
        )
    if reference and any(financials.values()):
        raise InvalidInputError(
            "A stored company uses its stored financials.",
            remedy="Pass --revenue, --ebitda, --debt and --cash only with --describe.",
        )
    return reference or {"description": description, **financials}


def parse_filter(expressions: Sequence[str]) -> dict[str, FilterCondition]:
    """Parse `column=a,b` and `column=min..max` expressions into a request's `filter`."""
    conditions: dict[str, FilterCondition] = {}
    for expression in expressions:
        column, _, operand = (part.strip() for part in expression.partition("="))
        try:
            if not column or not operand or column[-1] in "<>!" or "..." in operand:
                raise ValueError("expected column=values or column=min..max")
            conditions[column] = _parse_condition(operand, conditions.get(column))
        except ValueError:
            raise InvalidInputError(
                f"The filter {expression!r} is invalid.",
                remedy="Write values as country=US,DE, or one range as employees=10..200 or revenue=5M.. "
                "(with --currency for its currency).",
                field="--filter",
            ) from None
    return conditions


def _parse_condition(operand: str, previous: FilterCondition | None) -> FilterCondition:
    """Parse `operand`, and merge it with the `previous` condition on the same column."""
    is_range = ".." in operand
    if isinstance(previous, dict) or (is_range and previous is not None):
        raise ValueError("a range must be the only condition on its column")
    if is_range:
        bounds = zip(("min", "max"), operand.split(".."), strict=True)
        return {name: _parse_bound(text) for name, text in bounds if text.strip()}
    # A comma followed by a space is part of the value, as in "Hotels, resorts".
    return [*(previous or ()), *re.split(r",(?! )", operand)]


def _parse_bound(text: str) -> float:
    """Parse a number as `import` does, but reject a currency sign: --currency applies to all filters."""
    amount = parse_amount(text.strip())
    if amount is None or amount.currency or not math.isfinite(amount.value):
        raise ValueError(f"{text!r} is not a finite number without a currency")
    return amount.value
