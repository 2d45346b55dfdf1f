"""The query operations, without I/O. Each public function becomes a method of both clients."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal, TypedDict, Unpack

from peerscope_client.messages import Companies, Company, fetch_model, to_list
from peerscope_client.results import (
    Buyers,
    Changes,
    Competitors,
    Gaps,
    Matched,
    Plan,
    Ranked,
    Scenario,
    Screened,
    Segmented,
    Similar,
    Targets,
    Valued,
)
from peerscope_client.retries import Emit, Operation, Request, StreamingOperation
from peerscope_client.schemas.queries import SimilarResult
from peerscope_client.schemas.screening import ScreenResult


class CommonOptions(TypedDict, total=False):
    filter: Mapping[str, object] | None
    include_unknown: bool
    currency: str | None
    exclude: Sequence[str]
    explain: bool


class FilterOptions(CommonOptions, total=False):
    k: int


class SearchOptions(FilterOptions, total=False):
    terms: Mapping[Literal["all", "any", "none"], Sequence[str]] | None
    fields: Sequence[str]


class SimilarOptions(SearchOptions, total=False):
    unlike: Sequence[Company]
    min_score: float | None
    cursor: str | None


class ScreenOptions(SearchOptions, total=False):
    sort: str
    cursor: str | None


class ValuationOptions(FilterOptions, total=False):
    peers: Sequence[Company] | None
    add_peers: Sequence[Company]
    last_value: Mapping[str, object] | None
    basis: Literal["market", "round", "deal"] | None
    as_of: str | None
    statistic: Literal["median", "harmonic_mean"]
    private_discount: float | None


class MatchOptions(CommonOptions, total=False):
    min_confidence: float
    fields: Sequence[str]


class ChangesOptions(FilterOptions, total=False):
    list: str | None
    companies: Sequence[str] | None
    min_change: float


class PlanOptions(CommonOptions, total=False):
    goals: Sequence[Mapping[str, object]] | None
    target: Sequence[Company] | None
    successors: Sequence[Sequence[str]] | None
    annual_budget: float | None
    years: int
    max_deals_per_year: int | None
    control_premium: float | None
    min_fit: float


def similar(companies: Companies, **options: Unpack[SimilarOptions]) -> Operation[Similar]:
    """Fetch one page of the companies most similar to one or more seeds."""
    return fetch_model(Similar, Request("POST", "/similar", {"companies": to_list(companies), **options}))


def iter_similar(
    companies: Companies, **options: Unpack[SimilarOptions]
) -> StreamingOperation[SimilarResult]:
    """Iterate over all similar companies, fetching `k` per request (200 by default)."""
    seeds = to_list(companies)
    options.setdefault("k", 200)
    while True:
        page = yield from similar(seeds, **options)
        for result in page.results:
            yield Emit(result)
        if not page.next_cursor:
            return
        options["cursor"] = page.next_cursor


def competitors(
    company: Company, *, include_known: bool = True, **options: Unpack[SearchOptions]
) -> Operation[Competitors]:
    """Fetch the likely competitors of `company`."""
    body = {"company": company, "include_known": include_known, **options}
    return fetch_model(Competitors, Request("POST", "/competitors", body))


def rank(
    company: Company,
    candidates: Companies,
    *,
    by: Literal["similarity", "competition"] = "similarity",
    fields: Sequence[str] = (),
    currency: str | None = None,
    explain: bool = False,
) -> Operation[Ranked]:
    """Rank `candidates` against `company`, best first. Unknown candidates are listed in `unresolved`."""
    body = {"company": company, "candidates": to_list(candidates), "by": by, "explain": explain}
    return fetch_model(Ranked, Request("POST", "/rank", body | {"fields": fields, "currency": currency}))


def valuation(company: Company, **options: Unpack[ValuationOptions]) -> Operation[Valued]:
    """Estimate the value of `company`, with an 80% interval and its comparables."""
    return fetch_model(Valued, Request("POST", "/valuation", {"company": company, **options}))


def comps_file(
    company: Company, format: Literal["xlsx", "csv"] = "xlsx", **options: Unpack[ValuationOptions]
) -> Operation[bytes]:
    """Download the valuation as a spreadsheet. The xlsx format has live formulas."""
    return (yield Request("POST", "/valuation", {"company": company, "format": format, **options})).content


def screen(**options: Unpack[ScreenOptions]) -> Operation[Screened]:
    """Fetch one page of the companies that pass `filter` and `terms`, in the order of `sort`."""
    return fetch_model(Screened, Request("POST", "/screen", options))


def iter_screen(**options: Unpack[ScreenOptions]) -> StreamingOperation[ScreenResult]:
    """Iterate over all companies of a screen, fetching `k` per request (1,000 by default)."""
    options.setdefault("k", 1_000)
    while True:
        page = yield from screen(**options)
        for result in page.results:
            yield Emit(result)
        if not page.next_cursor:
            return
        options["cursor"] = page.next_cursor


def match(rows: Companies, **options: Unpack[MatchOptions]) -> Operation[Matched]:
    """Resolve the rows of another list to stored companies. An uncertain row has the `id` None."""
    return fetch_model(Matched, Request("POST", "/match", {"rows": to_list(rows), **options}))


def segments(
    companies: Companies, *, segment_count: int | None = None, **options: Unpack[SearchOptions]
) -> Operation[Segmented]:
    """Divide the `k` companies most similar to the seeds into labelled segments."""
    body = {"companies": to_list(companies), "segment_count": segment_count, **options}
    return fetch_model(Segmented, Request("POST", "/segments", body))


def buyers(company: Company, **options: Unpack[SearchOptions]) -> Operation[Buyers]:
    """Fetch the companies most likely to acquire `company`."""
    return fetch_model(Buyers, Request("POST", "/buyers", {"company": company, **options}))


def targets(company: Company, **options: Unpack[SearchOptions]) -> Operation[Targets]:
    """Fetch the companies that `company` is most likely to acquire next."""
    return fetch_model(Targets, Request("POST", "/targets", {"company": company, **options}))


def gaps(
    current: Companies,
    target: Companies,
    *,
    successors: Sequence[Sequence[str]] | None = None,
    explain: bool = False,
) -> Operation[Gaps]:
    """Compare a current portfolio with a target one. Without `successors`, pairs are suggested."""
    body = {"current": to_list(current), "target": to_list(target), "successors": successors}
    return fetch_model(Gaps, Request("POST", "/gaps", body | {"explain": explain}))


def changes(since: str | date, **options: Unpack[ChangesOptions]) -> Operation[Changes]:
    """Fetch what entered, left, was acquired or was revalued since a date or a snapshot."""
    return fetch_model(Changes, Request("POST", "/changes", {"since": since, **options}))


def plan(current: Companies = (), **options: Unpack[PlanOptions]) -> Operation[Plan]:
    """Plan the deals that lead from the `current` portfolio to `goals` or to `target`."""
    return fetch_model(Plan, Request("POST", "/plan", {"current": to_list(current), **options}))


def scenario(
    shocks: Companies, *, companies: Companies | None = None, days: int = 1, **options: Unpack[SearchOptions]
) -> Operation[Scenario]:
    """Estimate how `shocks`, each a `change` to a `company` or a `filter`, move `companies` or the market."""
    body = {"shocks": to_list(shocks), "companies": None if companies is None else to_list(companies)}
    return fetch_model(Scenario, Request("POST", "/scenario", {**body, "days": days, **options}))
