"""The `scenario` command."""

from typing import Annotated

from typer import Argument, Option

from peerscope.cli.context import run_query
from peerscope.cli.output import ResultWriter
from peerscope.cli.query_options import (
    ApiKeyOption,
    CurrencyOption,
    ExcludeOption,
    ExplainOption,
    FieldsOption,
    FilterOption,
    FormatOption,
    IncludeUnknownOption,
    OutputPathOption,
    ResultCountOption,
    UrlOption,
    build_filter_options,
    build_search_options,
    parse_filter,
)
from peerscope_model.errors import InvalidInputError


def simulate_scenario(
    shocks: Annotated[
        list[str],
        Argument(help="A company or a filter, a colon and a change: Paylark:-20% or sector=Energy:-0.1."),
    ],
    companies: Annotated[
        list[str] | None, Option("--company", help="Report on this company. Repeat it for a portfolio.")
    ] = None,
    days: Annotated[int, Option(help="The trading days over which the shocks happen.")] = 1,
    k: ResultCountOption = None,
    filters: FilterOption = None,
    include_unknown: IncludeUnknownOption = False,
    currency: CurrencyOption = None,
    exclude: ExcludeOption = None,
    fields: FieldsOption = None,
    explain: ExplainOption = False,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Estimate who else moves if some companies do."""
    writer = ResultWriter(output_format, output_path)
    parsed_shocks = list(map(_parse_shock, shocks))
    filter_options = build_filter_options(k, filters, include_unknown, currency)
    options = build_search_options(filter_options, (None, None, None), fields, exclude, explain)
    scenario = run_query(
        url,
        api_key,
        lambda client: client.scenario(parsed_shocks, companies=companies or None, days=days, **options),
    )
    writer.write_response(
        scenario, ("change", "change_low", "change_high", "name", "id", "path", *(fields or ()))
    )


def _parse_shock(text: str) -> dict[str, object]:
    subject, _, amount = text.rpartition(":")
    try:
        change = float(amount.removesuffix("%")) / (100 if amount.endswith("%") else 1)
    except ValueError:
        subject = ""
    if not subject:
        raise InvalidInputError(f"The shock {text!r} is invalid.", remedy="Write it like Paylark:-20%.")
    if "=" in subject:
        return {"filter": parse_filter([subject]), "change": change}
    return {"company": subject, "change": change}
