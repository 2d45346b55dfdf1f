"""Resolution of user input (an id, URL, name or ticker) to rows: exact lookup, search and duplicates."""

import re
from functools import cached_property

import numpy as np

from peerscope_model.catalog.columns import cache_method
from peerscope_model.catalog.duplicates import cluster_name_matches, compute_fingerprints
from peerscope_model.catalog.name_index import FuzzyMatcher, KeyKind
from peerscope_model.catalog.overlay import Overlay
from peerscope_model.catalog.summaries import CompanySummary, parse_fragments
from peerscope_model.catalog.table import LiveSummaries
from peerscope_model.data import names
from peerscope_model.data.records import CompanyFields, get_ticker
from peerscope_model.errors import AmbiguousNameError, NotFoundError

MAX_LISTED_MATCHES = 20
MAX_SUGGESTIONS = 5
MAX_QUERY_LENGTH = 500
# Prefixes up to this length match so many keys that their results are cached.
_MAX_CACHED_PREFIX_LENGTH = 2
_PREFIX_CACHE_SIZE = 256
_URL_PREFIX = re.compile(r"^(?:https?://)?(?:www\.)?")


class Resolver:
    """Searches the snapshot's name index, without its stale rows, and the overlay's.

    `Catalog` documents the public methods.
    """

    def __init__(self, overlay: Overlay, summaries: LiveSummaries) -> None:
        self._base, self._overlay, self._summaries = overlay.base, overlay, summaries
        self._has_stale_rows = bool(overlay.stale_mask.any())
        self._get_cached_prefix_matches = cache_method(self._rank_prefix_matches, _PREFIX_CACHE_SIZE)

    def resolve_row(self, text: str) -> int:
        query = text.strip()[:MAX_QUERY_LENGTH]
        if (row := self._overlay.find_row(query)) is not None:
            return row
        rows = self._match_website(query) or self._match_name(query) or self._match_ticker(query)
        if not rows:
            suggestions = self._get_summaries(self.search_rows(query, MAX_SUGGESTIONS))
            hint = f"Did you mean {_format_companies(suggestions)}? " if suggestions else ""
            raise NotFoundError(
                f"No company has the id, domain, name or ticker {query!r}.",
                remedy=f"{hint}A company that isn't stored can be given as an object with a description.",
                field="company",
                suggestions=suggestions,
            )
        if len(set(self._overlay.canonical_rows[rows].tolist())) > 1:
            matches = self._get_summaries(rows[:MAX_LISTED_MATCHES])
            examples = _format_companies(matches[:MAX_SUGGESTIONS])
            raise AmbiguousNameError(
                f"{query!r} matches {len(rows)} companies, such as {examples}.",
                remedy="Use the id of the one you mean.",
                field="company",
                matches=matches,
            )
        return rows[0]

    def search_rows(self, text: str, limit: int) -> list[int]:
        query = text.strip()[:MAX_QUERY_LENGTH]
        bare_url, site = _URL_PREFIX.sub("", query.lower()), "".join(names.parse_website(query))
        prefixes = {names.compact_text(query), query.lower(), bare_url, site} - {""}
        if not prefixes or limit < 1:
            return []
        id_row = self._overlay.find_row(query)
        rows = [] if id_row is None else [id_row]
        rows += self._match_prefixes(prefixes, limit) or self._match_prefixes(
            {names.build_name_key(query)}, limit
        )
        return list(dict.fromkeys(rows or self._match_fuzzy(query, limit)))[:limit]

    def find_duplicates(self, fields: CompanyFields, include_possible: bool) -> list[int]:
        overlay, name = self._overlay, fields.get("name")
        name_rows = self._find_exact(names.build_name_key(name), KeyKind.NAME) if name else []
        name_matches = [overlay.get_fields(row) for row in name_rows]
        clusters = cluster_name_matches([fields, *name_matches])[1:]
        rows = [row for row, cluster in zip(name_rows, clusters, strict=True) if cluster == 0]
        if (id_row := overlay.find_row(fields.get("id") or "")) is not None:
            rows.append(id_row)
        if include_possible:
            host, path = names.parse_website(fields.get("website"))
            rows += self._find_exact(host + path, KeyKind.SITE)
            for fingerprint in compute_fingerprints(fields):
                rows += self._find_exact(fingerprint, KeyKind.FINGERPRINT)
            for row, match in zip(name_rows, name_matches, strict=True):
                if not (host and match.get("website")):
                    rows.append(row)
        return sorted({*overlay.duplicate_groups.get(row, (row,)) for row in rows})

    def _get_summaries(self, rows: list[int]) -> list[CompanySummary]:
        return parse_fragments(list(map(self._summaries.get_fragment, rows)))

    def _find_exact(self, key: str, kind: KeyKind) -> list[int]:
        overlay = self._overlay
        rows = [row for row in self._base.name_index.find_exact(key, kind) if not overlay.stale_mask[row]]
        return sorted(rows + overlay.name_index.find_exact(key, kind))

    def _match_website(self, query: str) -> list[int]:
        host, path = names.parse_website(query)
        if not host:
            return []
        if rows := self._find_exact(host + path, KeyKind.SITE):
            return rows
        if path and host in names.PROFILE_HOSTS:
            return []
        hosted_rows = self._find_exact(host, KeyKind.HOST)
        if path:  # An unknown path resolves to the host's company only if no other company uses that host.
            return [] if hosted_rows else self._find_exact(host, KeyKind.SITE)
        # A company named "Shop.com" takes precedence over the companies with pages on shop.com.
        if rows := self._match_name(query):
            return rows
        return [] if host in names.PROFILE_HOSTS and len(hosted_rows) == 1 else hosted_rows

    def _match_name(self, query: str) -> list[int]:
        core_name, full_name = names.build_name_key(query), names.compact_text(query)
        # An explicit legal form or share class selects among companies with the same core name.
        if full_name != core_name and (rows := self._find_exact(full_name, KeyKind.FULL_NAME)):
            return rows
        return self._find_exact(core_name, KeyKind.NAME) or self._find_exact(full_name, KeyKind.NAME)

    def _match_ticker(self, query: str) -> list[int]:
        if rows := self._find_exact(query.lower(), KeyKind.TICKER):
            return rows
        rows = self._find_exact(names.build_ticker_key(query), KeyKind.TICKER)
        if not (exchange := names.build_exchange_key(query)):
            return rows
        # LSE:BA must not match NYSE:BA.
        get_fields = self._overlay.get_fields
        return [
            row for row in rows if names.build_exchange_key(get_ticker(get_fields(row))) in ("", exchange)
        ]

    def _match_prefixes(self, prefixes: set[str], limit: int) -> list[int]:
        count = 16 * limit  # A company may match on several of its keys.
        sort_keys = [
            self._get_cached_prefix_matches(prefix, count)
            if len(prefix) <= _MAX_CACHED_PREFIX_LENGTH
            else self._rank_prefix_matches(prefix, count)
            for prefix in prefixes
        ]
        return (np.sort(np.concatenate(sort_keys))[:count] & 0xFFFFFFFF).tolist()

    def _rank_prefix_matches(self, prefix: str, count: int) -> np.ndarray:
        """Return the `count` lowest sort keys, unordered. A key packs tier, inverse popularity and row."""
        overlay = self._overlay
        rows, tiers = self._base.name_index.find_prefix(prefix)
        if self._has_stale_rows:
            current_mask = ~overlay.stale_mask[rows]
            changed_rows, changed_tiers = overlay.name_index.find_prefix(prefix)
            rows = np.append(rows[current_mask], changed_rows)
            tiers = np.append(tiers[current_mask], changed_tiers)
        inverse_popularity = overlay.inverse_popularity[rows].astype(np.int64)
        sort_keys = tiers.astype(np.int64) << 48 | inverse_popularity << 32 | rows
        return np.partition(sort_keys, count)[:count].copy() if len(sort_keys) > count else sort_keys

    @cached_property
    def _changed_matcher(self) -> FuzzyMatcher:
        return FuzzyMatcher(self._overlay.name_index)

    def _match_fuzzy(self, query: str, limit: int) -> list[int]:
        host_stem = names.parse_website(query)[0].rpartition(".")[0]
        key = names.build_name_key(host_stem or query).encode(errors="replace")
        matches = self._base.fuzzy_matcher.find_matches(key, 4 * limit, self._overlay.stale_mask)
        matches += self._changed_matcher.find_matches(key, 4 * limit)
        return [row for _, row in sorted((-score, row) for score, row in matches)]


def _format_companies(summaries: list[CompanySummary]) -> str:
    return ", ".join(f"{summary['name']} (id {summary['id']})" for summary in summaries)
