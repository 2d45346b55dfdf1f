"""The store's SQL schema. A change here needs an Alembic migration; a test compares the two."""

from collections.abc import Mapping
from datetime import UTC, datetime

import polars as pl
import sqlalchemy as sa

from peerscope_model.data import schema

# The `origin` of rows written over HTTP. Any other origin is the name of an import source.
HTTP_ORIGIN = ""
FIGURE_COLUMNS = ("employees", "revenue_growth", *schema.MONEY_COLUMNS)
# The columns copied to `history` when a company's row is replaced.
HISTORY_COLUMNS = ("as_of", "financials_as_of", "currency", "value_basis", *FIGURE_COLUMNS)

# Text that compares byte by byte, whatever the server's locale.
KeyText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

metadata = sa.MetaData()


def format_current_time() -> str:
    """Return the UTC time in ISO 8601, the format of every stored timestamp."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def get_key_columns(table: sa.Table) -> tuple[str, ...]:
    """Return a data table's logical key. Rows with equal keys are compared, replaced and deleted together."""
    return table.info["key"]


def get_table_label(table: sa.Table) -> str:
    """Return the name that a data table has in a data directory and in reports."""
    return table.info.get("label", table.name)


def get_frame_schema(table: sa.Table) -> pl.Schema:
    """Return the Polars schema in which the model reads a data table."""
    return table.info["schema"]


def _define_columns(dtypes: Mapping[str, pl.DataType], key: tuple[str, ...] = ()) -> list[sa.Column]:
    numeric_types: dict[pl.DataType, sa.types.TypeEngine] = {
        pl.Int64(): sa.BigInteger(),
        pl.Float64(): sa.Double(),
    }
    return [
        sa.Column(
            name, KeyText if name in key else numeric_types.get(dtype, sa.Text()), nullable=name not in key
        )
        for name, dtype in dtypes.items()
    ]


def _define_data_table(
    name: str, frame_schema: pl.Schema, key: tuple[str, ...], *extra_items: sa.schema.SchemaItem
) -> sa.Table:
    """Define a table that imports fill, with an `origin` column before the columns of `frame_schema`."""
    return sa.Table(
        name,
        metadata,
        sa.Column("origin", KeyText, nullable=False),
        *_define_columns(frame_schema, key),
        *extra_items,
        info={"key": key, "schema": frame_schema},
    )


# A single row. Every writer updates it first, which serializes writers, so revisions commit in order.
state = sa.Table(
    "state",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("snapshot_id", sa.Text),
)
# A restored store uses revision numbers again, so each revision also has a random token.
revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("created", sa.Text, nullable=False),
)

# Several sources may hold one id; the row with the highest revision is the visible one.
companies = _define_data_table(
    "companies",
    schema.COMPANIES,
    ("id",),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("vector", sa.LargeBinary),
    sa.PrimaryKeyConstraint("id", "origin"),
)
parties = _define_data_table(
    "parties",
    schema.PARTIES,
    ("id",),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Index("parties_id", "id"),
)
# One adjacency block per row. `peerscope.store.adjacency` describes the format.
relations = sa.Table(
    "relations",
    metadata,
    sa.Column("side", KeyText, primary_key=True),
    sa.Column("company", sa.Integer, primary_key=True),
    sa.Column("origin", KeyText, primary_key=True),
    sa.Column("entries", sa.LargeBinary, nullable=False),
    info={"key": ("source", "target", "type"), "schema": schema.RELATIONS},
)
# The string dictionary of `relations`: an integer code for each company id, relation type and date.
words = sa.Table(
    "words",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("text", KeyText, nullable=False, unique=True),
)
affiliations = _define_data_table(
    "affiliations", schema.AFFILIATIONS, ("company", "party"), sa.Index("affiliations_company", "company")
)
# One block of dated figures per row. `peerscope.store.history_blocks` describes the format.
imported_history = sa.Table(
    "imported_history",
    metadata,
    sa.Column("id", KeyText, primary_key=True),
    sa.Column("origin", KeyText, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("latest_entries", sa.LargeBinary, nullable=False),
    sa.Column("entries", sa.LargeBinary, nullable=False),
    info={"key": ("id", "as_of"), "schema": schema.HISTORY, "label": "history"},
)
# Several sources may hold one rate; the row with the highest revision is the visible one.
exchange_rates = _define_data_table(
    "exchange_rates",
    schema.EXCHANGE_RATES,
    ("currency", "base", "date"),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.PrimaryKeyConstraint("origin", "currency", "base", "date"),
)
# For each table whose rows belong to companies, the columns that hold company ids.
ENDPOINT_COLUMNS = frozendict(
    {relations: ("source", "target"), affiliations: ("company",), imported_history: ("id",)}
)

# The keys written or deleted over HTTP, which imports skip. `kind` is the name of the key's table.
pins = sa.Table(
    "pins",
    metadata,
    sa.Column("kind", KeyText, primary_key=True),
    sa.Column("key", KeyText, primary_key=True),
)

# For each company, deleted ones included: the revision of its last change, HTTP write and removal.
# A company `edited` after a snapshot is served whatever the overlay limit.
changes = sa.Table(
    "changes",
    metadata,
    sa.Column("id", KeyText, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    sa.Column("edited", sa.BigInteger, nullable=False),
    sa.Column("removed", sa.BigInteger, nullable=False, server_default="0"),
)
# The companies that each import changed, as a compressed JSON array.
import_log = sa.Table(
    "import_log",
    metadata,
    sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("company_count", sa.BigInteger, nullable=False),
    sa.Column("company_ids", sa.LargeBinary, nullable=False),
)

# The figures that imports and writes replaced.
history = sa.Table(
    "history",
    metadata,
    sa.Column("id", KeyText, nullable=False, index=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("replaced", sa.Text, nullable=False),
    *_define_columns({name: schema.COMPANIES[name] for name in HISTORY_COLUMNS}),
)

sources = sa.Table(
    "sources",
    metadata,
    sa.Column("name", KeyText, primary_key=True),
    sa.Column("imported", sa.Text, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),  # The last revision that changed its rows.
    sa.Column("fingerprint", sa.Text),
)

publications = sa.Table(
    "publications",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("snapshot_id", sa.Text, nullable=False),
    sa.Column("published", sa.Text, nullable=False),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", KeyText, primary_key=True),
    sa.Column("digest", KeyText, nullable=False, unique=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("scopes", sa.JSON, nullable=False),
    sa.Column("rate", sa.Integer, nullable=False),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("created", sa.Text, nullable=False),
    sa.Column("revoked", sa.Text),
)

lists = sa.Table(
    "lists",
    metadata,
    sa.Column("id", KeyText, primary_key=True),
    sa.Column("workspace", KeyText, nullable=False, index=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("seeds", sa.JSON, nullable=False),
    sa.Column("filter", sa.JSON),
    sa.Column("shared", sa.Boolean, nullable=False),
    sa.Column("created", sa.Text, nullable=False),
    sa.Column("updated", sa.Text, nullable=False),
    sa.Column("size_bytes", sa.BigInteger, nullable=False, server_default="0"),
)
verdicts = sa.Table(
    "verdicts",
    metadata,
    sa.Column("list_id", KeyText, sa.ForeignKey("lists.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("company", KeyText, primary_key=True),
    sa.Column("verdict", sa.Text, nullable=False),
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    sa.Column("workspace", KeyText, primary_key=True),
    sa.Column("key", KeyText, primary_key=True),
    sa.Column("request_digest", sa.Text, nullable=False),
    sa.Column("result", sa.JSON, nullable=False),
    sa.Column("created", sa.Text, nullable=False),
    sa.Index("idempotency_keys_created", "workspace", "created"),
)
