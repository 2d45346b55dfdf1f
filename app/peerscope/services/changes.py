"""Report what changed in the market, or in a list of companies, since a date or a snapshot."""

import re
from collections.abc import Callable
from datetime import date

import numpy as np

from peerscope.ingest.dates import is_calendar_date
from peerscope.services.gaps import GapResponse
from peerscope.services.resolution import list_state_warnings, resolve_row
from peerscope.serving.state import ServingState
from peerscope.store.lists import SavedList
from peerscope_client.schemas.gaps import ChangesRequest
from peerscope_model.catalog import Catalog
from peerscope_model.data import money
from peerscope_model.errors import InvalidInputError, NotFoundError
from peerscope_model.portfolios.baseline import Baseline
from peerscope_model.portfolios.changes import MarketChanges
from peerscope_model.portfolios.events import ChangeEvent, build_events, find_events
from peerscope_model.portfolios.journal import ChangeJournal

_SNAPSHOT_ID = re.compile(r"\d{8}-\d{6}-\w+")
MAX_SUGGESTED_SNAPSHOTS = 10


class ChangesResponse(GapResponse):
    """The `ChangesAnswer` schema."""

    since: str
    baseline_snapshot: str
    currency: str
    events: list[ChangeEvent]
    event_counts: dict[str, int]


def expand_saved_list(request: ChangesRequest, read_list: Callable[[str], SavedList]) -> ChangesRequest:
    """Return `request` with the members of its saved list in `companies`."""
    if request.saved_list is None:
        return request
    try:
        saved = read_list(request.saved_list)
    except NotFoundError as error:
        error.field = "list"
        raise
    approved_ids = [company_id for company_id, verdict in saved.verdicts.items() if verdict == "approved"]
    return request.model_copy(update={"companies": [*(request.companies or ()), *saved.seeds, *approved_ids]})


def report_changes(state: ServingState, request: ChangesRequest) -> ChangesResponse:
    catalog = state.engine.catalog
    currency = money.validate_currency(request.currency.upper()) if request.currency else catalog.currency
    baseline = _resolve_baseline(ChangeJournal.from_snapshot(state.engine.snapshot), request.since)
    present = catalog.get_table(np.flatnonzero(catalog.live_mask)).drop("description")
    earlier = baseline.build_companies(catalog, present)
    changes = MarketChanges(earlier, present, baseline.find_changed_relations(catalog))
    if (ids := _select_ids(catalog, request, changes, currency)) is not None:
        changes = changes.select_companies(ids)

    events = find_events(catalog, changes, currency, request.min_change)
    reported = [
        *build_events(catalog, kind, table.head(request.k), currency) for kind, table in events.items()
    ]
    warnings = list_state_warnings(state)
    if baseline.rollback_date:
        first_day = baseline.journal.build_times[baseline.snapshot_id][:10]
        warnings.append(
            f"The record of builds begins on {first_day}. Earlier changes are shown only where the data "
            "dates them, so earlier removals and closures are missing."
        )
    if max(*map(len, events.values()), len(changes.relations), len(changes.changed_ids)) > request.k:
        warnings.append(
            f"Some events, relations or attributes are omitted, as `k` is {request.k}. "
            "Raise it, or add a filter."
        )
    return {
        "snapshot": state.snapshot_id,
        "since": request.since,
        "baseline_snapshot": baseline.snapshot_id,
        "currency": currency,
        "event_counts": {kind: len(table) for kind, table in events.items()},
        "events": reported,
        "companies": changes.companies,
        "relations": changes.compare_relations(catalog, request.k),
        "attributes": changes.compare_attributes([event["id"] for event in reported], request.k),
        "segments": changes.compare_segments(),
        "successors": changes.group_successors(),
        "warnings": warnings,
    }


def _resolve_baseline(journal: ChangeJournal, since: str) -> Baseline:
    if since in journal.build_times:
        return Baseline.from_snapshot_id(journal, since)
    if _SNAPSHOT_ID.fullmatch(since):
        raise NotFoundError(
            f"Snapshot {since!r} is not among the recorded builds that led to the live one.",
            remedy="Give one of the suggestions, or a date.",
            field="since",
            suggestions=list(reversed(journal.build_times))[:MAX_SUGGESTED_SNAPSHOTS],
        )
    if not is_calendar_date(since):
        remedy = "Give a date such as 2025-03-24, or the `snapshot` of an earlier response."
        raise InvalidInputError(
            f"{since!r} is neither a date nor a snapshot id.", remedy=remedy, field="since"
        )
    return Baseline.from_date(journal, date.fromisoformat(f"{since}-01-01"[:10]))


def _select_ids(
    catalog: Catalog, request: ChangesRequest, changes: MarketChanges, currency: str
) -> set[str] | None:
    """Return the ids to report on, or None for all. A company counts if it passed the filter then or now."""
    if request.companies is None and not request.filter and not request.exclude:
        return None
    ids = known_ids = {*changes.earlier["id"], *changes.present["id"]}

    def resolve_ids(references: list[str], field: str) -> set[str]:
        return {
            reference
            if reference in known_ids
            else catalog.get_id(resolve_row(catalog, reference, f"{field}[{index}]"))
            for index, reference in enumerate(references)
        }

    if request.companies is not None:
        # A saved list may still name companies that were removed before the baseline.
        ids = (
            known_ids.intersection(request.companies)
            if request.saved_list
            else resolve_ids(request.companies, "companies")
        )
    if conditions := request.model_dump(include={"filter"})["filter"]:
        ids = ids & changes.find_matching_ids(catalog, conditions, currency, request.include_unknown)
    return ids - resolve_ids(request.exclude, "exclude")
