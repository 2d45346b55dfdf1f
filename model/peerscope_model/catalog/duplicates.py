"""Entity resolution: two rows are one company if their names match and they share a second identifier."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import polars as pl

from peerscope_model.data import names
from peerscope_model.data.records import CompanyFields, get_number, get_ticker, iter_company_fields

_TICKER = re.compile(r"[A-Z]{1,5}(?:[.\-/][A-Z])?")
_FINGERPRINT_COLUMNS = ("revenue", "ebitda", "net_income", "total_assets")
# Unrelated companies share shorter descriptions, such as "Stealth startup".
_MIN_DESCRIPTION_LENGTH = 80
# Rounder figures are estimates or size bands, which many companies share.
_MIN_SIGNIFICANT_DIGITS = 4


def find_canonical_rows(companies: pl.DataFrame) -> np.ndarray:
    """Return, for each row, the first row that is the same company."""
    keys = [names.build_name_key(name) if name else None for name in companies["name"]]
    named_rows = pl.Series(keys, dtype=pl.String).to_frame("key").with_row_index("row").drop_nulls()
    groups = named_rows.filter(pl.col("key").is_duplicated()).group_by("key").agg("row")["row"].to_list()
    fields = iter_company_fields(companies[[*rows for rows in groups]])
    canonical_rows = np.arange(len(companies), dtype=np.int32)
    for rows in groups:
        canonical_rows[rows] = [rows[index] for index in cluster_name_matches(islice(fields, len(rows)))]
    return canonical_rows


def cluster_name_matches(companies: Iterable[CompanyFields]) -> list[int]:
    """Cluster companies with matching names by union-find. Returns the first index in each one's cluster."""
    parents: list[int] = []
    sites: list[str] = []
    countries: list[str] = []
    first_index_by_identifier: dict[str, int] = {}

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for index, fields in enumerate(companies):
        parents.append(index)
        sites.append(names.build_site_key(fields.get("website")))
        countries.append(fields.get("country") or "")
        for identifier in _extract_site_identifiers(fields) + _extract_weak_identifiers(fields):
            match_index = first_index_by_identifier.setdefault(identifier, index)
            first, second = sorted((find_root(match_index), find_root(index)))
            # A shared site always merges. Conflicting sites or countries override any other identifier.
            if identifier.startswith("site ") or (
                _are_compatible(sites[first], sites[second])
                and _are_compatible(countries[first], countries[second])
            ):
                parents[second] = first
                sites[first] = sites[first] or sites[second]
                countries[first] = countries[first] or countries[second]
    return [find_root(index) for index in range(len(parents))]


def compute_fingerprints(fields: CompanyFields) -> list[str]:
    """Return keys for the description and financial figures, where these are specific to one company."""
    fingerprints = []
    if len(description := fields.get("description") or "") >= _MIN_DESCRIPTION_LENGTH:
        fingerprints.append("text " + " ".join(description.lower().split()))
    figures = [float(get_number(fields, column) or 0) for column in _FINGERPRINT_COLUMNS]
    if any(figure and len(f"{abs(figure):.0f}".rstrip("0")) >= _MIN_SIGNIFICANT_DIGITS for figure in figures):
        fingerprints.append(f"figures {figures}")
    return fingerprints


def _extract_site_identifiers(fields: CompanyFields) -> list[str]:
    """Include the URL's path unless the host contains the company's name: the host may be a marketplace."""
    host, path = names.parse_website(fields.get("website"))
    if not host:
        return []
    host_has_name = names.build_name_key(fields.get("name") or "") in names.compact_text(host)
    if host_has_name or (not path and host not in names.PROFILE_HOSTS):
        return [f"site {host}"]
    return [f"site {host}{path}"] if path else []


def _extract_weak_identifiers(fields: CompanyFields) -> list[str]:
    identifiers = compute_fingerprints(fields)
    if names.has_share_class(fields.get("name") or ""):
        identifiers.append("share class")
    ticker = get_ticker(fields).rpartition(":")[2]
    if _TICKER.fullmatch(ticker):
        # The tickers of two share classes differ in the last letter: GOOG and GOOGL, BRK.A and BRK.B.
        letters = re.sub(r"\W", "", ticker)
        identifiers += [f"ticker {stem}" for stem in (letters, letters[:-1]) if stem]
    return identifiers


def _are_compatible(first: str, second: str) -> bool:
    """Return whether two values are equal or either is unknown."""
    return first == second or not (first and second)
