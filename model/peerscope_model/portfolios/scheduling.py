"""Selects and schedules acquisitions under a yearly budget and deal limit, as an integer program."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

type BindingLimit = Literal["annual_budget", "max_deals_per_year", "min_fit"]

# Fits are compared in this many levels, so that a negligible gain in fit never justifies a higher cost.
FIT_LEVEL_COUNT = 20
# Bounds the time of one solve. Unlike a time limit, it gives the same plan on every machine.
NODE_LIMIT = 200
# The solver may exceed a constraint by its feasibility tolerance, so a full budget is reduced by this share.
_BUDGET_MARGIN = 2e-6


@dataclass(frozen=True)
class Option:
    """A company that can be acquired."""

    cost: float
    fits: Mapping[int, float]  # The similarity to each goal that it meets, from 0 to 1.


@dataclass(frozen=True)
class Limits:
    years: int
    annual_budget: float = math.inf
    max_deals_per_year: float = math.inf


@dataclass(frozen=True)
class Schedule:
    years: Mapping[int, int]  # By option index: the year of its acquisition, from 1.
    assignments: Mapping[int, int]  # By goal: the option that meets it.
    is_optimal: bool


@dataclass(frozen=True)
class Problem:
    """One acquisition may meet several goals, unless they have the same value in `goal_groups`."""

    options: Sequence[Option]
    goal_groups: Mapping[int, int]  # By goal.
    limits: Limits

    def solve_schedule(self) -> Schedule:
        """Maximize the goals met, then their total fit level. Then minimize the cost, then the years."""
        selection = self._solve_program(self._list_efficient_options(), "selection")
        assert selection is not None
        timing = self._solve_program(list(selection.years), "timing")
        return replace(selection, years=timing.years) if timing else selection

    def find_binding_limit(self, schedule: Schedule, goal: int) -> BindingLimit:
        """Return what keeps `goal` from being met beside the goals of `schedule`.

        It is the deal limit if lifting that alone would suffice, and `min_fit` if identical goals have taken
        all of its options.
        """
        limits, goals = self.limits, {*schedule.assignments, goal}
        group_size = sum(self.goal_groups[other] == self.goal_groups[goal] for other in goals)
        if sum(goal in option.fits for option in self.options) < group_size:
            return "min_fit"
        if math.isinf(limits.max_deals_per_year):
            return "annual_budget"
        if not limits.max_deals_per_year:
            return "max_deals_per_year"
        relaxed = replace(self, limits=replace(limits, max_deals_per_year=math.inf))
        is_feasible = relaxed._solve_program(self._list_efficient_options(), "feasibility", goals) is not None
        return "max_deals_per_year" if is_feasible else "annual_budget"

    def _list_efficient_options(self) -> list[int]:
        """Return the affordable options that too few cheaper ones equal or exceed in every goal's fit."""
        group_sizes, goals = Counter(self.goal_groups.values()), list(self.goal_groups)
        indexes: list[int] = []
        kept_levels = np.empty((len(self.options), len(self.goal_groups)))
        for index, option in sorted(enumerate(self.options), key=lambda item: item[1].cost):
            if option.cost > self.limits.annual_budget:
                break
            levels = [compute_fit_level(option.fits[goal]) if goal in option.fits else -1 for goal in goals]
            required_count = 1 + sum(
                group_sizes[group] - 1 for group in {self.goal_groups[goal] for goal in option.fits}
            )
            if np.count_nonzero((kept_levels[: len(indexes)] >= levels).all(axis=1)) < required_count:
                kept_levels[len(indexes)] = levels
                indexes.append(index)
        return indexes

    def _solve_program(
        self,
        indexes: list[int],
        objective: Literal["selection", "timing", "feasibility"],
        required_goals: Collection[int] = (),
    ) -> Schedule | None:
        """Solve for the options at `indexes`, or return None if no feasible schedule is found.

        The variables are binary: one for each option and year, then one for each option and goal it meets.
        """
        if not indexes:
            return None if required_goals else Schedule({}, {}, is_optimal=True)
        options, year_count = [self.options[index] for index in indexes], min(self.limits.years, len(indexes))
        pairs = np.array([(index, goal) for index, option in enumerate(options) for goal in option.fits])
        costs = np.array([option.cost for option in options])
        purchase_weights, pair_weights = np.zeros((len(options), year_count)), np.zeros(len(pairs))
        if objective == "selection":
            # Each criterion's smallest step exceeds the largest total of the next one.
            goal_count = len(self.goal_groups)
            levels = np.array([compute_fit_level(fit) for option in options for fit in option.fits.values()])
            pair_weights -= levels + (FIT_LEVEL_COUNT * goal_count + 1)
            purchase_weights += (costs / max(costs.max(), 1e-9) / (goal_count + 1))[:, None]
        elif objective == "timing":
            purchase_weights += np.arange(year_count)
        result = milp(
            np.append(purchase_weights, pair_weights),
            constraints=self._build_constraints(
                costs, pairs, year_count, objective == "timing", required_goals
            ),
            integrality=1,
            bounds=Bounds(0, 1),
            options={"mip_rel_gap": 0, "node_limit": NODE_LIMIT},
        )
        if result.x is None:
            return Schedule({}, {}, is_optimal=False) if objective == "selection" else None
        purchases, pair_mask = np.split(result.x > 0.5, [purchase_weights.size])
        assignments = {goal: indexes[index] for index, goal in pairs[pair_mask].tolist()}
        years = {
            indexes[index]: year + 1
            for index, year in np.argwhere(purchases.reshape(-1, year_count)).tolist()
            if objective == "timing" or indexes[index] in assignments.values()
        }
        return Schedule(years, assignments, bool(result.success))

    def _build_constraints(
        self,
        costs: np.ndarray,
        pairs: np.ndarray,
        year_count: int,
        buys_all: bool,
        required_goals: Collection[int],
    ) -> LinearConstraint:
        limits, goal_count = self.limits, max(self.goal_groups) + 1
        pair_options, pair_goals = pairs.T
        sum_by_option = sparse.kron(sparse.eye_array(len(costs)), np.ones((1, year_count)), "csr")
        # Costs are shares of the budget, because the solver's tolerances are absolute.
        budget_shares = costs / max(limits.annual_budget, 1e-9)
        exceeds_budget = budget_shares.sum() > 1
        budget_shares = np.minimum(budget_shares * (1 + _BUDGET_MARGIN * exceeds_budget), 1)
        option_groups = np.column_stack([pair_options, [self.goal_groups[goal] for goal in pair_goals]])
        option_groups, pair_groups = np.unique(option_groups, axis=0, return_inverse=True)
        # Each block has its purchase coefficients, pair coefficients, lower bound and upper bound.
        blocks: list[tuple[sparse.sparray | None, sparse.sparray | None, ArrayLike, ArrayLike]] = [
            (sum_by_option, None, buys_all, 1),
            (sparse.kron(budget_shares[None], sparse.eye_array(year_count)), None, 0, 1),
            (
                sparse.kron(np.ones((1, len(costs))), sparse.eye_array(year_count)),
                None,
                0,
                limits.max_deals_per_year,
            ),
            (
                None,
                _build_sum_matrix(pair_goals, goal_count),
                np.isin(range(goal_count), [*required_goals]),
                1,
            ),
            (
                -sum_by_option[option_groups[:, 0]],
                _build_sum_matrix(pair_groups, len(option_groups)),
                -np.inf,
                0,
            ),
        ]
        row_counts = [len(costs), year_count, year_count, goal_count, len(option_groups)]
        purchase_parts, pair_parts, *bounds = zip(*blocks, strict=True)
        matrix = sparse.block_array(list(zip(purchase_parts, pair_parts, strict=True)))
        return LinearConstraint(
            matrix, *(np.concatenate(list(map(np.full, row_counts, side, strict=True))) for side in bounds)
        )


def compute_fit_level(fit: float) -> int:
    """Return `fit` rounded down to a whole level. Only a fit of exactly 1 reaches FIT_LEVEL_COUNT."""
    return math.floor(fit * FIT_LEVEL_COUNT)


def _build_sum_matrix(groups: np.ndarray, group_count: int) -> sparse.csr_array:
    """Return the matrix that sums a vector's elements by their value in `groups`."""
    coordinates = groups, np.arange(len(groups))
    return sparse.csr_array((np.ones(len(groups)), coordinates), shape=(group_count, len(groups)))
