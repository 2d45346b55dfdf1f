"""A workspace's private data, and the changed companies that it adds to an overlay."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from peerscope_model.catalog.catalog import Catalog
from peerscope_model.catalog.overlay import Overlay, PrivateCompany
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.merging import AFFILIATION_KEY, RELATION_KEY, merge_fields, merge_links
from peerscope_model.data.records import Affiliation, CompanyFields, Relation, iter_company_fields


@dataclass(frozen=True)
class PrivateData:
    """The rows of one workspace. A link may refer to private and to shared companies."""

    companies: Mapping[str, PrivateCompany]  # by id
    relations: Sequence[Relation] = ()
    affiliations: Sequence[Affiliation] = ()
    party_names: Mapping[str, str] = frozendict()  # by id


def merge_private_data(shared: Catalog, data: PrivateData) -> dict[str, Company]:
    """Return by id each company that `data` changes, laid over its version in `shared` if there is one."""
    relations, affiliations = _group_relations(shared, data), defaultdict[str, list[Affiliation]](list)
    for affiliation in data.affiliations:
        affiliations[affiliation["company"] or ""].append(affiliation | {"private": True})

    rows = {id: shared.find_row(id) for id in (*data.companies, *relations, *affiliations)}
    shared_fields = _read_fields(shared.overlay, [row for row in rows.values() if row is not None])
    companies = {}
    for company_id, row in rows.items():
        private = data.companies.get(company_id)
        own_relations, own_affiliations = relations.get(company_id, []), affiliations.get(company_id, [])
        if row is not None:
            fields = shared_fields[row]
            if private:
                fields = _override_fields(shared, fields, private.fields)
            companies[company_id] = Company(
                fields,
                merge_links(shared.get_relations(row), own_relations, RELATION_KEY),
                merge_links(shared.get_affiliations(row), own_affiliations, AFFILIATION_KEY),
            )
        elif private:
            companies[company_id] = Company(private.fields, own_relations, own_affiliations)
    return companies


def _override_fields(shared: Catalog, fields: CompanyFields, private_fields: CompanyFields) -> CompanyFields:
    if private_fields.keys().isdisjoint(
        schema.MONEY_COLUMNS
    ):  # Its currency would relabel the shared amounts.
        private_fields = private_fields.copy()
        private_fields.pop("currency", None)
    return merge_fields(fields, private_fields, shared.currency, shared.exchange_rates)


def _read_fields(overlay: Overlay, rows: Sequence[int]) -> dict[int, CompanyFields]:
    """Return the fields of each of `rows`. Reading the table once is much faster than once per row."""
    base_rows = [row for row in rows if row not in overlay.changes]
    base_fields = iter_company_fields(overlay.base.companies[np.array(base_rows, np.int64)])
    changed_fields = {row: overlay.get_fields(row) for row in rows if row in overlay.changes}
    return dict(zip(base_rows, base_fields, strict=True)) | changed_fields


def _group_relations(shared: Catalog, data: PrivateData) -> dict[str, list[Relation]]:
    """Return the private relations by the id of each endpoint that they change.

    A relation to a company outside the snapshot changes no feature of its other endpoint. That endpoint
    then stays out of the overlay, and the catalog finds the relation through the first.
    """
    overlay, groups = shared.overlay, defaultdict[str, list[Relation]](list)
    for relation in data.relations:
        ids = relation["source"] or "", relation["target"] or ""
        rows = [shared.find_row(company_id) for company_id in ids]
        if any(row is None and id not in data.companies for id, row in zip(ids, rows, strict=True)):
            continue  # It stays unused until its company exists.
        marked_relation = relation | {"private": True}
        for company_id, other_id, row in zip(ids, reversed(ids), rows, strict=True):
            is_other_in_snapshot = overlay.base.ids.find_row(other_id) is not None
            if company_id in data.companies or row in overlay.changes or is_other_in_snapshot:
                groups[company_id].append(marked_relation)
    return groups
