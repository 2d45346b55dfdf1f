"""Precedent transactions: the prices paid for similar companies. They are shown, and enter no estimate."""

from collections.abc import Iterable

from peerscope_model.catalog import Catalog
from peerscope_model.data import schema
from peerscope_model.data.records import CompanyFields, Relation
from peerscope_model.valuation.financials import (
    METRIC_FIELDS,
    Converter,
    drop_non_finite,
    extract_financials,
    extract_values,
    get_basis,
    round_fraction,
)
from peerscope_model.valuation.live_index import Candidate
from peerscope_model.valuation.multiples import MIN_AMOUNT, MULTIPLES
from peerscope_model.valuation.types import PrecedentResult

MAX_CLOSING_DAYS = 183  # between the date of a price and that of its acquisition
MIN_PRECEDENT_SIMILARITY = 0.12
CACHE_SIZE = 20_000


def find_acquisition(fields: CompanyFields, relations: Iterable[Relation]) -> Relation | None:
    """Return the acquisition of the company that is nearest to the date of its value, if one is near it."""
    first_day, last_day = schema.parse_day_range(fields.get("as_of"))

    def compute_distance(relation: Relation) -> float:
        start, stop = schema.parse_day_range(relation.get("date"))
        distance = max(start - last_day, first_day - stop)
        return distance if distance == distance else MAX_CLOSING_DAYS

    acquisitions = [
        relation
        for relation in relations
        if relation.get("type") == schema.ACQUISITION and relation.get("target") == fields["id"]
    ]
    nearest = min(acquisitions, key=compute_distance, default=None)
    return nearest if nearest and compute_distance(nearest) <= MAX_CLOSING_DAYS else None


def is_deal(catalog: Catalog, row: int) -> bool:
    """Return whether the company's value is marked as a deal price, or unmarked and dated at its sale."""
    basis = get_basis(fields := catalog.get_fields(row))
    return basis == "deal" or (
        basis == "unstated" and bool(find_acquisition(fields, catalog.get_relations(row, schema.ACQUISITION)))
    )


class PrecedentReader:
    """Caches the entries of one catalog, without referencing it."""

    def __init__(self) -> None:
        self._templates: dict[tuple[int, str], PrecedentResult] = {}

    def list_precedents(
        self, deals: list[Candidate], catalog: Catalog, converter: Converter
    ) -> list[PrecedentResult]:
        if len(self._templates) > CACHE_SIZE:
            self._templates = {}
        templates, precedents = self._templates, list[PrecedentResult]()
        for row, _, similarity, _ in deals:
            if similarity >= MIN_PRECEDENT_SIMILARITY:
                if (key := (row, converter.currency)) not in templates:
                    templates[key] = _build_precedent(row, catalog, converter._replace(default_date=None))
                if (precedent := templates[key].copy())["equity_value"] > 0:  # NaN if there is no rate
                    precedent["similarity"] = round_fraction(similarity)
                    precedents.append(precedent)
        return precedents


def _build_precedent(row: int, catalog: Catalog, converter: Converter) -> PrecedentResult:
    fields = catalog.get_fields(row)
    acquisition = find_acquisition(fields, catalog.get_relations(row, schema.ACQUISITION)) or {}
    buyer = acquisition.get("source")
    buyer_row = catalog.find_row(buyer) if buyer else None
    financials, (equity, enterprise) = (
        extract_financials(fields, converter),
        extract_values(fields, converter),
    )
    enterprise = float("nan") if financials["lender"] else enterprise
    terms = zip(MULTIPLES, (enterprise, enterprise, equity, equity), METRIC_FIELDS, strict=False)
    precedent: PrecedentResult = {
        "id": fields["id"],
        "name": catalog.get_name(row),
        "industry": fields.get("industry"),
        "similarity": 0.0,
        "buyer": buyer,
        "buyer_name": buyer if buyer_row is None else catalog.get_name(buyer_row),
        "date": fields.get("as_of") or acquisition.get("date"),
        "equity_value": equity,
        "enterprise_value": drop_non_finite(enterprise),
        "multiples": {
            name: value / financials[metric]
            for name, value, metric in terms
            if value > 0 and financials[metric] > MIN_AMOUNT
        },
    }
    if catalog.is_private(row) or acquisition.get("private"):
        precedent["private"] = True
    return precedent
