"""Add the private data of workspaces, and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def define_required(kind, names):
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def upgrade():
    op.create_table(
        "workspaces",
        sa.Column("name", Id, primary_key=True),
        *define_required(sa.Text, "generation token"),
        *define_required(sa.BigInteger, "revision row_count byte_count"),
        sa.Column("encoded_snapshot", sa.Text),
    )
    op.create_table(
        "private_rows",
        *define_required(Id, "workspace kind key origin"),
        *define_required(sa.BigInteger, "revision"),
        *define_required(sa.Text, "created updated"),
        sa.Column("parent", sa.Text),
        sa.Column("data", sa.Text),
        sa.PrimaryKeyConstraint("workspace", "kind", "key", "origin"),
    )
    op.create_table(
        "private_features",
        *define_required(Id, "workspace company"),
        *define_required(sa.LargeBinary, "digest features text_digest"),
        sa.Column("text_vector", sa.LargeBinary),
        sa.PrimaryKeyConstraint("workspace", "company"),
    )
    op.create_table(
        "audit_log",
        sa.Column("sequence", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *define_required(Id, "workspace"),
        *define_required(sa.Text, "time action"),
        *define_required(sa.Boolean, "private"),
        *(sa.Column(name, sa.Text) for name in ("key_id", "key_name", "table", "source")),
        *define_required(sa.BigInteger, "id_count"),
        *define_required(sa.JSON, "ids"),
        sa.Index("audit_log_workspace", "workspace", "sequence"),
    )
