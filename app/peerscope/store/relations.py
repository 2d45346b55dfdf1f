"""Read and edit relations by company id, keeping the adjacency blocks of both endpoints consistent."""

from collections.abc import Collection

import numpy as np
import polars as pl
import sqlalchemy as sa

from peerscope.store import adjacency, rows, tables
from peerscope_model.data import schema
from peerscope_model.data.records import Relation


def _find_company_codes(connection: sa.Connection, ids: Collection[str]) -> pl.Series:
    return adjacency.find_codes(connection, pl.Series(list(ids), dtype=pl.String))


def _read_side(connection: sa.Connection, side: str, company_codes: pl.Series) -> pl.DataFrame:
    """Return the encoded relations, from every origin, that have one of `company_codes` on `side`."""
    conditions = adjacency.build_company_conditions(company_codes)
    chunks = (adjacency.read_blocks(connection, side, condition) for condition in conditions)
    return pl.concat([adjacency.ENCODED_SCHEMA.to_frame(), *chunks])


def _decode_links(connection: sa.Connection, encoded: pl.DataFrame) -> list[Relation]:
    """Decode the relations between two stored companies, deduplicated and sorted.

    Links share their string objects, which saves memory for companies with thousands of relations.
    """
    if encoded.is_empty():
        return []
    dictionary = adjacency.read_used_dictionary(connection, encoded).sort("text")
    # Indexes into `strings` sort like the strings themselves, with null first.
    strings = np.array([None, *dictionary["text"].to_list()], object)
    index_by_code = np.zeros(adjacency.read_max_code(connection) + 1, np.uint32)
    index_by_code[dictionary["number"].to_numpy()] = np.arange(1, len(strings))
    stored_ids = rows.read_company_ids(connection, dictionary["text"].to_list())
    is_company = np.fromiter(map(stored_ids.__contains__, strings), bool, len(strings))

    table = encoded.with_columns(
        pl.Series(name, index_by_code[encoded[name].to_numpy()]) for name in adjacency.STRING_COLUMNS
    )
    sources, targets = table["source"].to_numpy(), table["target"].to_numpy()
    table = table.filter(is_company[sources] & is_company[targets] & (sources != targets))
    table = table.unique().fill_nan(None).sort(table.columns)

    links: list[Relation] = []
    columns = (strings[table[name].to_numpy()].tolist() for name in adjacency.STRING_COLUMNS)
    for source, target, relation_type, date, weight in zip(*columns, table["weight"].to_list(), strict=True):
        link: Relation = {"source": source, "target": target, "type": relation_type}
        if weight is not None:
            link["weight"] = weight
        if date is not None:
            link["date"] = date
        links.append(link)
    return links


def read_incident_relations(connection: sa.Connection, ids: Collection[str]) -> list[Relation]:
    """Return the relations that have one of `ids` at either endpoint."""
    company_codes = _find_company_codes(connection, ids)
    encoded = pl.concat(_read_side(connection, side, company_codes) for side in adjacency.SIDES)
    return _decode_links(connection, encoded)


def read_relations_between(connection: sa.Connection, ids: Collection[str]) -> pl.DataFrame:
    """Return the relations with both endpoints in `ids`, whether or not those companies are stored."""
    company_codes = _find_company_codes(connection, ids)
    encoded = _read_side(connection, "source", company_codes)
    encoded = encoded.filter(pl.col("target").is_in(company_codes.implode())).unique()
    return adjacency.decode_strings(connection, encoded).fill_nan(None).sort(pl.all())


def read_all_relations(
    connection: sa.Connection, ids: pl.Series, extra_relations: pl.DataFrame
) -> pl.DataFrame:
    """Return the stored and `extra_relations` between `ids`, with the categorical columns of a `Dataset`."""
    strings = adjacency.read_full_dictionary(connection)
    relations = adjacency.read_blocks(connection, "source")
    id_dtype = pl.Enum(ids)
    dictionaries = dict.fromkeys(adjacency.SIDES, strings.cast(id_dtype, strict=False))
    for name in ("type", "date"):  # Polars never frees a category, so company ids must not become categories.
        unused_codes = np.flatnonzero(np.bincount(relations[name].to_numpy(), minlength=len(strings)) == 0)
        dictionaries[name] = strings.clone().scatter(unused_codes, None).cast(pl.Categorical)
    for name, dictionary in dictionaries.items():
        relations = relations.with_columns(dictionary.gather(relations[name]).alias(name))
    extra_relations = schema.conform_relations(extra_relations).cast(
        {"source": id_dtype, "target": id_dtype}, strict=False
    )
    return pl.concat([relations.fill_nan(None), extra_relations]).drop_nulls(adjacency.SIDES)


def insert_edited_relations(connection: sa.Connection, relations: pl.DataFrame) -> None:
    """Append `relations` to the blocks of the HTTP origin."""
    encoded = adjacency.encode_relations(connection, relations)
    is_edited = tables.relations.c.origin == tables.HTTP_ORIGIN
    for side in adjacency.SIDES:
        existing = [
            adjacency.read_blocks(connection, side, is_edited, condition)
            for condition in adjacency.build_company_conditions(encoded[side])
        ]
        merged = pl.concat([*existing, encoded])
        adjacency.replace_blocks(connection, tables.HTTP_ORIGIN, side, encoded[side], merged)


def _delete_entries(
    connection: sa.Connection, side: str, company_codes: pl.Series, keys: pl.DataFrame
) -> None:
    """Delete from the blocks of `company_codes` the entries that match a row of `keys`."""
    block = tables.relations.c
    for condition in adjacency.build_company_conditions(company_codes):
        for origin in set(connection.scalars(sa.select(block.origin).where(block.side == side, condition))):
            existing = adjacency.read_blocks(connection, side, condition, block.origin == origin)
            remaining = existing.join(keys, on=keys.columns, how="anti", maintain_order="left")
            if remaining.height < existing.height:
                adjacency.replace_blocks(connection, origin, side, existing[side].unique(), remaining)


def delete_relations(connection: sa.Connection, keys: pl.DataFrame) -> None:
    """Delete the relations with these `keys` from every origin."""
    encoded_keys = adjacency.encode_strings(connection, keys)
    for side in adjacency.SIDES:
        _delete_entries(connection, side, encoded_keys[side], encoded_keys)


def delete_incident_relations(connection: sa.Connection, ids: Collection[str]) -> None:
    """Delete the relations that have one of `ids` at either endpoint, from every origin."""
    company_codes = _find_company_codes(connection, ids)
    for side, opposite_side in adjacency.OPPOSITE_SIDE.items():
        keys = company_codes.to_frame(side)
        neighbor_codes = _read_side(connection, side, company_codes)[opposite_side]
        _delete_entries(connection, opposite_side, neighbor_codes, keys)
        _delete_entries(connection, side, company_codes, keys)
