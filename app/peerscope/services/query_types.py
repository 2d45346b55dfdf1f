"""The registry of query types: each one's handler, and how it is scheduled and cached."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from peerscope.reports.tables import render_table
from peerscope.services.changes import expand_saved_list, report_changes
from peerscope.services.competitors import find_competitors
from peerscope.services.deals import find_buyers, find_targets
from peerscope.services.gaps import analyze_gaps
from peerscope.services.match import match_rows
from peerscope.services.plan import plan_transformation
from peerscope.services.rank import rank_candidates
from peerscope.services.resolution import MAX_QUICK_NAMES
from peerscope.services.results import compute_allowed_mask, encode_json
from peerscope.services.scenario import simulate_scenario
from peerscope.services.screen import screen_companies
from peerscope.services.segments import find_segments
from peerscope.services.similar import find_similar
from peerscope.services.valuation import estimate_valuation
from peerscope.serving.state import ServingState
from peerscope.store.lists import SavedList
from peerscope_client.results import RESPONSE_MODELS
from peerscope_client.schemas.companies import CompanyIn, CompanyRef
from peerscope_client.schemas.deals import BuyersAnswer, BuyersRequest, TargetsAnswer, TargetsRequest
from peerscope_client.schemas.gaps import ChangesAnswer, ChangesRequest, GapsAnswer, GapsRequest
from peerscope_client.schemas.matching import MatchAnswer, MatchRequest
from peerscope_client.schemas.plans import PlanAnswer, PlanRequest
from peerscope_client.schemas.queries import (
    CompetitorsAnswer,
    CompetitorsRequest,
    RankAnswer,
    RankRequest,
    SearchRequest,
    SimilarAnswer,
    SimilarRequest,
    ValuationQuery,
)
from peerscope_client.schemas.scenarios import ScenarioAnswer, ScenarioRequest
from peerscope_client.schemas.screening import ScreenAnswer, ScreenRequest
from peerscope_client.schemas.segments import SegmentsAnswer, SegmentsRequest
from peerscope_client.schemas.valuation import ValuationAnswer

# A query within these limits may run on the event loop.
MAX_QUICK_RESULTS = 200
MAX_QUICK_SEEDS = 5
MAX_QUICK_TERMS = 5


@dataclass(frozen=True, kw_only=True)
class QueryType[Request: BaseModel]:
    """A query endpoint's handler, with the properties that scheduling and caching depend on."""

    name: str
    description: str
    request_model: type[Request]
    response_model: type[BaseModel]
    handler: Callable[[ServingState, Request], Mapping[str, object] | bytes]
    list_companies: Callable[[Request], list[CompanyRef]] = lambda request: []
    # Whether a request about stored companies takes at most a few milliseconds.
    is_quick: Callable[[ServingState, Request], bool] = lambda state, request: False
    # Whether the snapshot has the ranking, so that building the response costs less than caching it.
    is_precomputed: Callable[[ServingState, Request], bool] = lambda state, request: False
    # Whether the handler spends most of its time in compiled kernels.
    releases_gil: bool = False
    # Whether a response about stored companies repeats no text from the request, and so may go to Redis.
    allows_redis: bool = True
    # Replaces a reference to a saved list by its companies, given a function that reads the caller's lists.
    expand_saved_list: Callable[[Request, Callable[[str], SavedList]], Request] | None = None

    def execute(self, state: ServingState, request: Request) -> bytes:
        """Run the handler on the calling thread, without the cache, and return the response body."""
        response = self.handler(state, request)
        if isinstance(response, bytes):
            return response
        body = encode_json(response)
        if (file_format := get_response_format(request)) == "json":
            return body
        return render_table(RESPONSE_MODELS[self.name].model_validate_json(body).rows(), file_format)


def get_response_format(request: BaseModel) -> str:
    """Return "json", "csv" or "xlsx". `getattr` is slow for a field that the model lacks."""
    return vars(request).get("format", "json")


def _has_few_names(state: ServingState, references: list[str]) -> bool:
    """Return whether few of the `references` need name resolution, which is slower than an id lookup."""
    if len(references) <= MAX_QUICK_NAMES:
        return True
    find_row = state.engine.catalog.find_row
    return sum(find_row(reference) is None for reference in references) <= MAX_QUICK_NAMES


def _is_quick_search(state: ServingState, request: SearchRequest) -> bool:
    if (terms := request.terms) and len(terms.all) + len(terms.any) + len(terms.none) > MAX_QUICK_TERMS:
        return False
    if request.k > MAX_QUICK_RESULTS or request.explain or get_response_format(request) != "json":
        return False
    return _has_few_names(state, request.exclude)


def _is_quick_similar(state: ServingState, request: SimilarRequest) -> bool:
    seed_count = len(request.companies) + len(request.unlike)
    return seed_count <= MAX_QUICK_SEEDS and not request.cursor and _is_quick_search(state, request)


def _is_quick_rank(state: ServingState, request: RankRequest) -> bool:
    # `rank_candidates` moves itself to a thread if many candidates are names rather than ids.
    return len(request.candidates) <= MAX_QUICK_RESULTS and not request.explain


def _is_quick_valuation(state: ServingState, request: ValuationQuery) -> bool:
    return request.model_fields_set <= {"company", "currency"}


def _is_precomputed(state: ServingState, request: SearchRequest, company: CompanyRef, limit: int) -> bool:
    if request.filter or request.terms or request.fields or request.exclude or request.explain:
        return False
    if not isinstance(company, str):
        return False
    engine = state.engine
    if (row := engine.catalog.find_row(company)) is None:
        return False
    allowed_mask, _ = compute_allowed_mask(engine.catalog, request)
    return engine.has_precomputed_ranking(row, limit, allowed_mask)


def _is_precomputed_similar(state: ServingState, request: SimilarRequest) -> bool:
    if len(request.companies) > 1 or request.unlike or request.cursor or request.min_score is not None:
        return False
    # One extra result shows whether there is a next page.
    return _is_precomputed(state, request, request.companies[0], request.k + 1)


def _is_precomputed_competitors(state: ServingState, request: CompetitorsRequest) -> bool:
    return request.include_known and _is_precomputed(state, request, request.company, request.k)


def _list_plan_companies(request: PlanRequest) -> list[CompanyRef]:
    goals = (goal.company or CompanyIn(description=goal.description) for goal in request.goals or ())
    return [*request.current, *(request.target or ()), *goals]


SIMILAR = QueryType[SimilarRequest](
    name="similar",
    description="The companies whose business is most similar to a seed's. Popularity has no weight.",
    request_model=SimilarRequest,
    response_model=SimilarAnswer,
    handler=find_similar,
    list_companies=lambda request: request.companies + request.unlike,
    is_quick=_is_quick_similar,
    is_precomputed=_is_precomputed_similar,
    releases_gil=True,
)
COMPETITORS = QueryType[CompetitorsRequest](
    name="competitors",
    description="The companies that an analyst would name as competitors, recorded or not.",
    request_model=CompetitorsRequest,
    response_model=CompetitorsAnswer,
    handler=find_competitors,
    list_companies=lambda request: [request.company],
    is_quick=_is_quick_search,
    is_precomputed=_is_precomputed_competitors,
    releases_gil=True,
)
RANK = QueryType[RankRequest](
    name="rank",
    description="Your own candidates, best first. Scores depend only on the pair, so they are comparable.",
    request_model=RankRequest,
    response_model=RankAnswer,
    handler=rank_candidates,
    list_companies=lambda request: [request.company, *request.candidates],
    is_quick=_is_quick_rank,
    allows_redis=False,
)
VALUATION = QueryType[ValuationQuery](
    name="valuation",
    description="A company's value with an 80% interval, its comparables, and each adjustment.",
    request_model=ValuationQuery,
    response_model=ValuationAnswer,
    handler=estimate_valuation,
    list_companies=lambda request: [request.company, *(request.peers or ()), *request.add_peers],
    is_quick=_is_quick_valuation,
)
SCREEN = QueryType[ScreenRequest](
    name="screen",
    description="The companies that pass a filter and contain some words, sorted by any column.",
    request_model=ScreenRequest,
    response_model=ScreenAnswer,
    handler=screen_companies,
    is_quick=_is_quick_search,
    allows_redis=False,
)
MATCH = QueryType[MatchRequest](
    name="match",
    description="The stored company for each row of another list, by its name, website or ticker.",
    request_model=MatchRequest,
    response_model=MatchAnswer,
    handler=match_rows,
    allows_redis=False,
)
SEGMENTS = QueryType[SegmentsRequest](
    name="segments",
    description="The market around some seeds, divided into labelled segments with leaders and figures.",
    request_model=SegmentsRequest,
    response_model=SegmentsAnswer,
    handler=find_segments,
    list_companies=lambda request: request.companies,
)
BUYERS = QueryType[BuyersRequest](
    name="buyers",
    description="The companies most likely to acquire this one, with their earlier deals as reasons.",
    request_model=BuyersRequest,
    response_model=BuyersAnswer,
    handler=find_buyers,
    releases_gil=True,
    list_companies=lambda request: [request.company],
)
TARGETS = QueryType[TargetsRequest](
    name="targets",
    description="The companies that this one is most likely to acquire next.",
    request_model=TargetsRequest,
    response_model=TargetsAnswer,
    handler=find_targets,
    releases_gil=True,
    list_companies=lambda request: [request.company],
)
GAPS = QueryType[GapsRequest](
    name="gaps",
    description="The differences between a current and a target portfolio, and which company succeeds which.",
    request_model=GapsRequest,
    response_model=GapsAnswer,
    handler=analyze_gaps,
    list_companies=lambda request: request.current + request.target,
    allows_redis=False,
)
CHANGES = QueryType[ChangesRequest](
    name="changes",
    description="What entered, left, was acquired or was revalued since a date or a snapshot.",
    request_model=ChangesRequest,
    response_model=ChangesAnswer,
    handler=report_changes,
    allows_redis=False,
    expand_saved_list=expand_saved_list,
)
PLAN = QueryType[PlanRequest](
    name="plan",
    description="Ordered deals that meet some goals, or reach a target portfolio, within a yearly budget.",
    request_model=PlanRequest,
    response_model=PlanAnswer,
    handler=plan_transformation,
    list_companies=_list_plan_companies,
    allows_redis=False,
)
SCENARIO = QueryType[ScenarioRequest](
    name="scenario",
    description="Who else moves if some companies do, by how much, and through which links.",
    request_model=ScenarioRequest,
    response_model=ScenarioAnswer,
    handler=simulate_scenario,
    list_companies=lambda request: [
        *(shock.company for shock in request.shocks if shock.company),
        *(request.companies or ()),
    ],
)
QUERY_TYPES: Mapping[str, QueryType[Any]] = {
    query_type.name: query_type
    for query_type in (
        SIMILAR,
        RANK,
        COMPETITORS,
        VALUATION,
        SCREEN,
        MATCH,
        SEGMENTS,
        BUYERS,
        TARGETS,
        GAPS,
        CHANGES,
        PLAN,
        SCENARIO,
    )
}
