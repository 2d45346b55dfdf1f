"""Audit events for a request's caller."""

from collections.abc import Collection

from pydantic import BaseModel
from starlette.requests import Request

from peerscope.api.auth import get_caller
from peerscope.store.audit import Actor, AuditAction, AuditEvent, AuditTable, list_endpoint_ids
from peerscope.store.guards import TransactionStep
from peerscope.store.workspace_rows import LINK_KINDS


def get_actor(request: Request) -> Actor:
    key = get_caller(request)
    return Actor(key.workspace, key.id or None, key.name or None)


def build_audit_step(
    request: Request, action: AuditAction, table: AuditTable, ids: Collection[str], *, private: bool = False
) -> TransactionStep:
    """Return a step for a `WriteGuard`, which records the write in its own transaction."""
    return AuditEvent(get_actor(request), action, table, ids, private=private).insert_entry


def build_bulk_audit_step(request: Request, body: BaseModel, *, private: bool = False) -> TransactionStep:
    """Like `build_audit_step`, for a bulk write, whose body has one field: its rows."""
    ((name, rows),) = body
    action: AuditAction = "delete" if request.url.path.endswith("/delete") else "write"
    if name in LINK_KINDS:
        return build_audit_step(request, action, name, list_endpoint_ids(map(vars, rows)), private=private)
    ids = rows if name == "ids" else [row.id for row in rows]
    return build_audit_step(request, action, "companies", ids, private=private)
