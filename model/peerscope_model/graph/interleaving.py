"""Round-robin ordering of links by type, so that 300 employees cannot displace three competitors."""

from collections.abc import Mapping, Sequence

import numpy as np

from peerscope_model.numeric.arrays import rank_within_runs


def argsort_round_robin(types: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Order links so that each round takes the heaviest remaining link of every type.

    Each round is sorted by descending weight. A NaN weight counts as 0.
    """
    by_weight = np.argsort(-np.nan_to_num(weights), kind="stable")
    by_type, rounds = np.argsort(types[by_weight], kind="stable"), np.empty(len(types), np.int64)
    rounds[by_type] = rank_within_runs(types[by_weight][by_type])
    return by_weight[np.argsort(rounds, kind="stable")]


def interleave_links[Link: Mapping[str, object]](links: Sequence[Link]) -> list[Link]:
    """Return `links` in round-robin order of their `type`."""
    return [links[index] for index in _argsort_links(links, "type").tolist()]


def select_top_links[Link: Mapping[str, object]](
    links: list[Link], limit: int, group_by: str = "type"
) -> list[Link]:
    """Select the first `limit` links in round-robin order, and return them in their input order."""
    if len(links) <= limit:
        return links
    return [links[index] for index in np.sort(_argsort_links(links, group_by)[:limit]).tolist()]


def _argsort_links(links: Sequence[Mapping[str, object]], group_by: str) -> np.ndarray:
    codes: dict[object, int] = {}
    types = [codes.setdefault(link.get(group_by), len(codes)) for link in links]
    return argsort_round_robin(np.array(types), np.array([link.get("weight") or 0.0 for link in links]))
