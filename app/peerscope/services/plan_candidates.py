"""Find the companies that could meet each goal of a plan, and what they would cost."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from peerscope.services.deals import compute_available_mask
from peerscope.services.resolution import build_subjects, identify_company, prefix_error_field
from peerscope_client.schemas.companies import CompanyIn
from peerscope_client.schemas.plans import DEFAULT_CONTROL_PREMIUM, Goal, PlanRequest
from peerscope_client.schemas.queries import SearchRequest
from peerscope_model.engine import Engine, Subject
from peerscope_model.errors import InsufficientDataError, InvalidInputError
from peerscope_model.valuation.types import IntervalResult, ValuationRequest

# For each goal, companies are valued in order of similarity, until either number is reached.
MAX_VALUED_PER_GOAL = 100
AFFORDABLE_PER_GOAL = 20
MAX_ALTERNATIVES = 5
# A short description scores lower with every company, so the default `min_fit` is relative to its best match.
DEFAULT_FIT_SHARE = 0.5
MIN_DEFAULT_FIT = 0.15
# Below 1, so that a company named in a goal is preferred to any lookalike.
MAX_SEARCHED_FIT = 0.999999


@dataclass
class Candidate:
    """A company that could be acquired. Amounts are in the plan's currency."""

    id: str
    name: str | None
    subject: Subject
    valuation: IntervalResult
    control_premium: float
    market_value: float | None
    fits: dict[int, float] = field(default_factory=dict)  # By the index of each goal that it meets.

    @property
    def cost(self) -> IntervalResult:
        factor, valuation = 1 + self.control_premium, self.valuation
        return {
            "estimate": valuation["estimate"] * factor,
            "low": valuation["low"] * factor,
            "high": valuation["high"] * factor,
        }


class Shortage(NamedTuple):
    """Why a goal has no affordable candidate."""

    constraint: Literal["annual_budget", "filter", "min_fit", "valuation"]
    lowest_cost: float | None = None


class CandidateFinder:
    """Accumulates the candidates of one request. Each company is valued once."""

    def __init__(
        self, engine: Engine, request: PlanRequest, currency: str, owned_rows: Collection[int]
    ) -> None:
        self._engine, self._request, self._currency = engine, request, currency
        self._budget = np.inf if request.annual_budget is None else request.annual_budget
        self._candidates: dict[str, Candidate | None] = {}
        self._unowned_mask = np.ones(engine.catalog.row_count, bool)
        self._unowned_mask[list(owned_rows)] = False
        self._eligible_mask = self._compute_mask(request) & self._unowned_mask
        self.shortages: dict[int, Shortage] = {}

    @property
    def candidates(self) -> list[Candidate]:
        """The companies that meet at least one goal."""
        return [candidate for candidate in self._candidates.values() if candidate and candidate.fits]

    def value_company(self, company_id: str, subject: Subject) -> Candidate | None:
        """Return the candidate of `subject`, or None if there is too little data to value it."""
        if company_id not in self._candidates:
            try:
                result = self._engine.value_company(subject, ValuationRequest(currency=self._currency))
            except InsufficientDataError:
                return self._candidates.setdefault(company_id, None)
            premium, known = self._request.control_premium, result["known_value"]
            if premium is None:
                premium = 0.0 if result["basis"] == "deal" else DEFAULT_CONTROL_PREMIUM
            market_value = known["equity_value"] if known and known["basis"] == "market" else None
            self._candidates[company_id] = Candidate(
                company_id, result["company"]["name"], subject, result["equity_value"], premium, market_value
            )
        return self._candidates[company_id]

    def add_company(self, goal_index: int, company_id: str, subject: Subject) -> None:
        """Let the named company meet the goal."""
        if candidate := self.value_company(company_id, subject):
            candidate.fits[goal_index] = 1.0
        self._record_shortage(goal_index, [candidate.cost["estimate"]] if candidate else [])

    def search_goal(self, goal_index: int, goal: Goal, seed: Subject) -> None:
        """Let the companies that are like `seed` and pass the filters meet the goal, `seed` included."""
        catalog, allowed_mask = self._engine.catalog, self._eligible_mask
        if goal.filter:
            with prefix_error_field(f"goals[{goal_index}]"):
                allowed_mask = allowed_mask & self._compute_mask(goal)
        matches = [
            (row, min(score, MAX_SEARCHED_FIT)) for row, score in self._find_similar(seed, allowed_mask)
        ]
        if seed.row is not None and allowed_mask[seed.row]:
            matches.insert(0, (seed.row, 1.0))
        if not matches:
            is_filtered = bool(goal.filter or self._request.filter or self._request.exclude)
            unfiltered_mask = self._compute_mask(Goal()) & self._unowned_mask
            has_matches = is_filtered and self._find_similar(seed, unfiltered_mask)
            self.shortages[goal_index] = Shortage("filter" if has_matches else "min_fit")
            return
        prices, affordable_count = [], 0
        for row, fit in matches:
            subject = seed if row == seed.row else self._engine.get_stored_subject(row)
            if affordable_count == AFFORDABLE_PER_GOAL:
                break
            if candidate := self.value_company(catalog.get_id(row), subject):
                # However low its valuation, a listed company cannot be bought for less than its market value.
                market_value = 0.0 if subject is seed else candidate.market_value or 0.0
                prices.append(max(candidate.cost["estimate"], market_value))
                affordable_count += prices[-1] <= self._budget
                if market_value <= self._budget:
                    candidate.fits[goal_index] = fit
        self._record_shortage(goal_index, prices)

    def find_lookalikes(self, subject: Subject) -> list[tuple[Candidate, float]]:
        """Return the eligible companies that are most like `subject`, with their similarity."""
        engine = self._engine
        return [
            (candidate, score)
            for row, score in self._find_similar(subject, self._eligible_mask, 2 * MAX_ALTERNATIVES)
            if (candidate := self.value_company(engine.catalog.get_id(row), engine.get_stored_subject(row)))
        ]

    def _find_similar(
        self, seed: Subject, allowed_mask: np.ndarray, limit: int = MAX_VALUED_PER_GOAL
    ) -> list[tuple[int, float]]:
        engine, min_fit = self._engine, self._request.min_fit
        if min_fit is None:
            best = engine.find_similar(
                [seed], limit=1, allowed_mask=engine.catalog.select_rows().allowed_mask
            )
            min_fit = max(MIN_DEFAULT_FIT, DEFAULT_FIT_SHARE * best.scores.max(initial=0))
        hits = engine.find_similar([seed], limit=limit, allowed_mask=allowed_mask)
        return [(hit.row, hit.score) for hit in hits if hit.score >= min_fit]

    def _compute_mask(self, source: PlanRequest | Goal) -> np.ndarray:
        request = SearchRequest(
            filter=source.filter,
            include_unknown=source.include_unknown or self._request.include_unknown,
            exclude=source.exclude if isinstance(source, PlanRequest) else [],
            currency=self._currency,
        )
        return compute_available_mask(self._engine, request)[0]

    def _record_shortage(self, goal_index: int, prices: list[float]) -> None:
        if not prices:
            self.shortages[goal_index] = Shortage("valuation")
        elif min(prices) > self._budget:
            self.shortages[goal_index] = Shortage("annual_budget", min(prices))


def resolve_goal_seeds(engine: Engine, goals: Sequence[Goal]) -> list[Subject]:
    """Return the company or the description of each goal as a subject."""
    identified = []
    for index, goal in enumerate(goals):
        description = (goal.description or "").strip()
        if bool(description) == (goal.company is not None):
            remedy = "Give exactly one of the two."
            message = "A goal needs a `description` or a `company`."
            raise InvalidInputError(message, remedy=remedy, field=f"goals[{index}]")
        company = goal.company or CompanyIn(description=description)
        identified.append(identify_company(engine.catalog, company, f"goals[{index}].company"))
    return build_subjects(engine, identified)
