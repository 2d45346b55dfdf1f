"""Explains results with facts that a reader can check in the data, and warns when a query has too little."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypedDict

import numpy as np
from scipy import sparse

from peerscope_model.catalog import Catalog
from peerscope_model.data import countries, schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import CompanyFields
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.ranking.paths import (
    LinkLookup,
    PathFinder,
    StoredLinkLookup,
    SuppliedLinkLookup,
    select_first_by_id,
)
from peerscope_model.ranking.shared_terms import SharedTermFinder
from peerscope_model.retrieval.features import CATEGORY_NAMES, NUMERIC_FEATURE_COLUMNS, CompanyFeatures
from peerscope_model.retrieval.index import SearchIndex

MAX_REASON_ITEMS = 5
MIN_TEXT_COSINE = 0.4  # for a reason of kind "meaning"
MIN_WORD_COUNT = 6
MIN_NEIGHBOR_SIMILARITY = 0.2
# Each relation type's phrase from its source, and from its target.
RELATION_PHRASES = {
    schema.COMPETITOR: ("competes with", "competes with"),
    schema.SIMILAR: ("is marked similar to", "is marked similar to"),
    schema.ACQUISITION: ("acquired", "was acquired by"),
    schema.INVESTMENT: ("invested in", "has an investment from"),
}
# Each party kind's reason kind and text prefix.
PARTY_REASONS = {"person": ("people", "People at both"), "investor": ("investors", "Investors in both")}

_WORDS_COLUMN, _KEYWORDS_COLUMN = NUMERIC_FEATURE_COLUMNS["words"], NUMERIC_FEATURE_COLUMNS["keywords"]


class Reason(TypedDict):
    """One reason for a result, as the API returns it."""

    kind: str
    text: str
    items: list[str]


class CompanyContext:
    """The data that explanations read about one company. `supplied` is None for an unmodified stored one."""

    def __init__(
        self,
        search_index: SearchIndex,
        catalog: Catalog,
        row: int | None,
        supplied: Company | None,
        features: CompanyFeatures,
        feature_index: int,
    ) -> None:
        self.search_index, self.catalog, self._supplied = search_index, catalog, supplied
        self.features, self.feature_index = features, feature_index
        self.links: LinkLookup
        if supplied is None:
            assert row is not None
            self.fields = catalog.get_fields(row)
            self.links = StoredLinkLookup(catalog, search_index.features, row)
        else:
            self.fields = supplied.fields
            self.links = SuppliedLinkLookup(catalog, supplied, row)
        self.name = self.fields.get("name") or "This company"

    def get_groups(self) -> np.ndarray:
        groups, index = self.features.groups, self.feature_index
        return groups.indices[groups.indptr.item(index) : groups.indptr.item(index + 1)]

    def get_parties(self) -> set[tuple[str, str]]:
        """Return the (kind, party id) of each affiliation."""
        supplied = self._supplied
        affiliations = (
            supplied.affiliations if supplied else self.catalog.get_affiliations(self.links.row or 0)
        )
        return {(affiliation.get("kind") or "party", affiliation["party"]) for affiliation in affiliations}


class Explainer:
    """Explains the results of one `query` company, computing the query's side only once."""

    def __init__(self, query: CompanyContext, *, has_text_model: bool) -> None:
        index = query.search_index
        self._common_values = common_values = index.common_values
        self._query, self._catalog, self._has_text_model = query, query.catalog, has_text_model
        self._path_finder = PathFinder(
            query.catalog, index.features, query.links, common_values.max_link_count
        )
        self._term_finder = SharedTermFinder(index, query.fields, query.features, query.feature_index)
        self._query_groups = set(query.get_groups().tolist())
        self._group_keys = index.encoder.graph_vocabulary.groups["key"]

    def explain_result(self, result: CompanyContext) -> list[Reason]:
        terms = self._term_finder.find_shared_terms(
            result.fields, result.features, result.feature_index, MAX_REASON_ITEMS
        )
        reasons = list(self._explain_links(result))
        if terms:
            reasons.append(_build_list_reason("terms", "Both mention", terms, len(terms)))
        reasons += self._explain_parties(result)
        reasons += _explain_labels(self._query_labels, result.fields)
        if not terms and (text := self._explain_text_vectors(result)):
            reasons.append({"kind": "meaning", "text": text, "items": []})
        return reasons or [
            {"kind": "none", "text": "They share no telling term, party or link.", "items": []}
        ]

    @cached_property
    def _query_parties(self) -> set[tuple[str, str]]:
        return {party for party in self._query.get_parties() if party[1] not in self._common_values.party_ids}

    @cached_property
    def _query_labels(self) -> CompanyFields:
        """The query's fields, without its common keywords and labels."""
        query, common_values = self._query, self._common_values
        fields = query.fields.copy()
        fields["keywords"] = common_values.drop_common_keywords(fields.get("keywords") or [])
        for name, code in zip(CATEGORY_NAMES, query.features.categories[query.feature_index], strict=True):
            if common_values.is_common_label(code):
                fields[name] = None  # type: ignore[literal-required]
        return fields

    @cached_property
    def _party_sizes(self) -> dict[str, int]:
        parties = self._query.search_index.encoder.graph_vocabulary.select_parties(self._query.get_groups())
        return {party: size for _, party, size in parties}

    def _explain_links(self, result: CompanyContext) -> Iterator[Reason]:
        query_name, get_name = self._query.name, self._catalog.get_name
        direct_steps, competitors, paths = self._path_finder.find_connection(result.links)
        for phrase in dict.fromkeys(_get_relation_phrase(*step) for step in direct_steps):
            text = f"{query_name} {phrase} {result.name}."
            yield {"kind": "link", "text": text, "items": [query_name, result.name]}
        if len(competitors):
            names = list(map(get_name, select_first_by_id(self._catalog, competitors, MAX_REASON_ITEMS)))
            yield _build_list_reason("path", "Both compete with", names, len(competitors))
        for rows, steps in paths:
            names = [*map(get_name, rows), result.name]
            clauses = (
                f"{_get_relation_phrase(*step)} {name}" for step, name in zip(steps, names, strict=True)
            )
            text = f"{query_name} {', which '.join(clauses)}."
            yield {"kind": "path", "text": text, "items": [query_name, *names]}

    def _explain_parties(self, result: CompanyContext) -> Iterator[Reason]:
        # Every party of an unchanged base company has a group, which is faster to read than affiliations.
        if result.features is result.search_index.features:
            shared_groups = self._query_groups.intersection(result.get_groups().tolist())
            if not any(self._group_keys[group].startswith("p:") for group in shared_groups):
                return
        if not self._query_parties:
            return
        shared_parties = list(self._query_parties & result.get_parties())
        if len(shared_parties) > 1:  # Rarest first.
            shared_parties.sort(key=lambda party: (self._party_sizes.get(party[1], 0), party))
        for kind in dict.fromkeys(kind for kind, _ in shared_parties):
            reason_kind, prefix = PARTY_REASONS.get(kind, ("parties", f"Shared {kind}"))
            party_ids = [party_id for party_kind, party_id in shared_parties if party_kind == kind]
            names = list(map(self._catalog.get_party_name, party_ids[:MAX_REASON_ITEMS]))
            yield _build_list_reason(reason_kind, prefix, names, len(party_ids))

    def _explain_text_vectors(self, result: CompanyContext) -> str | None:
        query = self._query
        query_vector = normalize_vectors(query.features.text_vectors[query.feature_index])
        cosine = float(query_vector @ normalize_vectors(result.features.text_vectors[result.feature_index]))
        if cosine < MIN_TEXT_COSINE:
            return None
        if not self._has_text_model:
            return f"Their vectors have a cosine of {cosine:.2f}."
        have_descriptions = query.fields.get("description") and result.fields.get("description")
        return "Their descriptions are close in meaning." if have_descriptions else None


def build_data_warnings(features: CompanyFeatures, feature_index: int, *, has_text_model: bool) -> list[str]:
    """Return a warning if a company has too little data for reliable results.

    This runs for every response, so it reads scalars and allocates no arrays.
    """
    has_peers = _has_entries(features.peers, feature_index)
    if not has_text_model:
        if has_peers or any(features.text_vectors[feature_index].data):
            return []
        return ["Too little data to place this company: the build used your own vectors, and it has none."]
    get_feature = features.numeric_features.item
    word_count = round(math.expm1(get_feature(feature_index, _WORDS_COLUMN)))
    word_count += round(math.expm1(get_feature(feature_index, _KEYWORDS_COLUMN)))
    if word_count == 0:
        has_links = has_peers or _has_entries(features.groups, feature_index)
        basis = "its labels and links" if has_links else "its name and labels"
        amount = "Little" if has_peers else "Too little"
        return [
            f"{amount} data to place this company: with no description or keywords, results rest on {basis}."
        ]
    if not any(features.text_vectors[feature_index].data):
        return [
            "Its description is not in English, as nearly all stored ones are, so results rest on its terms, "
            "labels and links. Translate it, or build with a multilingual PEERSCOPE_TEXT_MODEL."
        ]
    if has_peers:
        return []
    if word_count < MIN_WORD_COUNT:
        return [
            "Little data to place this company: its description is only a few words. Add a sentence or two."
        ]
    neighbors = features.neighbors  # Each row's first entry is its most similar neighbor.
    if (
        not _has_entries(neighbors, feature_index)
        or neighbors.data.item(neighbors.indptr.item(feature_index)) < MIN_NEIGHBOR_SIMILARITY
    ):
        return ["No stored company reads much like this one, so even the best results are weak matches."]
    return []


def _has_entries(matrix: sparse.csr_array, row: int) -> bool:
    return matrix.indptr.item(row + 1) > matrix.indptr.item(row)


def _get_relation_phrase(relation_type: str, is_outgoing: bool) -> str:
    if phrases := RELATION_PHRASES.get(relation_type):
        return phrases[not is_outgoing]
    return f"has a link ({relation_type}) {'to' if is_outgoing else 'from'}"


def _build_list_reason(kind: str, prefix: str, items: Sequence[str], total_count: int) -> Reason:
    shown_items = list(items[:MAX_REASON_ITEMS])
    suffix = f" and {total_count - MAX_REASON_ITEMS} more" if total_count > MAX_REASON_ITEMS else ""
    return {"kind": kind, "text": f"{prefix}: {', '.join(shown_items)}{suffix}.", "items": shown_items}


def _explain_labels(query: CompanyFields, result: CompanyFields) -> Iterator[Reason]:
    if query.get("keywords") and result.get("keywords"):
        result_keywords = set(map(str.casefold, result["keywords"]))
        if keywords := [keyword for keyword in query["keywords"] if keyword.casefold() in result_keywords]:
            yield _build_list_reason("keywords", "Shared keywords", keywords, len(keywords))
    # An industry is more specific than its sector, so it takes precedence.
    if (industry := query.get("industry")) and industry == result.get("industry"):
        yield _build_list_reason("industry", "Same industry", [industry], 1)
    elif (sector := query.get("sector")) and sector == result.get("sector"):
        yield _build_list_reason("sector", "Same sector", [sector], 1)
    if (country := query.get("country")) and country == result.get("country"):
        yield _build_list_reason("country", "Same country", [countries.get_name(country)], 1)
