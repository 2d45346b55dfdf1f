"""The requests of each workload, about different companies in a random order."""

import json
from dataclasses import dataclass
from functools import cached_property
from math import log
from urllib.parse import quote

import numpy as np

from peerscope_model.catalog import Catalog

PASS_RATES = (0.1, 0.01, 0.001)
MAX_COMPANY_COUNT = 150_000
CANDIDATE_COUNT = 100


@dataclass(frozen=True)
class Filter:
    query: str
    allowed_mask: np.ndarray

    def __str__(self) -> str:
        return f"{100 * self.allowed_mask.mean():.2g}% passing"

    @property
    def workload(self) -> str:
        return f"`/similar`, {self}, `{self.query}`"


class Workloads:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.rows = np.random.default_rng(0).permutation(catalog.row_count)[:MAX_COMPANY_COUNT]
        self.ids = catalog.base_ids.gather(self.rows).to_list()

    @cached_property
    def filters(self) -> list[Filter]:
        """Ranges of a `segment` column, uniform in 0 to 999, or else the category nearest each pass rate."""
        catalog = self.catalog
        facets = {facet["column"]: facet for facet in catalog.get_facets()}
        if "max" in facets.get("segment", ()):
            bounds = [round(1000 * pass_rate) - 1 for pass_rate in PASS_RATES]
            return [
                Filter(f"segment_max={bound}", catalog.select_rows({"segment": {"max": bound}}).allowed_mask)
                for bound in bounds
            ]
        counts = {
            (column, entry["value"]): entry["count"]
            for column in ("country", "sector", "industry")
            for entry in facets.get(column, {}).get("values", ())
        }
        categories = [
            min(counts, key=lambda category: abs(log(counts[category] / catalog.row_count / pass_rate)))
            for pass_rate in (PASS_RATES if counts else ())
        ]
        return [
            Filter(f"{column}={quote(value)}", catalog.select_rows({column: [value]}).allowed_mask)
            for column, value in dict.fromkeys(categories)
        ]

    def format_gets(self, path: str, query: str = "") -> list[str]:
        return [f"{path}?company={quote(id)}{query and '&'}{query}" for id in self.ids]

    def build_primary(self) -> dict[str, list[str]]:
        ids, size = self.ids, CANDIDATE_COUNT + 1
        groups = (
            [ids[(size * index + offset) % len(ids)] for offset in range(size)] for index in range(20_000)
        )
        return {
            "`/similar`": self.format_gets("/similar"),
            "`/similar` by POST": [_format_post("/similar", companies=[id]) for id in ids],
            **{filter.workload: self.format_gets("/similar", filter.query) for filter in self.filters},
            "`/competitors`": self.format_gets("/competitors"),
            "`/rank` of 100": [_format_post("/rank", company=id, candidates=rest) for id, *rest in groups],
            "`/valuation`": self.format_gets("/valuation"),
        }

    def build_secondary(self) -> dict[str, list[str]]:
        companies = self.catalog.get_table(self.rows[:30_000])
        names, descriptions = (companies[column].drop_nulls() for column in ("name", "description"))
        return {
            "`/similar` with reasons": self.format_gets("/similar", "explain=true"),
            "`/similar` from a description": [
                _format_post("/similar", companies=[{"description": text}]) for text in descriptions
            ],
            "`/valuation` as xlsx": self.format_gets("/valuation", "format=xlsx"),
            "`/companies`, prefixes of 1 to 8 letters": [
                f"/companies?q={quote(name[: 1 + index % 8])}" for index, name in enumerate(names)
            ],
        }


def _format_post(path: str, **body: object) -> str:
    return f"{path}\t{json.dumps(body)}"
