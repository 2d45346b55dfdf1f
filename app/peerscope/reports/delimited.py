"""Render the comparables of a valuation as CSV."""

import csv
import io

from peerscope.reports.comps import PEER_COLUMNS, format_peer_notes
from peerscope.reports.tables import escape_formula
from peerscope_client.schemas.valuation import Valuation


def render_csv(valuation: Valuation) -> str:
    """Render a header and one row per comparable."""
    multiple_names = [multiple.name for multiple in valuation.multiples]
    multiple_columns = [*(name, f"{name}_status") for name in multiple_names]
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow([*PEER_COLUMNS, "currency", "stale", *multiple_columns, "notes"])
    for peer in valuation.comparables:
        row = [*(getattr(peer, name) for name in PEER_COLUMNS), valuation.currency, peer.stale]
        for name in multiple_names:
            row += [peer.multiples[name].value, peer.multiples[name].status]
        writer.writerow(map(escape_formula, [*row, format_peer_notes(peer, valuation)]))
    return buffer.getvalue()
