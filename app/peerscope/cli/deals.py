"""The commands about deals: `buyers`, `targets`, `gaps`, `changes` and `plan`."""

from typing import Annotated

from typer import Argument, Context, Option

from peerscope.cli.context import run_query
from peerscope.cli.output import ResultWriter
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
    UrlOption,
    build_filter_options,
    build_search_options,
    build_subject,
    parse_amount_option,
    parse_filter,
)
lazy from peerscope_client.queries import ChangesOptions, PlanOptions

CurrentOption = Annotated[list[str] | None, Option("--current", help="A company owned now. Repeatable.")]
TargetOption = Annotated[
    list[str] | None, Option("--target", help="A company of the target portfolio. Repeatable.")
]
SuccessorOption = Annotated[
    list[str] | None,
    Option("--successor", help="A predecessor and its successor, as OLD=NEW. Repeatable."),
]


def find_counterparties(
    context: Context,
    company: CompanyArgument = None,
    description: DescriptionOption = None,
    k: ResultCountOption = None,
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
    """Run `buyers` or `targets`, which take the same options."""
    writer = ResultWriter(output_format, output_path)
    subject = build_subject(company, description)
    filter_options = build_filter_options(k, filters, include_unknown, currency)
    options = build_search_options(
        filter_options, (all_terms, any_terms, none_terms), fields, exclude, explain
    )
    if context.info_name == "buyers":
        writer.write_ranking(
            run_query(url, api_key, lambda client: client.buyers(subject, **options)), fields
        )
    else:
        writer.write_ranking(
            run_query(url, api_key, lambda client: client.targets(subject, **options)), fields
        )


def analyze_gaps(
    current: CurrentOption = None,
    target: TargetOption = None,
    successors: SuccessorOption = None,
    explain: ExplainOption = False,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Compare a current portfolio with a target one."""
    writer = ResultWriter(output_format, output_path)
    pairs = _parse_successors(successors)
    gaps = run_query(
        url,
        api_key,
        lambda client: client.gaps(current or [], target or [], successors=pairs, explain=explain),
    )
    columns = ("kind", "set", "name", "label", "type", "predecessors", "successors")
    writer.write_response(gaps, columns, lambda row: row["kind"] not in ("attributes", "relations"))


def report_changes(
    since: Annotated[str, Argument(help="A date, such as 2025-03-24, or a snapshot's id.")],
    list_id: Annotated[str | None, Option("--list", help="Report only on this saved list.")] = None,
    min_change: Annotated[float, Option(help="Omit smaller revaluations: 0.1 is 10%.")] = 0,
    k: Annotated[int | None, Option("--k", "-k", help="The maximum number of events of each type.")] = None,
    filters: FilterOption = None,
    include_unknown: IncludeUnknownOption = False,
    currency: CurrencyOption = None,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Report what entered, left, was acquired or was revalued."""
    writer = ResultWriter(output_format, output_path)
    options: ChangesOptions = {
        **build_filter_options(k, filters, include_unknown, currency),
        "list": list_id,
        "min_change": min_change,
    }
    changes = run_query(url, api_key, lambda client: client.changes(since, **options))
    writer.write_response(changes, ("type", "name", "id", "date", "previous_value", "value", "change"))


def plan_deals(
    goals: Annotated[
        list[str] | None, Option("--goal", help="A description of a business to acquire. Repeatable.")
    ] = None,
    goal_companies: Annotated[
        list[str] | None, Option("--like", help="Acquire this company or one like it. Repeatable.")
    ] = None,
    current: CurrentOption = None,
    target: TargetOption = None,
    successors: SuccessorOption = None,
    annual_budget: Annotated[str | None, Option(help="The limit on a year's costs, such as 50M.")] = None,
    years: Annotated[int | None, Option(help="The length of the plan.")] = None,
    max_deals_per_year: Annotated[int | None, Option(help="The limit on a year's acquisitions.")] = None,
    control_premium: Annotated[float | None, Option(help="A fraction: 0.3 adds 30% to each value.")] = None,
    filters: FilterOption = None,
    include_unknown: IncludeUnknownOption = False,
    currency: CurrencyOption = None,
    exclude: ExcludeOption = None,
    explain: ExplainOption = False,
    output_format: FormatOption = None,
    output_path: OutputPathOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Plan a sequence of deals that meets some goals, or reaches a target portfolio."""
    writer = ResultWriter(output_format, output_path)
    all_goals = [{"description": text} for text in goals or ()]
    all_goals += [{"company": reference} for reference in goal_companies or ()]
    options: PlanOptions = {
        "goals": all_goals or None,
        "target": target or None,
        "successors": _parse_successors(successors),
        "annual_budget": parse_amount_option(annual_budget, "--annual-budget") if annual_budget else None,
        "max_deals_per_year": max_deals_per_year,
        "control_premium": control_premium,
        "filter": parse_filter(filters or ()),
        "include_unknown": include_unknown,
        "currency": currency,
        "exclude": exclude or [],
        "explain": explain,
    }
    if years is not None:
        options["years"] = years
    plan = run_query(url, api_key, lambda client: client.plan(current or [], **options))
    writer.write_response(
        plan, ("step", "year", "action", "name", "cost", "cost_low", "cost_high", "requires")
    )


def _parse_successors(pairs: list[str] | None) -> list[list[str]] | None:
    return [pair.split("=", 1) for pair in pairs] if pairs else None
