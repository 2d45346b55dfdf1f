"""Create the store."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
AMOUNTS = (
    "revenue_growth funding_total revenue gross_profit ebitda net_income free_cash_flow book_value "
    "total_assets debt cash equity_value enterprise_value"
)


def optional(kind, names):
    return [sa.Column(name, kind) for name in names.split()]


def required(kind, names):
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def upgrade():
    create_data()
    create_bookkeeping()
    create_users()


def create_data():
    op.create_table(
        "companies",
        *required(Id, "origin id"),
        *required(sa.BigInteger, "revision"),
        *optional(sa.Text, "name description keywords website sector industry country currency as_of"),
        *optional(sa.BigInteger, "founded_year employees"),
        *optional(sa.Double, AMOUNTS),
        *optional(sa.Text, "value_basis financials_as_of status ownership attributes"),
        *optional(sa.LargeBinary, "vector"),
        sa.PrimaryKeyConstraint("id", "origin"),
    )
    op.create_table(
        "parties",
        *required(Id, "origin id"),
        *required(sa.BigInteger, "revision"),
        *optional(sa.Text, "name kind attributes"),
        sa.Index("parties_id", "id"),
    )
    op.create_table(
        "relations",
        *required(Id, "side origin"),
        *required(sa.Integer, "company"),
        *required(sa.LargeBinary, "entries"),
        sa.PrimaryKeyConstraint("side", "company", "origin"),
    )
    op.create_table(
        "words",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("text", Id, nullable=False, unique=True),
    )
    op.create_table(
        "affiliations",
        *required(Id, "origin company party"),
        *optional(sa.Text, "kind role date"),
        *optional(sa.Double, "weight"),
        sa.Index("affiliations_company", "company"),
    )
    op.create_table(
        "history",
        *required(Id, "id"),
        *required(sa.BigInteger, "revision"),
        *required(sa.Text, "replaced"),
        *optional(sa.Text, "as_of financials_as_of currency value_basis"),
        *optional(sa.BigInteger, "employees"),
        *optional(sa.Double, AMOUNTS),
        sa.Index("ix_history_id", "id"),
    )


def create_bookkeeping():
    state = op.create_table(
        "state",
        sa.Column("id", sa.Text, primary_key=True),
        *required(sa.BigInteger, "revision"),
        *optional(sa.Text, "snapshot_id"),
    )
    op.bulk_insert(state, [{"id": secrets.token_hex(8), "revision": 0}])
    op.create_table("pins", *required(Id, "kind key"), sa.PrimaryKeyConstraint("kind", "key"))
    op.create_table(
        "changes",
        sa.Column("id", Id, primary_key=True),
        *required(sa.BigInteger, "revision edited"),
        sa.Index("ix_changes_revision", "revision"),
    )
    op.create_table(
        "sources",
        sa.Column("name", Id, primary_key=True),
        *required(sa.Text, "imported"),
        *required(sa.BigInteger, "revision"),
        *optional(sa.Text, "fingerprint"),
    )
    op.create_table(
        "publications",
        sa.Column("number", sa.Integer, primary_key=True),
        *required(sa.Text, "snapshot_id published"),
    )


def create_users():
    op.create_table(
        "api_keys",
        sa.Column("id", Id, primary_key=True),
        sa.Column("digest", Id, nullable=False, unique=True),
        *required(sa.Text, "name workspace created"),
        *required(sa.JSON, "scopes"),
        *required(sa.Integer, "rate"),
        *optional(sa.Text, "revoked"),
    )
    op.create_table(
        "lists",
        sa.Column("id", Id, primary_key=True),
        *required(Id, "workspace"),
        *required(sa.Text, "name created updated"),
        *required(sa.JSON, "seeds"),
        *optional(sa.JSON, "filter"),
        *required(sa.Boolean, "shared"),
        sa.Index("ix_lists_workspace", "workspace"),
    )
    op.create_table(
        "verdicts",
        sa.Column("list_id", Id, sa.ForeignKey("lists.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("company", Id, primary_key=True),
        *required(sa.Text, "verdict"),
    )
