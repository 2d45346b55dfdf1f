"""`/gaps` and `/plan`, with the use case of Diefenthaler and Bauer (2014), section 4."""

import pytest
from hosting import assert_json, assert_problem

from peerscope.demo import BANK, COMPETITOR, DESCRIPTION, LISTED, PEER, STARTUP, UNRELATED
from peerscope_client.schemas.gaps import GapsAnswer
from peerscope_client.schemas.plans import PlanAnswer

PAPER_PREDECESSORS = {
    "planning-tool": ["product-planning", "test-planning"],
    "test-management": ["physical-assistance", "physical-results", "virtual-results"],
    "modification-database": ["class-a-database", "class-b-database"],
    "masterdata-v3": ["masterdata-v1", "masterdata-v2"],
    "dmdm": ["dmdm"],
}
PAPER_CURRENT = ["devmanager", "querydev-v1", *(*names for names in PAPER_PREDECESSORS.values())]
PAPER_TARGET = [*PAPER_PREDECESSORS, "planningdata-v1"]
PAYROLL_GOAL = {
    "description": "Payroll software that files taxes and pays the employees of small businesses."
}
FARMING_GOAL = {"description": "Drones and field maps that find pests and disease in crops for farmers."}
GOALS = [{"description": DESCRIPTION}, PAYROLL_GOAL, FARMING_GOAL]


def build_paper_request():
    def build_portfolio(ids, services):
        relations = [{"target": service, "type": "provides"} for service in services]
        return [
            {
                "id": name,
                "name": name,
                "description": "Software.",
                "relations": relations if name == "dmdm" else [],
            }
            for name in ids
        ]

    return {
        "current": build_portfolio(PAPER_CURRENT, ["masterdata-v1", "masterdata-v2"]),
        "target": build_portfolio(PAPER_TARGET, ["masterdata-v3"]),
        "successors": [
            [name, successor] for successor, names in PAPER_PREDECESSORS.items() for name in names
        ],
    }


def ask_gaps(api, **request):
    body = assert_json(api.post("/gaps", json=request))
    GapsAnswer.model_validate(body)
    return body


def ask_plan(api, **request):
    """Return the plan, after checking the properties that every plan has."""
    body = assert_json(api.post("/plan", json=request))
    steps = PlanAnswer.model_validate(body).steps
    assert [step.year for step in steps] == sorted(step.year for step in steps)
    for position, step in enumerate(steps):
        assert all(index < position for index in step.requires)
        assert step.cost.low <= step.cost.estimate <= step.cost.high
        if step.action == "integrate":
            assert [(steps[index].action, steps[index].company) for index in step.requires] == [
                ("acquire", step.company)
            ]
    for year in body["years"]:
        bought = [step for step in steps if step.action == "acquire" and step.year == year["year"]]
        assert len(bought) == year["deal_count"] <= request.get("max_deals_per_year", len(steps))
        assert sum(step.cost.estimate for step in bought) <= request.get("annual_budget", float("inf"))
    return body


def list_groups(body):
    return sorted((group["type"], group["predecessors"], group["successors"]) for group in body["successors"])


def list_steps(body, action="acquire"):
    return [step for step in body["steps"] if step["action"] == action]


def list_constraints(body):
    assert [entry["goal"] for entry in body["unmet_reasons"]] == body["unmet_goals"]
    return [entry["constraint"] for entry in body["unmet_reasons"]]


def test_paper_example_has_its_sets_and_successor_types(api):
    body = ask_gaps(api, **build_paper_request())
    companies, relations = body["companies"], body["relations"]
    assert companies["stable"] == ["dmdm"]
    assert len(companies["only_current"]) == 11 and set(companies["only_current"]) == set(PAPER_CURRENT) - {
        "dmdm"
    }
    assert len(companies["only_target"]) == 5 and set(companies["only_target"]) == set(PAPER_TARGET) - {
        "dmdm"
    }
    assert [link["target"] for link in relations["only_current"]] == ["masterdata-v1", "masterdata-v2"]
    assert relations["only_target"] == [{"source": "dmdm", "target": "masterdata-v3", "type": "provides"}]
    assert list_groups(body) == [
        ("many_to_one", ["class-a-database", "class-b-database"], ["modification-database"]),
        ("many_to_one", ["masterdata-v1", "masterdata-v2"], ["masterdata-v3"]),
        ("many_to_one", ["physical-assistance", "physical-results", "virtual-results"], ["test-management"]),
        ("many_to_one", ["product-planning", "test-planning"], ["planning-tool"]),
        ("no_predecessor", [], ["planningdata-v1"]),
        ("no_successor", ["devmanager"], []),
        ("no_successor", ["querydev-v1"], []),
        ("one_to_one", ["dmdm"], ["dmdm"]),
    ]


def test_paper_example_builds_each_successor_before_its_predecessors_are_shut_down(api):
    body = ask_plan(api, **build_paper_request(), years=3, max_deals_per_year=2)
    positions = {(step["action"], step["company"]): index for index, step in enumerate(body["steps"])}
    assert {step["company"] for step in list_steps(body)} == set(PAPER_TARGET) - {"dmdm"}
    assert {step["company"] for step in list_steps(body, "divest")} == set(PAPER_CURRENT) - {"dmdm"}
    for successor in PAPER_PREDECESSORS.keys() - {"dmdm"}:
        for name in PAPER_PREDECESSORS[successor]:
            assert positions["integrate", successor] < positions["migrate", name] < positions["divest", name]
            assert positions["acquire", successor] in body["steps"][positions["divest", name]]["requires"]


def test_splits_and_regroupings_are_classified(api):
    request = {"current": [LISTED, BANK], "target": [PEER, STARTUP]}
    split = [[LISTED, PEER], ["Paylark", STARTUP]]
    assert list_groups(ask_gaps(api, **request, successors=split)) == [
        ("no_successor", [BANK], []),
        ("one_to_many", [LISTED], [PEER, STARTUP]),
    ]
    body = ask_gaps(api, **request, successors=[*split, [BANK, PEER]])
    assert list_groups(body) == [("many_to_many", [BANK, LISTED], [PEER, STARTUP])]
    assert_problem(
        api.post("/gaps", json=request | {"successors": [[PEER, LISTED]]}), 422, "successors[0][0]"
    )


def test_gaps_cover_relations_attributes_and_segments_and_suggest_successors(api):
    current, target = (
        [LISTED, PEER, STARTUP, BANK],
        [{"id": LISTED, "employees": 3000}, PEER, COMPETITOR, UNRELATED],
    )
    body = ask_gaps(api, current=current, target=target, explain=True)
    assert list_groups(body) == [
        ("no_predecessor", [], [UNRELATED]),
        ("no_successor", [BANK], []),
        ("one_to_one", [STARTUP], [COMPETITOR]),
    ]
    assert body["suggested_successors"][0]["reasons"]
    assert [{link["source"], link["target"]} for link in body["relations"]["stable"]] == [{LISTED, PEER}]
    changed = {
        name: [(entry["name"], entry["value"]) for entry in entries if entry["company"] == LISTED]
        for name, entries in body["attributes"].items()
    }
    assert (changed["only_current"], changed["only_target"]) == ([("employees", 2400)], [("employees", 3000)])
    assert ("country", "US") in changed["stable"]
    segments = {
        name: sorted(sorted(segment["companies"]) for segment in entries)
        for name, entries in body["segments"].items()
    }
    assert segments == {
        "only_current": [[BANK]],
        "only_target": [[UNRELATED]],
        "stable": [[COMPETITOR, STARTUP], [PEER, LISTED]],
    }
    assert {
        group["type"] for group in ask_gaps(api, current=current, target=target, successors=[])["successors"]
    } == {"no_successor", "no_predecessor"}
    assert ask_gaps(api, current=[], target=[])["companies"] == {
        "only_current": [],
        "only_target": [],
        "stable": [],
    }


def test_plan_meets_each_goal_at_its_valuation_plus_the_premium(api, market):
    goals = [GOALS[0] | {"filter": {"country": ["US"]}}, *GOALS[1:]]
    options = {
        "annual_budget": 3e8,
        "years": 3,
        "max_deals_per_year": 1,
        "currency": "EUR",
        "control_premium": 0.25,
    }
    body = ask_plan(api, current=[LISTED], goals=goals, explain=True, **options)
    steps = sorted(list_steps(body), key=lambda step: step["goals"])
    assert (
        [step["goals"] for step in steps] == [[0], [1], [2]]
        and body["is_optimal"]
        and not body["unmet_goals"]
    )
    companies = [market.companies.filter(id=step["company"]).row(0, named=True) for step in steps]
    assert [company["industry"] for company in companies] == [
        "EV charging",
        "Payroll software",
        "Precision agriculture",
    ]
    assert companies[0]["country"] == "US" and {company["status"] for company in companies} == {"operating"}
    for step in steps:
        valuation = assert_json(api.get("/valuation", params={"company": step["company"], "currency": "EUR"}))
        assert step["cost"] == pytest.approx(
            {key: 1.25 * valuation["equity_value"][key] for key in step["cost"]}
        )
        assert step["reasons"] and step["alternatives"]
        for alternative in step["alternatives"]:
            assert alternative["company"] not in (step["company"], LISTED)
            assert alternative["within_budget"] == (alternative["cost"]["estimate"] <= 3e8)


def test_named_company_is_preferred_and_identical_goals_get_a_company_each(api):
    assert [step["company"] for step in list_steps(ask_plan(api, goals=[{"company": STARTUP}]))] == [STARTUP]
    steps = list_steps(ask_plan(api, current=[STARTUP], goals=[{"company": STARTUP}] * 3))
    assert len({step["company"] for step in steps} - {STARTUP}) == 3


@pytest.mark.parametrize(
    ("request_fields", "expected_constraints"),
    [
        ({"goals": GOALS, "years": 2, "max_deals_per_year": 1}, ["max_deals_per_year"]),
        ({"goals": GOALS, "annual_budget": 1000, "max_deals_per_year": 1}, ["annual_budget"] * 3),
        ({"goals": [PAYROLL_GOAL | {"filter": {"industry": ["Regional banks"]}}]}, ["filter"]),
        ({"goals": [{"description": "Mines and smelts copper ore in open pits."}]}, ["min_fit"]),
    ],
)
def test_unmet_goal_names_its_constraint(api, request_fields, expected_constraints):
    assert list_constraints(ask_plan(api, **request_fields)) == expected_constraints


def test_predecessor_is_kept_if_the_budget_leaves_out_its_successor(api):
    request = {"current": [LISTED, BANK], "target": [UNRELATED, PEER, BANK], "successors": [[LISTED, PEER]]}
    costs = {step["company"]: step["cost"]["estimate"] for step in list_steps(ask_plan(api, **request))}
    assert costs[UNRELATED] < costs[PEER]
    body = ask_plan(api, **request, annual_budget=costs[PEER], years=1)
    assert (body["unmet_goals"], list_constraints(body)) == ([1], ["annual_budget"])
    assert not list_steps(body, "divest") and "Paylark is not divested" in body["warnings"][0]
    body = ask_plan(api, **request, annual_budget=costs[PEER], years=2)
    (divestment,) = list_steps(body, "divest")
    assert (
        divestment["company"] == LISTED
        and divestment["proceeds"]["estimate"] > divestment["cost"]["estimate"] == 0
    )
    assert all(step["alternatives"] for step in list_steps(body))


@pytest.mark.parametrize(
    ("request_fields", "field"),
    [
        ({}, "goals"),
        ({"goals": GOALS, "target": []}, "goals"),
        ({"goals": [{}]}, "goals[0]"),
        ({"goals": [PAYROLL_GOAL | {"filter": {"colour": ["red"]}}]}, "goals[0].filter.colour"),
        ({"goals": GOALS, "successors": [[LISTED, PEER]]}, "successors"),
    ],
)
def test_invalid_plan_names_the_field(api, request_fields, field):
    assert_problem(api.post("/plan", json=request_fields), 422, field)
