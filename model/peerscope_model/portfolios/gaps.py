"""Gap analysis: the three sets of two models, and the types of successor relationships between them."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components
lazy from scipy.cluster import hierarchy

from peerscope_model.data.records import CompanyFields, JsonValue
from peerscope_model.numeric.strings import factorize_strings
from peerscope_model.text.similarity import TextFeatures

type SuccessorType = Literal[
    "no_successor", "no_predecessor", "one_to_one", "one_to_many", "many_to_one", "many_to_many"
]

MIN_GROUP_SIMILARITY = 0.17
SAME_INDUSTRY_SIMILARITY = 0.1
# Free text is not a measurable characteristic, and would dominate the response.
TEXT_COLUMNS = ("description", "keywords")
# Keyed by whether there are several predecessors, and whether there are several successors.
_GROUP_TYPES: Mapping[tuple[bool, bool], SuccessorType] = {
    (False, False): "one_to_one",
    (False, True): "one_to_many",
    (True, False): "many_to_one",
    (True, True): "many_to_many",
}


@dataclass(frozen=True)
class GapSets[Element]:
    only_current: list[Element]
    only_target: list[Element]
    stable: list[Element]


@dataclass(frozen=True)
class GapRelation:
    source: str
    target: str
    type: str | None


@dataclass(frozen=True)
class GapAttribute:
    company: str
    name: str
    value: JsonValue


@dataclass(frozen=True)
class GapSegment:
    label: str
    terms: list[str]
    companies: list[str]
    current_count: int
    target_count: int


@dataclass(frozen=True)
class SuccessorGroup:
    type: SuccessorType
    predecessors: list[str]
    successors: list[str]


def compare_sets[Element: Hashable](
    current: Iterable[Element], target: Iterable[Element]
) -> GapSets[Element]:
    """Return the differences and the intersection, each in input order and without repeats."""
    current_set, target_set = dict.fromkeys(current), dict.fromkeys(target)
    return GapSets(
        [element for element in current_set if element not in target_set],
        [element for element in target_set if element not in current_set],
        [element for element in current_set if element in target_set],
    )


def compare_attributes(
    current: Mapping[str, CompanyFields], target: Mapping[str, CompanyFields]
) -> GapSets[GapAttribute]:
    """Compare the (company, name, value) triples of two models, each given as fields by company id."""
    sets = GapSets[GapAttribute]([], [], [])
    for company_id in dict.fromkeys([*current, *target]):
        current_values, target_values = (
            _collect_attributes(model.get(company_id, {})) for model in (current, target)
        )
        for name, value in current_values.items():
            selected_set = sets.stable if target_values.get(name) == value else sets.only_current
            selected_set.append(GapAttribute(company_id, name, value))
        sets.only_target.extend(
            GapAttribute(company_id, name, value)
            for name, value in target_values.items()
            if current_values.get(name) != value
        )
    return sets


def compare_segments(segments: Sequence[GapSegment]) -> GapSets[GapSegment]:
    """A segment is in a model if at least one of its companies is."""
    return GapSets(
        [segment for segment in segments if not segment.target_count],
        [segment for segment in segments if not segment.current_count],
        [segment for segment in segments if segment.current_count and segment.target_count],
    )


def group_related_companies(companies: Sequence[CompanyFields], features: TextFeatures) -> list[list[int]]:
    """Return groups of indexes with a mean similarity of text and industry above MIN_GROUP_SIMILARITY."""
    if len(companies) == 1:
        return [[0]]
    _, industries = factorize_strings(
        pl.Series([fields.get("industry") for fields in companies], dtype=pl.String)
    )
    same_industry = (industries[:, None] == industries) & (industries >= 0)
    similarities = features.compute_similarities(features) + SAME_INDUSTRY_SIMILARITY * same_industry
    linkage = hierarchy.linkage((1 - similarities.clip(max=1))[np.triu_indices(len(companies), 1)], "average")
    labels = hierarchy.fcluster(linkage, 1 - MIN_GROUP_SIMILARITY, "distance")
    return [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]


def group_successors(companies: GapSets[str], pairs: Collection[tuple[str, str]]) -> list[SuccessorGroup]:
    """Classify the transformation model `pairs`, whose elements are a predecessor and its successor.

    Each connected component of the bipartite graph of `pairs` is one group. A company that is in only one
    model and in no pair is a group of its own.
    """
    predecessors = {name: node for node, name in enumerate(sorted({pair[0] for pair in pairs}))}
    successors = {
        name: node for node, name in enumerate(sorted({pair[1] for pair in pairs}), len(predecessors))
    }
    node_count = len(predecessors) + len(successors)
    edges = np.array([(predecessors[source], successors[target]) for source, target in pairs], np.int32)
    graph = sparse.coo_array((np.ones(len(pairs)), edges.reshape(-1, 2).T), shape=(node_count, node_count))
    labels = connected_components(graph, directed=False)[1].tolist()
    members = defaultdict[int, tuple[list[str], list[str]]](lambda: ([], []))
    for side, nodes in enumerate((predecessors, successors)):
        for name, node in nodes.items():
            members[labels[node]][side].append(name)
    return [
        *(
            SuccessorGroup(_GROUP_TYPES[len(sources) > 1, len(targets) > 1], sources, targets)
            for sources, targets in members.values()
        ),
        *(
            SuccessorGroup("no_successor", [name], [])
            for name in companies.only_current
            if name not in predecessors
        ),
        *(
            SuccessorGroup("no_predecessor", [], [name])
            for name in companies.only_target
            if name not in successors
        ),
    ]


def select_successor_indexes(scores: np.ndarray, min_score: float) -> list[tuple[int, int]]:
    """Pair each row of the [predecessors, successors] `scores` with its best column, and each remaining
    column with its best row. Pairs below `min_score` are omitted.
    """
    if not scores.size:
        return []
    pairs = [pair for pair in enumerate(scores.argmax(axis=1).tolist()) if scores[pair] >= min_score]
    paired_columns = {column for _, column in pairs}
    pairs += [
        (row, column)
        for column, row in enumerate(scores.argmax(axis=0).tolist())
        if column not in paired_columns and scores[row, column] >= min_score
    ]
    return sorted(pairs)


def _collect_attributes(fields: CompanyFields) -> dict[str, JsonValue]:
    values = {**(fields.get("attributes") or {}), **cast("dict[str, JsonValue]", fields)}
    omitted_names = ("id", "attributes", *TEXT_COLUMNS)
    return {name: value for name, value in values.items() if value is not None and name not in omitted_names}
