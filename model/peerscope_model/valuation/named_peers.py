"""Resolves the peers that a request names: stored companies, or objects with the caller's own figures."""

from typing import NamedTuple

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.data.records import CompanyFields, iter_company_fields
from peerscope_model.data.schema import parse_day_range
from peerscope_model.errors import InvalidInputError
from peerscope_model.valuation.context import ValuationContext
from peerscope_model.valuation.financials import has_value
from peerscope_model.valuation.known_figures import apply_overrides, select_known_figures
from peerscope_model.valuation.leakage import Identity, StatementIndex
from peerscope_model.valuation.types import SuppliedPeer


class NamedPeer(NamedTuple):
    row: int | None  # None if it is not stored
    fields: CompanyFields  # as known on the request's `as_of`
    supplied: SuppliedPeer | None
    named_row: int | None  # differs from `row` if that is another share class, which has the value
    is_later: bool  # its only value is dated after `as_of`

    @property
    def name(self) -> str:
        return self.fields.get("name") or self.fields["id"]


def read_named_peers(peers: list[int | SuppliedPeer], catalog: Catalog, as_of: str | None) -> list[NamedPeer]:
    named_peers = [_read_peer(peer, catalog) for peer in peers]
    if not as_of or not peers:
        return named_peers
    day, rows = parse_day_range(as_of)[1], [peer.row for peer in named_peers if peer.row is not None]
    known = iter_company_fields(select_known_figures(catalog, np.array(rows, np.int64), day))
    for index, peer in enumerate(named_peers):
        fields = peer.fields
        if peer.row is not None:
            fields = apply_overrides(
                next(known), fields, peer.supplied.supplied_columns if peer.supplied else ()
            )
        is_later = parse_day_range(fields.get("as_of"))[1] > day or has_value(peer.fields) > has_value(fields)
        named_peers[index] = peer._replace(fields=fields, is_later=is_later)
    return named_peers


def _read_peer(peer: int | SuppliedPeer, catalog: Catalog) -> NamedPeer:
    if not isinstance(peer, SuppliedPeer):
        duplicates = (row for row in catalog.get_duplicate_rows(peer) if has_value(catalog.get_fields(row)))
        row = next(duplicates, peer)
        return NamedPeer(row, catalog.get_fields(row), None, peer, False)
    assert peer.subject.company is not None
    fields = peer.subject.company.fields.copy()
    fields["id"] = peer.id
    if not has_value(fields):
        remedy = "Give its equity_value or enterprise_value."
        raise InvalidInputError("This peer has no value to compare with.", remedy=remedy, field=peer.field)
    # A stored value that the request did not repeat would contradict the supplied one.
    if "equity_value" in peer.supplied_columns and "enterprise_value" not in peer.supplied_columns:
        fields.pop("enterprise_value", None)
    if "enterprise_value" in peer.supplied_columns and "equity_value" not in peer.supplied_columns:
        fields.pop("equity_value", None)
    return NamedPeer(peer.subject.row, fields, peer, peer.subject.row, False)


def filter_named_peers(
    peers: list[NamedPeer], context: ValuationContext, identity: Identity, warnings: list[str]
) -> list[NamedPeer]:
    """Return the distinct, usable peers. Append to `warnings` for each that is dropped or merged."""
    catalog = context.sources.catalog
    subject_rows = set(catalog.canonical_rows[identity.possible_duplicates].tolist())
    excluded_rows = set(catalog.canonical_rows[context.request.exclude].tolist())
    subject_statements, peer_statements = StatementIndex([(0, context.fields)]), StatementIndex()

    kept: list[NamedPeer] = []
    indexes_by_row: dict[int | None, int] = {}  # by canonical row
    for peer in peers:
        canonical_row = None if peer.row is None else catalog.canonical_rows.item(peer.row)
        name = peer.name if peer.named_row is None else catalog.get_name(peer.named_row)
        # Only a stored peer is matched by its figures: those of an object are the caller's own.
        is_stored = peer.supplied is None
        if canonical_row in subject_rows or (is_stored and subject_statements.find_matches(peer.fields)):
            warnings.append(f"{name} is, or may be, the company itself, so it is no peer.")
        elif peer.is_later:
            warnings.append(f"{name} is left out: its value is dated after as_of.")
        elif canonical_row not in excluded_rows:
            matches = peer_statements.find_matches(peer.fields) if is_stored else []
            index = min(matches, default=indexes_by_row.get(canonical_row, len(kept)))
            if index == len(kept):
                kept.append(peer)
                peer_statements.add_company(index, peer.fields)
                indexes_by_row |= {} if canonical_row is None else {canonical_row: index}
            if kept[index].row != peer.named_row:
                warnings.append(f"{name} counts once, as {kept[index].fields['id']}.")
    return kept


def compute_similarities(peers: list[NamedPeer], context: ValuationContext) -> list[float]:
    """Return the text similarity of each peer to the company."""
    text_features, rows = context.get_text_features(), [peer.row for peer in peers if not peer.supplied]
    stored = iter(
        text_features.compute_similarities(context.sources.read_text_features(np.array(rows)))[0].tolist()
        if rows
        else ()
    )
    return [
        text_features.compute_similarities(peer.supplied.subject.text_features).item()
        if peer.supplied
        else next(stored)
        for peer in peers
    ]
