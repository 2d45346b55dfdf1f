"""Describe a solved plan: its steps with their costs and alternatives, and why any goal is unmet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from peerscope.services.plan_candidates import MAX_ALTERNATIVES, Candidate, CandidateFinder
from peerscope.services.portfolios import Portfolio
from peerscope.services.resolution import list_state_warnings
from peerscope.serving.state import ServingState
from peerscope_client.schemas.plans import DEFAULT_CONTROL_PREMIUM, PlanRequest
from peerscope_model.data.money import format_amount
from peerscope_model.engine import Subject
from peerscope_model.portfolios.paths import Action, Step
from peerscope_model.portfolios.scheduling import Problem, Schedule
from peerscope_model.ranking.explanations import Reason
from peerscope_model.valuation.types import IntervalResult


class _Alternative(TypedDict):
    company: str
    name: str | None
    private: bool
    fit: float
    cost: IntervalResult
    within_budget: bool


class _StepEntry(TypedDict):
    action: Action
    company: str
    name: str | None
    private: bool
    year: int
    cost: IntervalResult
    goals: list[int]
    requires: list[int]
    text: str
    fit: float | None
    control_premium: float | None
    proceeds: IntervalResult | None
    alternatives: list[_Alternative]
    reasons: NotRequired[list[Reason]]


class _YearEntry(TypedDict):
    year: int
    deal_count: int
    cost: IntervalResult


class _UnmetGoal(TypedDict):
    goal: int
    constraint: str
    text: str


class PlanResponse(TypedDict):
    """The `PlanAnswer` schema."""

    snapshot: str
    currency: str
    control_premium: float
    steps: list[_StepEntry]
    years: list[_YearEntry]
    total_cost: IntervalResult
    unmet_goals: list[int]
    unmet_reasons: list[_UnmetGoal]
    is_optimal: bool
    warnings: list[str]


@dataclass(frozen=True)
class PlanReport:
    state: ServingState
    request: PlanRequest
    currency: str
    finder: CandidateFinder
    candidates: Sequence[Candidate]  # parallel to `problem.options`
    problem: Problem
    schedule: Schedule
    seeds: Mapping[int, Subject]  # by goal index
    current: Portfolio
    target: Portfolio
    successor_pairs: Sequence[tuple[str, str]]

    def build_response(
        self, steps: Sequence[Step], divested_ids: Sequence[str], warnings: list[str]
    ) -> PlanResponse:
        entries = list(map(self._build_step, steps))
        unmet = [
            self._explain_unmet_goal(goal) for goal in self.seeds if goal not in self.schedule.assignments
        ]
        kept_ids = set(divested_ids).difference(step.company for step in steps)
        premium = self.request.control_premium
        return {
            "snapshot": self.state.snapshot_id,
            "currency": self.currency,
            "control_premium": DEFAULT_CONTROL_PREMIUM if premium is None else premium,
            "steps": entries,
            "years": [
                {"year": year, "deal_count": len(bought), "cost": _sum_costs(bought)}
                for year in range(1, self.request.years + 1)
                for bought in [self._list_acquired(year)]
            ],
            "total_cost": _sum_costs(self._list_acquired()),
            "unmet_goals": [entry["goal"] for entry in unmet],
            "unmet_reasons": unmet,
            "is_optimal": self.schedule.is_optimal,
            "warnings": [
                *warnings,
                *(
                    f"{self._get_name(name)} is not divested, as a successor is not acquired."
                    for name in sorted(kept_ids)
                ),
                *(
                    warning
                    for candidate in self._list_acquired()
                    for warning in self._list_warnings(candidate)
                ),
                *list_state_warnings(self.state),
            ],
        }

    def _list_acquired(self, year: int | None = None) -> list[Candidate]:
        """Return the companies that are acquired in `year`, or in any year."""
        return [
            self.candidates[index] for index, bought in self.schedule.years.items() if year in (bought, None)
        ]

    def _get_name(self, company_id: str) -> str:
        return (self.current.get(company_id) or self.target[company_id]).fields.get("name") or company_id

    def _is_private(self, subject: Subject) -> bool:
        return subject.row is not None and self.state.engine.catalog.is_private(subject.row)

    def _format_money(self, amount: float) -> str:
        return f"{format_amount(amount)} {self.currency}"

    def _build_step(self, step: Step) -> _StepEntry:
        if step.action in ("migrate", "divest"):
            return self._build_disposal_step(step)
        candidate = next(bought for bought in self._list_acquired() if bought.id == step.company)
        goals = [
            goal for goal, index in self.schedule.assignments.items() if self.candidates[index] is candidate
        ]
        entry = self._build_entry(step, candidate.name, candidate.subject, sorted(goals))
        if step.action == "acquire":
            cost, premium = candidate.cost, candidate.control_premium
            entry["cost"], entry["control_premium"] = cost, premium
            entry["fit"] = min(candidate.fits[goal] for goal in goals)
            entry["alternatives"] = self._list_alternatives(candidate, entry["goals"], step.year)
            entry["text"] = (
                f"Acquire {candidate.name or candidate.id} for about {self._format_money(cost['estimate'])}: "
                f"a valuation of {format_amount(candidate.valuation['estimate'])} "
                f"plus a control premium of {premium:.0%}."
            )
            seeds = [self.seeds[goal] for goal in entry["goals"] if self.seeds[goal] is not candidate.subject]
            if self.request.explain:
                create_explainer = self.state.engine.create_explainer
                entry["reasons"] = [
                    *create_explainer(seed)(candidate.subject) for seed in seeds if self.request.goals
                ]
        return entry

    def _build_disposal_step(self, step: Step) -> _StepEntry:
        member = self.current[step.company]
        entry = self._build_entry(step, member.fields.get("name"), member.subject, [])
        if step.action == "migrate":
            successor_ids = {
                successor for predecessor, successor in self.successor_pairs if predecessor == step.company
            }
            names = " and ".join(sorted(map(self._get_name, successor_ids)))
            entry["text"] = f"Move the business of {self._get_name(step.company)} to {names}."
        elif valued := self.finder.value_company(step.company, member.subject):
            entry["proceeds"] = valued.valuation
        return entry

    def _build_entry(self, step: Step, name: str | None, subject: Subject, goals: list[int]) -> _StepEntry:
        return {
            "action": step.action,
            "company": step.company,
            "name": name,
            "private": self._is_private(subject),
            "year": step.year,
            "cost": _sum_costs([]),
            "goals": goals,
            "requires": step.requires,
            "text": f"{step.action.capitalize()} {name or step.company}.",
            "fit": None,
            "control_premium": None,
            "proceeds": None,
            "alternatives": [],
        }

    def _list_alternatives(self, chosen: Candidate, goals: list[int], year: int) -> list[_Alternative]:
        """Return other companies for the same goals: the affordable ones first, then by fit."""
        if self.request.goals:
            acquired_ids = {candidate.id for candidate in self._list_acquired()}
            matches = [
                (candidate, min(candidate.fits[goal] for goal in goals))
                for candidate in self.candidates
                if candidate.id not in acquired_ids and candidate.fits.keys() >= set(goals)
            ]
        else:
            matches = self.finder.find_lookalikes(chosen.subject)
        other_cost = _sum_costs([bought for bought in self._list_acquired(year) if bought is not chosen])[
            "estimate"
        ]
        alternatives: list[_Alternative] = [
            {
                "company": candidate.id,
                "name": candidate.name,
                "private": self._is_private(candidate.subject),
                "fit": fit,
                "cost": candidate.cost,
                "within_budget": other_cost + candidate.cost["estimate"] <= self.problem.limits.annual_budget,
            }
            for candidate, fit in matches
        ]
        alternatives.sort(key=lambda entry: (not entry["within_budget"], -entry["fit"], entry["company"]))
        return alternatives[:MAX_ALTERNATIVES]

    def _list_warnings(self, candidate: Candidate) -> list[str]:
        warnings, name, row = [], candidate.name or candidate.id, candidate.subject.row
        if candidate.market_value and candidate.market_value > candidate.cost["estimate"]:
            market_value = self._format_money(candidate.market_value)
            warnings.append(f"The market value of {name}, {market_value}, exceeds its estimated cost.")
        if row is not None and self.state.engine.deal_ranker.acquired_mask[row]:
            warnings.append(f"{name} has been acquired already, so it would be bought from its owner.")
        return warnings

    def _explain_unmet_goal(self, goal: int) -> _UnmetGoal:
        limits = self.problem.limits
        shortage = self.finder.shortages.get(goal)
        constraint = shortage.constraint if shortage else self.problem.find_binding_limit(self.schedule, goal)
        match constraint:
            case "filter":
                text = "Companies like this exist, but none passes `filter` and `exclude`."
            case "min_fit":
                text = "No further available company is similar enough. Reword the goal, or lower `min_fit`."
            case "valuation":
                text = "No candidate can be valued from the data."
            case "max_deals_per_year":
                text = f"The other goals use up the limit of {limits.max_deals_per_year} deals a year."
            case "annual_budget" if shortage and shortage.lowest_cost:
                text = (
                    f"The cheapest candidate costs {self._format_money(shortage.lowest_cost)}, more than the "
                    f"annual budget of {format_amount(limits.annual_budget)}."
                )
            case "annual_budget":
                text = f"The other goals leave too little budget in every year up to year {limits.years}."
        return {"goal": goal, "constraint": constraint, "text": text}


def _sum_costs(candidates: Sequence[Candidate]) -> IntervalResult:
    costs = [candidate.cost for candidate in candidates]
    return {
        "estimate": sum(cost["estimate"] for cost in costs),
        "low": sum(cost["low"] for cost in costs),
        "high": sum(cost["high"] for cost in costs),
    }
