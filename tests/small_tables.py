"""Factories of small import tables, for tests of the store."""

from types import SimpleNamespace

from peerscope_model.data import schema


def make_companies(count, **columns):
    return [{"id": f"c{index:03}", "name": f"Company {index}", **columns} for index in range(count)]


def make_competitor_relation(source, target, **columns):
    return {"source": source, "target": target, "type": "competitor", **columns}


def make_tables(
    companies=None, relations=None, affiliations=None, parties=None, vectors=None, history=None, rates=None
):
    """Return an `ImportTables` from lists of rows."""

    def build_table(rows, table_schema):
        return None if rows is None else schema.build_table(rows, table_schema)

    return SimpleNamespace(
        companies=build_table(companies, schema.COMPANIES),
        relations=build_table(relations, schema.RELATIONS),
        affiliations=build_table(affiliations, schema.AFFILIATIONS),
        parties=build_table(parties, schema.PARTIES),
        vectors=vectors,
        history=build_table(history, schema.HISTORY),
        exchange_rates=build_table(rates, schema.EXCHANGE_RATES),
    )


def dump_store(store):
    """Return the rows of the data tables, in a form that `==` can compare."""
    dataset, _ = store.read_dataset()
    table_names = ("companies", "relations", "affiliations", "parties", "history", "exchange_rates")
    return {name: getattr(dataset, name).rows() for name in table_names}
