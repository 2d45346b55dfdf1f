"""Benchmarks of `/buyers`, `/targets`, `/plan` and `/changes`."""

import json
from collections.abc import Iterator, Sequence

from benchmarks.load import Row, Server, run_load, run_peerscope, time_requests
from benchmarks.workloads import Workloads
from peerscope.settings import Settings
from peerscope_model.catalog import Catalog
from peerscope_model.snapshot import Snapshot

PLAN_COUNT = 10
GOAL_COUNT = 10
YEAR_COUNT = 5
MAX_DEALS_PER_YEAR = 3
# The budget over all years, as a share of the cost of a plan with no budget.
BUDGET_SHARE = 0.7


def measure_deals(settings: Settings, snapshot: Snapshot, seconds: int) -> Iterator[Row]:
    workloads = Workloads(Catalog.open(snapshot))
    descriptions = workloads.catalog.get_table(workloads.rows[:5_000])["description"].drop_nulls().to_list()
    with run_peerscope(settings) as server:
        for path in ("/buyers", "/targets"):
            lines = workloads.format_gets(path)
            server.send_request(lines[-1]).raise_for_status()  # Loads the kernels.
            yield run_load(server, lines, seconds).to_row(f"`{path}`")
        yield time_requests(server, "`/changes` of the whole market", ["/changes?since=2000"] * 3)
        if lines := list(_build_plan_requests(server, descriptions)):
            yield time_requests(server, f"`/plan` of {GOAL_COUNT} goals over {YEAR_COUNT} years", lines)


def _build_plan_requests(server: Server, descriptions: Sequence[str]) -> Iterator[str]:
    """Yield plans whose goals are the first words of descriptions, with a budget that binds."""
    for start in range(0, min(len(descriptions), PLAN_COUNT * GOAL_COUNT), GOAL_COUNT):
        goals = [{"description": text[:200]} for text in descriptions[start : start + GOAL_COUNT]]
        body = {"goals": goals, "years": YEAR_COUNT, "max_deals_per_year": MAX_DEALS_PER_YEAR}
        total_cost = server.http.post("/plan", json=body).raise_for_status().json()["total_cost"]["estimate"]
        yield f"/plan\t{json.dumps({**body, 'annual_budget': BUDGET_SHARE * total_cost / YEAR_COUNT})}"
