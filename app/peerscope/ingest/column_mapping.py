"""Assign each column of a table a target field, from the overrides, its name and its contents."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from peerscope.ingest import headers
from peerscope.ingest.dates import DateOrder
from peerscope.ingest.overrides import ATTRIBUTE, IGNORE, Overrides
from peerscope.ingest.report import ColumnMapping, quote_value
from peerscope.ingest.table import RawTable
from peerscope.ingest.table_detection import build_column_names
from peerscope.ingest.text import nullify_missing, to_snake_case
from peerscope.ingest.units import Unit, extract_unit
from peerscope_model.data import countries, schema
from peerscope_model.errors import InvalidInputError

# Sorts before the rank of every `HeaderMatch`.
_OVERRIDE_RANK = (-2,)
# Field -> the schema column that it would modify. A native table with that column ignores the field.
_SUPERSEDED_BY = {"tagline": "description", "reporting_currency": "currency"}
_NUMERIC_FIELDS = (
    *headers.AMOUNT_FIELDS,
    "employees",
    "revenue_growth",
    "founded_year",
    "as_of",
    "financials_as_of",
)
_PORTFOLIO_COLUMNS = frozenset({"shares", "quantity", "units", "weight", "weight_pct", "pct_of_net_assets"})
_MAX_SAMPLED_CATEGORIES = 300

_LONG_DESCRIPTION = re.compile(r"(?i)full|long|detailed")
_NON_TEXT = r"(?i)^(?:[\P{L}]*|yes|no|true|false|y|n)$"
_URL = r"(?i)^(?:https?://|www\.)\S+$"
_RANGE = r"\d\D{0,2}(?:[-–_]|to)\D{0,2}\d|\d\+"
_DEAL_STAGE = (
    r"(?i)^(?:passed|(?:closed.{1,3})?(?:won|lost)|lead|prospect|contacted|qualified|due diligence)$"
)


@dataclass
class MappedColumn:
    """A column with its target field. Parsing may still demote it to an attribute."""

    name: str
    cells: pl.Series
    target_field: str
    rank: tuple[int, ...] = ()
    unit: Unit = field(default_factory=Unit)
    is_fraction: bool = False
    date_order: DateOrder | None = None
    # True for an overridden column and for a schema column of a native table. Otherwise the
    # target field is inferred, and the cells may contradict it.
    is_explicit: bool = False
    # Whether the column is stored as an attribute, instead of or in addition to its target field.
    is_attribute: bool = False
    # Shown after the target field in the report.
    notes: list[str] = field(default_factory=list)

    @property
    def is_overridden(self) -> bool:
        return self.rank == _OVERRIDE_RANK

    def demote_to_attribute(self, reason: str) -> None:
        self.target_field, self.is_attribute, self.notes = ATTRIBUTE, True, [reason]


class MappedTable:
    """A table whose columns have target fields.

    A table is *native* if it uses the schema's name for every schema column that it has.
    A native table is validated strictly, and a vendor's export leniently.
    """

    def __init__(self, raw: RawTable, kind: str, overrides: Overrides) -> None:
        self.raw, column_overrides = overrides.apply_to_table(raw, kind)
        self.kind = kind
        # Whether a row may override some fields of a stored company, so that no field gets a default.
        self.allows_partial_rows = False
        self.decimal_mark_override = overrides.decimal_mark
        self.scale_override = overrides.scale
        self.is_native = _is_native(
            [name for name in raw.cells.columns if name not in column_overrides], kind
        )
        self.columns: list[MappedColumn] = []
        for cells in self.raw.cells:
            unit = extract_unit(cells.name) | raw.column_units.get(cells.name, Unit())
            column = MappedColumn(cells.name, cells, ATTRIBUTE, unit=unit, date_order=overrides.date_order)
            if override := column_overrides.get(cells.name):
                column.target_field = override.target_field
                column.rank, column.is_explicit, column.notes = _OVERRIDE_RANK, True, ["as mapped"]
                column.unit, column.is_fraction = override.unit | unit, override.is_fraction
                column.date_order = override.date_order or column.date_order
            elif match := headers.match_header(cells.name, kind):
                self._apply_header_match(column, match)
            column.is_attribute = column.target_field == ATTRIBUTE
            self.columns.append(column)
        self._disambiguate_descriptions()
        self._resolve_conflicts()

    def __len__(self) -> int:
        return len(self.raw)

    def find_columns(self, *target_fields: str) -> list[MappedColumn]:
        """Return the columns mapped to `target_fields`, in that order and then by rank."""
        return sorted(
            (column for column in self.columns if column.target_field in target_fields),
            key=lambda column: (
                target_fields.index(column.target_field),
                column.rank,
                to_snake_case(column.name),
            ),
        )

    def find_column(self, target_field: str) -> MappedColumn | None:
        """Return the best column mapped to `target_field`, or None."""
        return next(iter(self.find_columns(target_field)), None)

    @property
    def is_canonical(self) -> bool:
        """Whether the table is native and has ids, as an export does. No row's meaning is then inferred."""
        return self.is_native and "id" in self.raw.cells.columns

    def find_context_columns(self, *context_fields: str) -> list[MappedColumn]:
        """Return the columns whose names match the vocabulary's `context_fields`, best first."""
        ranked_indexes = (
            (match.rank, index)
            for index, column in enumerate(self.columns)
            for context_field in context_fields
            if column.target_field in (ATTRIBUTE, "financials_as_of")
            and column.cells.dtype == pl.String
            and (match := headers.match_context(column.name, context_field))
        )
        return [self.columns[index] for _, index in sorted(ranked_indexes)]

    def find_context_column(self, context_field: str) -> MappedColumn | None:
        return next(iter(self.find_context_columns(context_field)), None)

    def add_column(self, name: str, cells: pl.Series, target_field: str) -> MappedColumn:
        """Add a column that is derived from the others. `name` gets a suffix if it is taken."""
        name = build_column_names([*self.raw.cells.columns, name])[-1]
        self.raw = replace(self.raw, cells=self.raw.cells.with_columns(cells.alias(name)))
        self.columns.append(MappedColumn(name, cells.alias(name), target_field, notes=["derived"]))
        return self.columns[-1]

    def require_column(self, target_field: str) -> MappedColumn:
        """Return the best column mapped to `target_field`, or raise `InvalidInputError`."""
        if column := self.find_column(target_field):
            return column
        column_names = ", ".join(quote_value(column.name) for column in self.columns[:30])
        synonyms = " or ".join(map(repr, headers.SYNONYMS[self.kind][target_field][:3]))
        remedy = f"Name a column {synonyms}, or choose one with --map 'COLUMN={target_field}'."
        if target_field == "type":
            remedy += " --map type=competitor gives every row one type."
        raise InvalidInputError(
            f"{self.raw.file}: no column holds the {target_field} of these {self.kind}, "
            f"among {column_names}.",
            remedy=remedy,
            field=target_field,
            file=self.raw.file,
            column=target_field,
        )

    def check_no_nulls(self, column: MappedColumn, values: pl.Series) -> None:
        """Reject the first null among `values`, which were derived from `column`."""
        if values.has_nulls():
            remedy = f"Fill in the {column.target_field}, or remove the row."
            raise self.raw.build_cell_error(
                column.name, values.is_null().arg_true()[0], "the cell is empty.", remedy
            )

    def mark_attributes_unused(self) -> None:
        """Report the unmapped columns as unused, for a table kind that stores no attributes."""
        for column in self.find_columns(ATTRIBUTE):
            column.target_field = "not used"
            column.notes = column.notes or [f"{self.kind} rows have no attributes"]

    def filter_rows(self, keep_mask: pl.Series) -> None:
        """Remove, in place, the rows where `keep_mask` is false."""
        row_numbers = self.raw.row_numbers[keep_mask.to_numpy()]
        self.raw = replace(self.raw, cells=self.raw.cells.filter(keep_mask), row_numbers=row_numbers)
        for column in self.columns:
            column.cells = column.cells.filter(keep_mask)

    def build_null_series(self, dtype: type[pl.DataType] = pl.String) -> pl.Series:
        """Build a series with one null per row."""
        return pl.Series(dtype=dtype).extend_constant(None, len(self))

    def build_false_mask(self) -> pl.Series:
        return self.build_null_series(pl.Boolean).fill_null(False)

    def iter_mappings(self) -> Iterator[ColumnMapping]:
        """Yield the report entry of each column."""
        for column in self.columns:
            target_field = headers.get_schema_column(column.target_field)
            yield ColumnMapping(self.raw.file, column.name, target_field, "; ".join(column.notes))

    def _apply_header_match(self, column: MappedColumn, match: headers.HeaderMatch) -> None:
        column.target_field = target_field = match.target_field
        column_names = self.raw.cells.columns
        # In a native table, a guess must not become a model input that the user did not name.
        if self.is_native and (match.is_partial or _SUPERSEDED_BY.get(target_field) in column_names):
            column.demote_to_attribute(f"to use it, --map '{column.name}={target_field}'")
        elif self.is_native and column.name == target_field and target_field in _get_native_names(self.kind):
            column.rank, column.is_explicit = match.rank, True
        elif reason := _find_content_mismatch(target_field, column.cells, column_names):
            column.demote_to_attribute(f"named like {headers.get_schema_column(target_field)}, but {reason}")
        else:
            column.rank = (int(_is_low_quality(target_field, column.cells)), *match.rank)

    def _disambiguate_descriptions(self) -> None:
        """Remap a description column that holds names or taglines."""
        columns = self.find_columns("description")
        if not columns or columns[0].is_explicit:
            return
        best, *others = columns
        has_only_tickers = not self.find_column("name") and self.find_column("ticker")
        if has_only_tickers and (best.cells.str.len_chars() <= 100).all():
            best.target_field, best.notes = "name", ["short, and beside a ticker"]
        elif to_snake_case(best.name) == "description" and any(
            _LONG_DESCRIPTION.search(other.name) for other in others
        ):
            best.target_field = "tagline"

    def _resolve_conflicts(self) -> None:
        """Keep the best column for each target field and demote the rest. A tie is an error."""
        columns_by_field = defaultdict(list)
        for column in sorted(self.columns, key=lambda column: (column.rank, to_snake_case(column.name))):
            columns_by_field[column.target_field].append(column)
        for target_field, (best, *others) in columns_by_field.items():
            # List columns are merged, except that a native table's `keywords` column is complete.
            is_native_column = best.is_explicit and not best.is_overridden
            if target_field in (ATTRIBUTE, IGNORE) or (
                target_field in headers.LIST_FIELDS and not is_native_column
            ):
                continue
            for other in others:
                is_tied = other.rank == best.rank and other.unit.currency == best.unit.currency
                has_same_name = other.name.lower() == f"{best.name.lower()} (2)" and not best.is_overridden
                if (is_tied or has_same_name) and other.cells.count() and not other.cells.equals(best.cells):
                    raise InvalidInputError(
                        f"{self.raw.file}: columns {quote_value(best.name)} and {quote_value(other.name)} "
                        f"could each be {target_field}.",
                        remedy=f"Choose one, as in --map '{best.name}={target_field}'.",
                        field=best.name,
                        file=self.raw.file,
                    )
                schema_column = headers.get_schema_column(target_field)
                other.demote_to_attribute(f"{schema_column} is taken from {quote_value(best.name)}")


def _get_native_names(table_kind: str) -> set[str]:
    schemas = {"companies": schema.COMPANIES, "history": schema.HISTORY}
    return set(schemas.get(table_kind) or headers.SYNONYMS[table_kind])


def _is_native(column_names: list[str], table_kind: str) -> bool:
    matches = (headers.match_header(name, table_kind) for name in column_names)
    matched = {
        headers.get_schema_column(match.target_field) for match in matches if match and not match.is_partial
    }
    return matched & _get_native_names(table_kind) <= set(column_names)


def _has_majority_match(cells: pl.Series, pattern: str) -> bool:
    return 2 * cells.str.contains(pattern).sum() > len(cells)


def _has_majority_countries(cells: pl.Series) -> bool:
    texts = cells.unique().sort().head(_MAX_SAMPLED_CATEGORIES)
    return 2 * sum(len(text) > 3 and countries.find_code(text) is not None for text in texts) > len(texts)


def _find_content_mismatch(target_field: str, cells: pl.Series, column_names: Collection[str]) -> str | None:
    """Return why `cells` or the table's other columns rule out `target_field`, or None."""
    if cells.dtype != pl.String:
        return None
    name, cells = to_snake_case(cells.name), nullify_missing(cells).drop_nulls()
    if target_field in _NUMERIC_FIELDS and len(cells) and not cells.str.contains(r"\d").any():
        return "it has no figures"
    if target_field in ("description", "tagline", *headers.LIST_FIELDS):
        if _has_majority_match(cells, _NON_TEXT):
            return "it has no text"
        if target_field != "competitors" and _has_majority_match(cells, _URL):
            return "it holds links"
    if target_field == "website" and _has_majority_match(cells, r"^[^.]*$"):
        return "it holds no addresses"
    if target_field == "status" and cells.str.contains(_DEAL_STAGE).any():
        return "it holds the stages of deals"
    if target_field == "industry" and name == "market":
        if any(headers.matches_field(other, "ticker") for other in column_names):
            return "beside tickers a market is an exchange"
        if _has_majority_countries(cells):
            return "it holds countries"
    if name.startswith("market_value") and _PORTFOLIO_COLUMNS & set(map(to_snake_case, column_names)):
        return "beside shares or weights it is the value of a holding"
    return None


def _is_low_quality(target_field: str, cells: pl.Series) -> bool:
    """Return whether any other column for `target_field` should be preferred, whatever its name."""
    if cells.dtype != pl.String:
        return False
    cells = nullify_missing(cells).drop_nulls()
    if cells.is_empty():
        return True
    if target_field in ("employees", *headers.AMOUNT_FIELDS):
        return _has_majority_match(cells, _RANGE)
    if target_field in ("name", "sector", "industry"):
        return _has_majority_match(cells, _NON_TEXT)
    if target_field == "website" and len(cells) > 1:  # One host for all rows is the vendor's own site.
        return cells.str.extract(r"^(?:\w+://)?([^/]*)").n_unique() == 1
    return False
