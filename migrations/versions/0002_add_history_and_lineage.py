"""Add imported history, exchange rates, revision tokens, the import log, idempotency keys and list sizes."""

import json
import zlib
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def define_required(kind, names):
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def upgrade():
    create_dated_tables()
    create_revision_tables()
    create_request_tables()


def create_dated_tables():
    op.create_table(
        "imported_history",
        *define_required(Id, "id origin"),
        *define_required(sa.BigInteger, "revision"),
        *define_required(sa.LargeBinary, "latest_entries entries"),
        sa.PrimaryKeyConstraint("id", "origin"),
    )
    op.create_table(
        "exchange_rates",
        *define_required(Id, "origin currency base date"),
        sa.Column("rate", sa.Double),
        *define_required(sa.BigInteger, "revision"),
        sa.PrimaryKeyConstraint("origin", "currency", "base", "date"),
    )


def create_revision_tables():
    op.create_table(
        "revisions",
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        *define_required(sa.Text, "token created"),
    )
    op.add_column("changes", sa.Column("removed", sa.BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE changes SET removed = revision WHERE id NOT IN (SELECT id FROM companies)")
    import_log = op.create_table(
        "import_log",
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        *define_required(sa.BigInteger, "company_count"),
        *define_required(sa.LargeBinary, "company_ids"),
    )
    ids_by_revision = defaultdict(list)
    query = sa.text("SELECT id, revision FROM changes WHERE revision > edited")
    for company_id, number in op.get_bind().execute(query):
        ids_by_revision[number].append(company_id)
    rows = [
        {
            "revision": number,
            "company_count": len(ids),
            "company_ids": zlib.compress(json.dumps(ids).encode()),
        }
        for number, ids in ids_by_revision.items()
    ]
    op.bulk_insert(import_log, rows)


def create_request_tables():
    op.create_table(
        "idempotency_keys",
        *define_required(Id, "workspace key"),
        *define_required(sa.Text, "request_digest created"),
        *define_required(sa.JSON, "result"),
        sa.PrimaryKeyConstraint("workspace", "key"),
        sa.Index("idempotency_keys_created", "workspace", "created"),
    )
    op.add_column("lists", sa.Column("size_bytes", sa.BigInteger, nullable=False, server_default="0"))
    op.execute(
        "UPDATE lists SET size_bytes = length(name) + length(CAST(seeds AS TEXT))"
        " + COALESCE(length(CAST(filter AS TEXT)), 0)"
        " + (SELECT COALESCE(SUM(length(company) + 14), 0) FROM verdicts WHERE list_id = lists.id)"
    )
