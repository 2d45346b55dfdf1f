"""The query commands: `similar`, `competitors`, `rank`, `valuation`, `batch` and `mcp`."""

import gc
from functools import partial
from pathlib import Path
from typing import Annotated, Literal
lazy import asyncio

from typer import Argument, Option

from peerscope.cli.context import run_query
from peerscope.cli.output import OutputFormat, ResultWriter
from peerscope.cli.query_options import (
    AllTermsOption,
    AnyTermsOption,
    ApiKeyOption,
    CompanyArgument,
    CurrencyOption,
    DescriptionOption,
    ExcludeOption,
    ExplainOption,
    FieldsOption,
    FilterOption,
    FormatOption,
    IncludeUnknownOption,
    NoneTermsOption,
    OutputPathOption,
    ResultCountOption,
    SeedsArgument,
    UrlOption,
    build_filter_options,
    build_search_options,
    build_seeds,
    build_subject,
    parse_amount_option,
)
from peerscope_model.errors import InvalidInputError
lazy from peerscope.cli.batch import query_file, rank_file
lazy from peerscope.cli.mcp_server import serve_stdio
lazy from peerscope_client import AsyncClient, Ranked
lazy from peerscope_client.queries import SimilarOptions, ValuationOptions


def find_similar(
    companies: SeedsArgument = None,
    description: DescriptionOption = None,
    unlike: Annotated[list[str] | None, Option(help="A negative example. Repeatable.")] = None,
    k: ResultCountOption = None,
    min_score: Annotated[float | None, Option(help="The minimum score of a result, from 0 to 1.")] = None,
    filters: FilterOption = None,
    include_unknown: IncludeUnknownOption = False,
    currency: CurrencyOption = None,
    exclude: ExcludeOption = None,
    all_terms: AllTermsOption = None,
    any_terms: AnyTermsOption = None,
    none_terms: NoneTermsOption = None,
    fields: FieldsOption = None,
    explain: ExplainOption = False,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Find the companies most similar to one or more seeds."""
    writer = ResultWriter(output_format, output_path)
    seeds = build_seeds(companies, description)
    filter_options = build_filter_options(k, filters, include_unknown, currency)
    options: SimilarOptions = {
        **build_search_options(filter_options, (all_terms, any_terms, none_terms), fields, exclude, explain),
        "unlike": unlike or [],
        "min_score": min_score,
    }
    writer.write_ranking(run_query(url, api_key, lambda client: client.similar(seeds, **options)), fields)


def find_competitors(
    company: CompanyArgument = None,
    description: DescriptionOption = None,
    k: ResultCountOption = None,
    include_known: Annotated[
        bool, Option("--known/--no-known", help="Include competitors that the data already records.")
    ] = True,
    filters: FilterOption = None,
    include_unknown: IncludeUnknownOption = False,
    currency: CurrencyOption = None,
    exclude: ExcludeOption = None,
    all_terms: AllTermsOption = None,
    any_terms: AnyTermsOption = None,
    none_terms: NoneTermsOption = None,
    fields: FieldsOption = None,
    explain: ExplainOption = False,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """List a company's likely competitors."""
    writer = ResultWriter(output_format, output_path)
    subject = build_subject(company, description)
    filter_options = build_filter_options(k, filters, include_unknown, currency)
    options = build_search_options(
        filter_options, (all_terms, any_terms, none_terms), fields, exclude, explain
    )
    writer.write_ranking(
        run_query(
            url, api_key, lambda client: client.competitors(subject, include_known=include_known, **options)
        ),
        fields,
    )


def rank_candidates(
    companies: Annotated[
        list[str] | None,
        Argument(help="The company, then its candidates. With --describe, only the candidates."),
    ] = None,
    description: DescriptionOption = None,
    candidates_path: Annotated[
        Path | None, Option("--file", help="A table of additional candidates.", exists=True, dir_okay=False)
    ] = None,
    criterion: Annotated[
        Literal["similarity", "competition"], Option("--by", help="The ranking criterion.")
    ] = "similarity",
    fields: FieldsOption = None,
    currency: CurrencyOption = None,
    explain: ExplainOption = False,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Rank your own candidates by their similarity to a company."""
    writer = ResultWriter(output_format, output_path)
    candidates = list(companies or ())
    subject = build_subject(candidates.pop(0) if candidates and not description else None, description)
    if not (candidates or candidates_path):
        raise InvalidInputError(
            "There are no candidates.", remedy="List them after the company, or pass --file."
        )

    async def fetch_ranking(client: AsyncClient) -> Ranked:
        rank = partial(
            client.rank, subject, by=criterion, fields=fields or [], currency=currency, explain=explain
        )
        return await (
            rank_file(client, candidates, candidates_path, rank) if candidates_path else rank(candidates)
        )

    writer.write_ranking(run_query(url, api_key, fetch_ranking), fields)


def estimate_valuation(
    company: CompanyArgument = None,
    description: DescriptionOption = None,
    revenue: Annotated[str | None, Option(help="With --describe: annual revenue, such as 12M.")] = None,
    ebitda: Annotated[str | None, Option(help="With --describe: annual EBITDA.")] = None,
    debt: Annotated[str | None, Option(help="With --describe: debt.")] = None,
    cash: Annotated[str | None, Option(help="With --describe: cash.")] = None,
    peers: Annotated[list[str] | None, Option("--peer", help="Use only these peers. Repeatable.")] = None,
    added_peers: Annotated[
        list[str] | None, Option("--add-peer", help="Add a peer to those found. Repeatable.")
    ] = None,
    last_value: Annotated[
        tuple[str, str] | None,
        Option(
            metavar="AMOUNT DATE", help="An earlier equity value to roll forward, such as 80M 2024-06-30."
        ),
    ] = None,
    k: ResultCountOption = None,
    filters: FilterOption = None,
    include_unknown: IncludeUnknownOption = False,
    exclude: ExcludeOption = None,
    currency: CurrencyOption = None,
    basis: Annotated[
        Literal["market", "round", "deal"] | None, Option(help="The type of value to estimate.")
    ] = None,
    as_of: Annotated[str | None, Option(help="Ignore data after this date, such as 2024-06-30.")] = None,
    statistic: Annotated[
        Literal["median", "harmonic_mean"], Option(help="How to aggregate the peers' multiples.")
    ] = "median",
    private_discount: Annotated[float | None, Option(help="A fraction: 0.2 subtracts 20%.")] = None,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Value a company and show its comparables. The xlsx format has live formulas."""
    writer = ResultWriter(output_format, output_path)
    subject = build_subject(company, description, revenue=revenue, ebitda=ebitda, debt=debt, cash=cash)
    if isinstance(subject, dict) and currency:
        subject["currency"] = currency
    options: ValuationOptions = {
        **build_filter_options(k, filters, include_unknown, currency),
        "peers": peers or None,
        "add_peers": added_peers or [],
        "exclude": exclude or [],
        "basis": basis,
        "as_of": as_of,
        "statistic": statistic,
        "private_discount": private_discount,
    }
    if last_value:
        amount = parse_amount_option(last_value[0], "--last-value")
        options["last_value"] = {"equity_value": amount, "as_of": last_value[1]}
    if writer.format in (OutputFormat.CSV, OutputFormat.XLSX):
        file_format: Literal["csv", "xlsx"] = "csv" if writer.format is OutputFormat.CSV else "xlsx"
        writer.write_bytes(
            run_query(url, api_key, lambda client: client.comps_file(subject, file_format, **options))
        )
    else:
        writer.write_valuation(run_query(url, api_key, lambda client: client.valuation(subject, **options)))


def run_batch(
    file: Annotated[
        Path,
        Argument(help="A table of companies, or JSON Lines of /batch requests.", exists=True, dir_okay=False),
    ],
    endpoint: Annotated[
        Literal["similar", "competitors", "valuation", "buyers", "targets"],
        Option("--ask", help="The query to run for each row of a table."),
    ] = "similar",
    override_stored: Annotated[
        bool, Option("--as-given", help="Override a stored company's text and financials with the row's.")
    ] = False,
    k: ResultCountOption = None,
    filters: FilterOption = None,
    include_unknown: IncludeUnknownOption = False,
    currency: CurrencyOption = None,
    explain: ExplainOption = False,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Run a query for every company in a file. A failed row reports its error, and the others continue."""
    # All responses stay in memory until the end, so frequent collections would only traverse them again.
    gc.set_threshold(100_000)
    writer = ResultWriter(output_format, output_path)
    options = build_filter_options(k, filters, include_unknown, currency)
    options["explain"] = explain
    results = run_query(
        url,
        api_key,
        lambda client: query_file(client, file, endpoint, options, override_stored=override_stored),
    )
    writer.write_batch(results)


def serve_mcp(url: UrlOption = None, api_key: ApiKeyOption = None) -> None:
    """Offer the queries to an assistant, as a Model Context Protocol server on standard input and output."""
    asyncio.run(serve_stdio(url, api_key))
