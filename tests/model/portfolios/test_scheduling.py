"""The integer program against exhaustive search, and the order of a path's steps."""

import itertools
import math
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from peerscope_model.portfolios.paths import build_path
from peerscope_model.portfolios.scheduling import Limits, Option, Problem, compute_fit_level


def generate_problem(seed):
    rng = Random(seed)
    goal_count, fits_by_group = rng.randint(1, 4), {}
    groups = {goal: rng.choice([goal, goal, 0]) for goal in range(goal_count)}
    options = []
    for _ in range(rng.randint(1, 5)):
        fits_by_group = {
            group: rng.choice([0.5, 0.71, 0.72, 1]) for group in rng.choices(list(groups.values()), k=2)
        }
        fits = {goal: fits_by_group[group] for goal, group in groups.items() if group in fits_by_group}
        options.append(Option(rng.randint(1, 12) * 1e8, fits))
    limits = Limits(rng.randint(1, 3), rng.choice([6.5e8, 10.5e8, math.inf]), rng.choice([1, 2, math.inf]))
    return Problem(options, groups, limits)


def is_within_limits(problem, years):
    costs, limits = Counter(), problem.limits
    for index, year in years.items():
        costs[year] += problem.options[index].cost
    return all(
        1 <= year <= limits.years
        and costs[year] <= limits.annual_budget
        and count <= limits.max_deals_per_year
        for year, count in Counter(years.values()).items()
    )


def iter_schedules(problem, indexes):
    for years in itertools.product(range(1, problem.limits.years + 1), repeat=len(indexes)):
        if is_within_limits(problem, schedule := dict(zip(indexes, years, strict=True))):
            yield schedule


def iter_feasible_assignments(problem):
    choices = [
        [None, *(index for index, option in enumerate(problem.options) if goal in option.fits)]
        for goal in problem.goal_groups
    ]
    for choice in itertools.product(*choices):
        assignments = {goal: index for goal, index in enumerate(choice) if index is not None}
        is_distinct = len({(problem.goal_groups[goal], index) for goal, index in assignments.items()}) == len(
            assignments
        )
        if is_distinct and next(iter_schedules(problem, set(assignments.values())), None) is not None:
            yield assignments


def compute_objective(problem, assignments):
    fit = sum(compute_fit_level(problem.options[index].fits[goal]) for goal, index in assignments.items())
    return len(assignments), fit, -sum(problem.options[index].cost for index in set(assignments.values()))


@pytest.mark.parametrize("first_seed", range(0, 120, 30))
def test_schedule_equals_the_brute_force_optimum(first_seed):
    binding_limits = Counter()
    for problem in map(generate_problem, range(first_seed, first_seed + 30)):
        schedule, feasible = problem.solve_schedule(), list(iter_feasible_assignments(problem))
        assert schedule.is_optimal and schedule.assignments in feasible
        assert compute_objective(problem, schedule.assignments) == max(
            compute_objective(problem, other) for other in feasible
        )
        assert schedule.years.keys() == set(schedule.assignments.values())
        assert is_within_limits(problem, schedule.years)
        assert sum(schedule.years.values()) == min(
            sum(years.values()) for years in iter_schedules(problem, schedule.years)
        )
        for goal in problem.goal_groups.keys() - schedule.assignments.keys():
            limit = problem.find_binding_limit(schedule, goal)
            binding_limits[limit] += 1
            unpaced = replace(problem, limits=replace(problem.limits, max_deals_per_year=math.inf))
            unlimited = replace(problem, limits=Limits(1))
            is_met = [
                any(
                    other.keys() >= {*schedule.assignments, goal}
                    for other in iter_feasible_assignments(relaxed)
                )
                for relaxed in (unpaced, unlimited)
            ]
            assert limit == (
                "max_deals_per_year" if is_met[0] else "annual_budget" if is_met[1] else "min_fit"
            )
    assert binding_limits["annual_budget"]


def test_budget_is_inclusive_and_never_exceeded():
    def count_goals(costs, budget):
        options = [Option(cost, {goal: 1.0}) for goal, cost in enumerate(costs)]
        problem = Problem(options, {goal: goal for goal in range(len(costs))}, Limits(1, budget))
        return len(problem.solve_schedule().assignments)

    assert count_goals([3e12], 3e12) == 1
    assert count_goals([1e12, 2e12], 3e12) == 2
    assert count_goals([1e12, 2e12 + 1e3], 3e12) == 1
    assert count_goals([1.0], 0) == 0


def test_predecessor_is_divested_only_after_all_its_successors_are_integrated():
    pairs = [("old", "first"), ("old", "second"), ("blocked", "unaffordable"), ("absorbed", "kept")]
    divested_ids = ["old", "blocked", "absorbed", "unneeded"]
    steps = build_path(
        {"second": 3, "first": 1}, divested_ids, pairs, ["kept"], Limits(4, max_deals_per_year=1)
    )
    by_key = {(step.action, step.company): step for step in steps}
    assert all(index < position for position, step in enumerate(steps) for index in step.requires)
    assert [step.year for step in steps] == sorted(step.year for step in steps)
    assert {(steps[index].action, steps[index].company) for index in by_key["divest", "old"].requires} == {
        *itertools.product(["acquire", "integrate"], ["first", "second"]),
        ("migrate", "old"),
    }
    divestment_years = {step.company: step.year for step in steps if step.action == "divest"}
    assert divestment_years == {"old": 4, "absorbed": 2, "unneeded": 1}
