"""The commands that map a market: `screen`, `match` and `segments`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from peerscope.cli.console import print_diagnostic
from peerscope.cli.context import run_query
from peerscope.cli.output import ResultWriter
from peerscope.cli.query_options import (
    AllTermsOption,
    AnyTermsOption,
    ApiKeyOption,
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
    parse_filter,
)
lazy from peerscope.cli.batch import match_file
lazy from peerscope_client.queries import MatchOptions


def screen_companies(
    k: ResultCountOption = None,
    sort: Annotated[str, Option(help="A column. --sort=-revenue descends.")] = "id",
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
    """List the companies that pass filters and contain some words."""
    writer = ResultWriter(output_format, output_path)
    filter_options = build_filter_options(k, filters, include_unknown, currency)
    options = build_search_options(
        filter_options, (all_terms, any_terms, none_terms), fields, exclude, explain
    )
    screen = run_query(url, api_key, lambda client: client.screen(sort=sort, **options))
    writer.write_ranking(screen, [sort.removeprefix("-"), *(fields or ())])
    print_diagnostic(f"{len(screen.results):,} of {screen.total:,} companies.")


def match_companies(
    file: Annotated[
        Path, Argument(help="A table of names, websites or tickers.", exists=True, dir_okay=False)
    ],
    min_confidence: Annotated[
        float | None, Option(help="The least confidence of a match, from 0.5 to 1.")
    ] = None,
    filters: FilterOption = None,
    include_unknown: IncludeUnknownOption = False,
    currency: CurrencyOption = None,
    fields: FieldsOption = None,
    explain: ExplainOption = False,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Resolve each row of another list to a stored company."""
    writer = ResultWriter(output_format, output_path)
    options: MatchOptions = {
        "filter": parse_filter(filters or ()),
        "include_unknown": include_unknown,
        "currency": currency,
        "fields": fields or [],
        "explain": explain,
    }
    if min_confidence is not None:
        options["min_confidence"] = min_confidence
    matches = run_query(url, api_key, lambda client: match_file(client, file, **options))
    writer.write_response(matches, ("query", "confidence", "name", "id", "country", *(fields or ())))
    print_diagnostic(f"{matches.matched:,} of {len(matches.results):,} rows matched.")


def find_segments(
    companies: SeedsArgument = None,
    description: DescriptionOption = None,
    k: Annotated[int | None, Option("--k", "-k", help="The number of companies to divide.")] = None,
    segment_count: Annotated[int | None, Option(help="By default, the number that fits best.")] = None,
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
    """Divide the market around some seeds into labelled segments."""
    writer = ResultWriter(output_format, output_path)
    seeds = build_seeds(companies, description)
    filter_options = build_filter_options(k, filters, include_unknown, currency)
    options = build_search_options(
        filter_options, (all_terms, any_terms, none_terms), fields, exclude, explain
    )
    segments = run_query(
        url, api_key, lambda client: client.segments(seeds, segment_count=segment_count, **options)
    )
    writer.write_response(segments, ("label", "size", "growth_median", "leaders"))
