"""The transformation path: the actions that a schedule of acquisitions implies, in a valid order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from peerscope_model.portfolios.scheduling import Limits

type Action = Literal["acquire", "integrate", "migrate", "divest"]

# The logical order: an action depends only on earlier ones.
_ACTION_ORDER: Sequence[Action] = ("acquire", "integrate", "migrate", "divest")


@dataclass(frozen=True)
class Step:
    action: Action
    company: str
    year: int
    requires: list[int]  # The indexes of all earlier steps that must be complete.


def build_path(
    acquisition_years: Mapping[str, int],
    divested_ids: Sequence[str],
    successor_pairs: Collection[tuple[str, str]],
    retained_ids: Collection[str],
    limits: Limits,
) -> list[Step]:
    """Return the steps in order. A company is not divested if one of its successors is never owned.

    `retained_ids` are owned before and after, so they are available as successors from the first year.
    """
    years: dict[tuple[Action, str], int] = {}
    preconditions = defaultdict[tuple[Action, str], list[tuple[Action, str]]](list)
    for company_id, year in acquisition_years.items():
        years["acquire", company_id] = years["integrate", company_id] = year
        preconditions["integrate", company_id] = [("acquire", company_id)]

    successors = defaultdict[str, set[str]](set)
    for predecessor_id, successor_id in successor_pairs:
        successors[predecessor_id].add(successor_id)
    deal_counts = Counter(acquisition_years.values())
    for company_id in divested_ids:
        acquired_ids = successors[company_id].difference(retained_ids)
        if not acquired_ids <= acquisition_years.keys():
            continue
        first_year = max((acquisition_years[acquired_id] for acquired_id in acquired_ids), default=1)
        if successors[company_id]:
            years["migrate", company_id] = first_year
            required = [(action, acquired_id) for action in _ACTION_ORDER[:2] for acquired_id in acquired_ids]
            preconditions["migrate", company_id] = required
            preconditions["divest", company_id] = [*required, ("migrate", company_id)]
        # The deal limit is on acquisitions, but a year with spare capacity is preferred.
        spare_years = (
            year
            for year in range(first_year, limits.years + 1)
            if deal_counts[year] < limits.max_deals_per_year
        )
        years["divest", company_id] = year = next(spare_years, first_year)
        deal_counts[year] += 1

    ordered = sorted(years, key=lambda key: (years[key], _ACTION_ORDER.index(key[0])))
    indexes = {key: index for index, key in enumerate(ordered)}
    return [Step(*key, years[key], sorted(indexes[other] for other in preconditions[key])) for key in ordered]
