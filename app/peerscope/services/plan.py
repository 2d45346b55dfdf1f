"""Plan the acquisitions and divestments that meet a set of goals, or reach a target portfolio."""

import math

from peerscope.services.plan_candidates import CandidateFinder, resolve_goal_seeds
from peerscope.services.plan_report import PlanReport, PlanResponse
from peerscope.services.portfolios import resolve_portfolios, resolve_successors, suggest_successors
from peerscope.serving.state import ServingState
from peerscope_client.schemas.plans import MAX_GOALS, PlanRequest
from peerscope_model.data import money
from peerscope_model.errors import InvalidInputError
from peerscope_model.portfolios.gaps import compare_sets
from peerscope_model.portfolios.paths import build_path
from peerscope_model.portfolios.scheduling import Limits, Option, Problem


def plan_transformation(state: ServingState, request: PlanRequest) -> PlanResponse:
    _validate_request(request)
    engine, catalog = state.engine, state.engine.catalog
    currency = money.validate_currency(request.currency.upper()) if request.currency else catalog.currency
    current, target = resolve_portfolios(engine, current=request.current, target=request.target or [])
    members = [*current.values(), *target.values()]
    finder = CandidateFinder(
        engine, request, currency, engine.find_seed_rows([member.subject for member in members])
    )

    # Each goal has a seed and a group. Identical goals form one group, and need a company each.
    companies = compare_sets(current, current if request.target is None else target)
    if request.goals:
        seeds = dict(enumerate(resolve_goal_seeds(engine, request.goals)))
        groups = {index: request.goals.index(goal) for index, goal in enumerate(request.goals)}
        for index, goal in enumerate(request.goals):
            finder.search_goal(index, goal, seeds[index])
    else:
        if len(companies.only_target) > MAX_GOALS:
            message = f"`target` adds {len(companies.only_target)} companies, over the limit of {MAX_GOALS}."
            raise InvalidInputError(message, remedy="Plan it in stages.", field="target")
        seeds = {target[company_id].index: target[company_id].subject for company_id in companies.only_target}
        groups = {index: index for index in seeds}
        for company_id in companies.only_target:
            finder.add_company(target[company_id].index, company_id, target[company_id].subject)

    pairs, warnings = resolve_successors(catalog, request.successors or [], current, target), list[str]()
    if request.successors is None:
        pairs = [
            (pair.predecessor, pair.successor)
            for pair in suggest_successors(engine, companies, current, target)
        ]
        if pairs:
            warnings.append("The successors are suggested by similarity. Give `successors` to replace them.")

    limits = Limits(
        request.years,
        math.inf if request.annual_budget is None else request.annual_budget,
        math.inf if request.max_deals_per_year is None else request.max_deals_per_year,
    )
    candidates = finder.candidates
    problem = Problem(
        [Option(candidate.cost["estimate"], candidate.fits) for candidate in candidates], groups, limits
    )
    schedule = problem.solve_schedule()
    acquisition_years = {candidates[index].id: year for index, year in schedule.years.items()}
    steps = build_path(acquisition_years, companies.only_current, pairs, companies.stable, limits)
    report = PlanReport(
        state, request, currency, finder, candidates, problem, schedule, seeds, current, target, pairs
    )
    return report.build_response(steps, companies.only_current, warnings)


def _validate_request(request: PlanRequest) -> None:
    if (request.goals is None) == (request.target is None):
        remedy = "Give `goals` to search for companies, or `target` to name them."
        raise InvalidInputError("A plan needs either `goals` or `target`.", remedy=remedy, field="goals")
    if request.successors and request.target is None:
        remedy = "Give `target` instead of `goals`, or omit `successors`."
        raise InvalidInputError("`successors` applies only with `target`.", remedy=remedy, field="successors")
