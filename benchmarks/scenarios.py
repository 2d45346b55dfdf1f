"""The latency of `/scenario`, for one shock and for the filters that pass the most companies."""

import json
from collections.abc import Iterator

from benchmarks.load import Row, Server, time_requests
from benchmarks.workloads import Workloads

SHOCK_COUNT = 100
MAX_SHOCKED_SHARE = 0.2


def measure_scenarios(server: Server, workloads: Workloads) -> Iterator[Row]:
    def format_request(**shock: object) -> str:
        return f"/scenario\t{json.dumps({'shocks': [{**shock, 'change': -0.2}]})}"

    first, *lines = (format_request(company=company) for company in workloads.ids[: SHOCK_COUNT + 1])
    server.send_request(first).raise_for_status()  # Loads the model.
    yield time_requests(server, "`/scenario` of one shock", lines)
    facets = {facet["column"]: facet for facet in workloads.catalog.get_facets()}
    for entry in facets.get("sector", {}).get("values", ()):
        if entry["count"] <= MAX_SHOCKED_SHARE * workloads.catalog.row_count:
            lines = [format_request(filter={"sector": [entry["value"]]})] * 3
            yield time_requests(server, f"`/scenario` of a sector of {entry['count']:,}", lines)
            return
