"""Company summaries: the fields that a result shows, stored as JSON so that responses only join bytes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NotRequired, TypedDict, cast

import msgspec
import numpy as np
import polars as pl

from peerscope_model.catalog.ids import read_packed_strings, write_packed_strings
from peerscope_model.data.records import CompanyFields, Relation, get_attribute, iter_company_fields
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.snapshot import Snapshot, SnapshotWriter

SUMMARY_FIELDS = (
    "id",
    "name",
    "description",
    "sector",
    "industry",
    "country",
    "website",
    "founded_year",
    "employees",
    "status",
)
MAX_DESCRIPTION_LENGTH = 200

# A summary as a JSON object without its braces, so that more members can be appended.
type SummaryFragment = bytes | memoryview
# One value per result: a numeric or boolean array, or a sequence of values that msgspec can encode.
type ResultColumn = np.ndarray | Sequence[object]

_encode_json = msgspec.json.Encoder().encode


class CompanySummary(TypedDict):
    id: str | None  # None for an inline company without an id
    name: str | None
    description: str | None
    sector: str | None
    industry: str | None
    country: str | None
    website: str | None
    founded_year: int | None
    employees: int | None
    status: str | None
    acquirer: str | None
    acquirer_id: str | None
    private: NotRequired[bool]  # Present, and true, only if the caller's workspace has a private row.


def build_summary(fields: CompanyFields) -> CompanySummary:
    """Select the summary fields, truncating the description at a word boundary."""
    summary = cast(CompanySummary, {name: fields.get(name) for name in SUMMARY_FIELDS})
    if len(description := summary["description"] or "") > MAX_DESCRIPTION_LENGTH:
        summary["description"] = description[:MAX_DESCRIPTION_LENGTH].rsplit(" ", 1)[0].rstrip(" ,;:.") + "…"
    # An acquirer that is not a stored company is known only by this attribute.
    acquirer = get_attribute(fields, "acquirer")
    summary["acquirer"], summary["acquirer_id"] = None if acquirer is None else str(acquirer), None
    return summary


def serialize_summary(
    fields: CompanyFields, acquirer: tuple[str, str] | None = None, *, is_private: bool = False
) -> bytes:
    """Return a summary fragment. `acquirer` is the name and id of the stored company that acquired it."""
    summary = build_summary(fields)
    if acquirer:
        summary["acquirer"], summary["acquirer_id"] = acquirer
    if is_private:
        summary["private"] = True
    return _encode_json(summary)[1:-1]


def join_fragments(
    fragments: Sequence[SummaryFragment], columns: Mapping[bytes, ResultColumn] = frozendict()
) -> bytes:
    """Return a JSON array with one object per fragment, extended by that result's value in each column."""
    if not fragments:
        return b"[]"
    # Every object has the same layout, so the constant parts are repeated and the rest assigned by stride.
    template: list[SummaryFragment] = [b"},{", b""]
    for name in columns:
        template += b',"%b":' % name, b""
    parts, stride = template * len(fragments), len(template)
    parts[1::stride] = fragments
    for index, values in enumerate(columns.values()):
        parts[3 + 2 * index :: stride] = _serialize_column(values)
    parts[0] = b"[{"
    parts.append(b"}]")
    return b"".join(parts)


def parse_fragments(fragments: Sequence[SummaryFragment]) -> list[CompanySummary]:
    return msgspec.json.decode(join_fragments(fragments))


def list_acquirers(company_id: str, acquisitions: Iterable[Relation]) -> list[str]:
    """Return the ids of the companies that acquired `company_id`, most recent first."""
    dated_ids = [
        (relation.get("date") or "", relation["source"] or "")
        for relation in acquisitions
        if relation["target"] == company_id
    ]
    return [acquirer_id for _, acquirer_id in sorted(dated_ids, reverse=True)]


def write_summaries(writer: SnapshotWriter, companies: pl.DataFrame, graph: RelationGraph) -> None:
    """Store each company's summary fragment, and the rows of the acquirers that the fragments name."""
    acquirer_rows, acquired_rows = acquisitions = graph.find_latest_acquisitions()
    names, ids = (companies[column].gather(acquirer_rows) for column in ("name", "id"))
    acquirers = {
        row: (name or acquirer_id, acquirer_id)
        for row, name, acquirer_id in zip(acquired_rows.tolist(), names, ids, strict=True)
    }
    records = iter_company_fields(companies.select(*SUMMARY_FIELDS, "attributes"))
    fragments = (serialize_summary(fields, acquirers.get(row)) for row, fields in enumerate(records))
    write_packed_strings(writer, "catalog.summaries", fragments)
    writer.write_array("catalog.summaries.acquisitions", np.array(acquisitions, np.int32))


class BaseSummaries:
    """The summary fragments stored in a snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        data, self._offsets = read_packed_strings(snapshot, "catalog.summaries")
        self._data_view, self._offset_view = data.data, self._offsets.data
        self._acquirer_rows, self._acquired_rows = snapshot.read_array("catalog.summaries.acquisitions")

    def get_fragment(self, row: int) -> SummaryFragment:
        return self._data_view[self._offset_view[row] : self._offset_view[row + 1]]

    def get_fragments(self, rows: np.ndarray) -> list[SummaryFragment]:
        """Return the fragment of each row. The caller must replace those of rows beyond the snapshot."""
        data = self._data_view
        # Gathering the offsets in NumPy overlaps their cache misses.
        starts = self._offsets[:-1].take(rows, mode="clip").tolist()
        stops = self._offsets[1:].take(rows, mode="clip").tolist()
        return [data[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def get_name(self, row: int) -> str:
        """Return the company's name, or its id if it has none."""
        (summary,) = parse_fragments([self.get_fragment(row)])
        return summary["name"] or summary["id"] or ""

    def find_acquired_rows(self, acquirer_mask: np.ndarray) -> list[int]:
        """Return the rows whose summary names an acquirer in `acquirer_mask`."""
        return self._acquired_rows[acquirer_mask[self._acquirer_rows]].tolist()


def _serialize_column(values: ResultColumn) -> list[bytes]:
    if isinstance(values, np.ndarray):  # Numbers contain no comma, so one encoder call serves all rows.
        return _encode_json(values.tolist())[1:-1].split(b",")
    return list(map(_encode_json, values))
