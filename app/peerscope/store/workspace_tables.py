"""The SQL schema of private data and of the audit log. No build or shared export reads these tables."""

import sqlalchemy as sa

from peerscope.store.tables import KeyText, metadata

# One row per workspace that has been written to. A writer updates it first, which serializes its writers.
workspaces = sa.Table(
    "workspaces",
    metadata,
    sa.Column("name", KeyText, primary_key=True),
    sa.Column("generation", sa.Text, nullable=False),  # Random, and new after an erasure.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("token", sa.Text, nullable=False),  # Random per write: a restored backup reuses revisions.
    sa.Column("row_count", sa.BigInteger, nullable=False),  # Of visible rows.
    sa.Column("byte_count", sa.BigInteger, nullable=False),
    sa.Column("encoded_snapshot", sa.Text),  # The snapshot for which `private_features` was last complete.
)

# `peerscope.store.workspace_rows.PrivateRow` describes the columns.
private_rows = sa.Table(
    "private_rows",
    metadata,
    sa.Column("workspace", KeyText, primary_key=True),
    sa.Column("kind", KeyText, primary_key=True),
    sa.Column("key", KeyText, primary_key=True),
    sa.Column("origin", KeyText, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("created", sa.Text, nullable=False),
    sa.Column("updated", sa.Text, nullable=False),
    sa.Column("parent", sa.Text),
    sa.Column("data", sa.Text),
)

# Derived from `private_rows`. `peerscope_model.workspace.StoredFeatures` describes the columns.
private_features = sa.Table(
    "private_features",
    metadata,
    sa.Column("workspace", KeyText, primary_key=True),
    sa.Column("company", KeyText, primary_key=True),
    sa.Column("digest", sa.LargeBinary, nullable=False),
    sa.Column("features", sa.LargeBinary, nullable=False),
    sa.Column("text_digest", sa.LargeBinary, nullable=False),
    sa.Column("text_vector", sa.LargeBinary),
)

# `peerscope.store.audit.AuditEvent` describes the columns.
audit_log = sa.Table(
    "audit_log",
    metadata,
    # It counts every workspace's entries, so no response may show it.
    sa.Column("sequence", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("workspace", KeyText, nullable=False),
    sa.Column("time", sa.Text, nullable=False),
    sa.Column("key_id", sa.Text),
    sa.Column("key_name", sa.Text),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("private", sa.Boolean, nullable=False),
    sa.Column("table", sa.Text),
    sa.Column("source", sa.Text),
    sa.Column("id_count", sa.BigInteger, nullable=False),
    sa.Column("ids", sa.JSON, nullable=False),
    sa.Index("audit_log_workspace", "workspace", "sequence"),
)
