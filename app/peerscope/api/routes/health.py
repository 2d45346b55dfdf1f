"""Health probes and metrics. They need no key, and contain no company data."""

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from peerscope.api.auth import PUBLIC
from peerscope.api.routing import create_router, get_context
from peerscope.services.resolution import list_state_warnings
from peerscope.serving.state import Component
from peerscope_client.schemas.views import Health, Readiness

# The exceptions' own messages may contain paths and addresses, so they go only to the log.
_FAULT_WARNINGS: dict[Component, str] = {
    "store": "The store does not respond, so writes, lists and keys fail.",
    "snapshot": "The published snapshot is damaged or unreadable, and an earlier one serves. See the log.",
    "writes": "Companies written since the snapshot cannot be served. See the log.",
}
_OVERLAY_WARNING = "So many writes since the snapshot slow each new one down. Run `peerscope build`."

router = create_router("Probes")


@router.get("/healthz", name="health", openapi_extra=PUBLIC)
async def get_health() -> Health:
    """200 while the process is running."""
    return Health(status="ok")


@router.get("/readyz", name="readiness", openapi_extra=PUBLIC)
async def get_readiness(request: Request) -> Readiness:
    """200 once stored companies can be queried, with the status of each component; 503 until then."""
    context = get_context(request)
    state = context.state_manager.require_state()
    faulty_components = list(context.state_manager.faults)  # A copy: another thread updates `faults`.
    redis = context.cache.redis
    cache_status = "off" if redis is None else "up" if redis.is_up else "down"
    worker_status = context.worker.state
    warnings = [_FAULT_WARNINGS[component] for component in faulty_components] + list_state_warnings(state)
    if len(state.changed_ids) > context.settings.overlay_limit:
        warnings.append(_OVERLAY_WARNING)
    return Readiness(
        status="degraded" if faulty_components or "down" in (worker_status, cache_status) else "ready",
        snapshot=state.snapshot_id,
        revision=state.revision,
        companies=int(state.engine.catalog.live_mask.sum()),
        store="down" if "store" in faulty_components else "up",
        worker=worker_status,
        cache=cache_status,
        warnings=warnings,
    )


@router.get("/metrics", name="metrics", response_class=PlainTextResponse, openapi_extra=PUBLIC)
async def get_metrics(request: Request) -> Response:
    """This process's metrics, in Prometheus format."""
    return Response(generate_latest(get_context(request).metrics.registry), media_type=CONTENT_TYPE_LATEST)
