"""Parse one company or link from a JSON object, with the same cell parsers as a file.

An import must tolerate a few invalid cells in a large export. Here the caller can correct the
value, so anything that an import would exclude is an error.
"""

import math
from collections.abc import Mapping
from typing import cast

from peerscope.ingest import dates, numbers
from peerscope.ingest.attributes import RESERVED_NAMES
from peerscope.ingest.currencies import describe_invalid_currency
from peerscope.ingest.financials import parse_value_basis
from peerscope.ingest.links import DEFAULT_PARTY_KIND, normalize_relation_type
from peerscope.ingest.report import quote_value
from peerscope.ingest.text import clean_text, detect_list_separators, is_missing_marker, split_list
from peerscope.ingest.units import SHARED_SYMBOLS, parse_currency
from peerscope.ingest.validation import get_original_attribute, get_valid_range, is_valid_date
from peerscope_model.data import countries, money, schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import Affiliation, CompanyFields, JsonValue, Relation
from peerscope_model.errors import InvalidInputError

type JsonObject = Mapping[str, object]

MAX_ATTRIBUTE_DEPTH = 8


def parse_company(raw: JsonObject) -> Company:
    """Parse flat columns with optional `relations` and `affiliations`. Other keys become attributes.

    A column given as null stays in `fields` as None, so that it can clear a stored company's value.
    """
    company_id = _parse_text("id", raw.get("id"))
    values = {"id": company_id, **_parse_columns(raw), "attributes": _parse_attributes(raw) or None}
    relations = [
        _parse_nested_relation(item, path, company_id) for path, item in _list_links(raw, "relations")
    ]
    affiliations = [
        _parse_nested_affiliation(item, path, company_id) for path, item in _list_links(raw, "affiliations")
    ]
    fields: dict[str, object] = dict.fromkeys(
        name for name in schema.COMPANIES if name in raw and name not in ("id", "attributes")
    )
    fields |= {name: value for name, value in values.items() if value is not None}
    # The keys come from the schema at run time, so mypy cannot check them.
    return Company(cast(CompanyFields, fields), relations, affiliations)


def parse_relation(raw: JsonObject, field_prefix: str = "") -> Relation:
    """Parse a relation. An omitted key is None, which a delete pattern treats as a wildcard.

    `field_prefix` is prepended to the field that an error names.
    """
    source, target, type_name = (
        _parse_text(field_prefix + key, raw.get(key)) for key in ("source", "target", "type")
    )
    return Relation(
        source=source,
        target=target,
        type=type_name and normalize_relation_type(type_name),
        weight=_parse_weight(f"{field_prefix}weight", raw.get("weight")),
        date=_parse_date(f"{field_prefix}date", raw.get("date")),
    )


def parse_affiliation(raw: JsonObject, field_prefix: str = "") -> Affiliation:
    """Parse an affiliation, as `parse_relation` does. Only `party` is required."""
    return Affiliation(
        company=_parse_text(f"{field_prefix}company", raw.get("company")),
        party=_require_text(f"{field_prefix}party", raw.get("party")),
        kind=(_parse_optional_text(f"{field_prefix}kind", raw.get("kind")) or "").lower() or None,
        role=_parse_optional_text(f"{field_prefix}role", raw.get("role")),
        weight=_parse_weight(f"{field_prefix}weight", raw.get("weight")),
        date=_parse_date(f"{field_prefix}date", raw.get("date")),
    )


def _list_links(raw: JsonObject, key: str) -> list[tuple[str, JsonObject]]:
    """Return the field path and the object of each link in `raw[key]`."""
    items = raw.get(key) or []
    if not isinstance(items, list | tuple) or not all(isinstance(item, Mapping) for item in items):
        raise _build_value_error(key, items, "is not a list of objects", "Give each link as an object.")
    return [(f"{key}.{index}", item) for index, item in enumerate(items)]


def _parse_nested_relation(raw: JsonObject, path: str, company_id: str | None) -> Relation:
    """Parse a relation inside a company. The omitted endpoint is `company_id`."""
    relation = parse_relation(raw, f"{path}.")
    _require_text(f"{path}.type", relation["type"])
    relation["source"] = relation["source"] or company_id
    relation["target"] = relation["target"] or company_id
    if (relation["source"] == company_id) == (relation["target"] == company_id):
        remedy = "Give the other company as `source` or as `target`, and omit this one."
        raise InvalidInputError(f"{path} doesn't link this company to another.", remedy=remedy, field=path)
    return relation


def _parse_nested_affiliation(raw: JsonObject, path: str, company_id: str | None) -> Affiliation:
    affiliation = parse_affiliation(raw, f"{path}.")
    if affiliation["company"] not in (None, company_id):
        raise _build_value_error(
            f"{path}.company", affiliation["company"], "is another company", "Omit `company`."
        )
    affiliation["company"] = company_id
    affiliation["kind"] = affiliation["kind"] or DEFAULT_PARTY_KIND
    return affiliation


def _parse_columns(raw: JsonObject) -> dict[str, JsonValue]:
    """Parse the schema's columns, except `id` and `attributes`."""
    values: dict[str, JsonValue] = {"name": _parse_text("name", raw.get("name"))}
    for name in ("description", "website", "sector", "industry", "status", "ownership"):
        values[name] = _parse_optional_text(name, raw.get(name))
    for name in ("as_of", "financials_as_of"):
        values[name] = _parse_date(name, raw.get(name))
    values["keywords"] = _parse_keywords(raw.get("keywords"))
    amount_currencies: dict[str, str] = {}
    for name in ("founded_year", "employees", "revenue_growth", *schema.MONEY_COLUMNS):
        if (amount := _parse_amount(name, raw.get(name), column=name)) is not None:
            values[name] = (
                math.floor(amount.value + 0.5) if schema.COMPANIES[name].is_integer() else amount.value
            )
            if amount.currency:
                amount_currencies[name] = amount.currency
    values["currency"] = _resolve_currency(
        _parse_optional_text("currency", raw.get("currency")), amount_currencies
    )
    values["country"] = _parse_country(raw.get("country"))
    if basis := _parse_optional_text("value_basis", raw.get("value_basis")):
        values["value_basis"] = parse_value_basis(basis)
        if values["value_basis"] is None:
            raise _build_value_error("value_basis", basis, "is not a basis", "Use market, round or deal.")
    return values


def _resolve_currency(currency_text: str | None, amount_currencies: dict[str, str]) -> str | None:
    """Return the one ISO code that fits the `currency` field and the symbols in the amounts."""
    code = None
    if currency_text and not (code := parse_currency(currency_text)):
        problem, remedy = describe_invalid_currency(currency_text)
        raise InvalidInputError(problem, remedy=remedy, field="currency")
    currency_by_field = ({"currency": code} if code else {}) | amount_currencies
    # ISO codes come first, since they determine what a shared symbol denotes.
    for field, currency in sorted(currency_by_field.items(), key=lambda item: item[1] in SHARED_SYMBOLS):
        compatible_codes, default_code = SHARED_SYMBOLS.get(currency, ((currency,), currency))
        if not (code and money.is_currency(code)):
            code = default_code
        if code not in compatible_codes:
            problem = f"is not the company's currency, {code}" if code else "may be one of several currencies"
            remedy = "Give all amounts in one currency, and its ISO code as `currency`."
            raise _build_value_error(field, currency, problem, remedy)
    return code


def _parse_attributes(raw: JsonObject) -> dict[str, JsonValue]:
    """Merge the `attributes` object with the keys that are not columns."""
    nested = raw.get("attributes")
    if nested is not None and not isinstance(nested, Mapping):
        remedy = "Give attributes as keys beside the columns."
        raise _build_value_error("attributes", nested, "is not an object", remedy)
    top_level = {key: value for key, value in raw.items() if key not in RESERVED_NAMES}
    attributes: dict[str, JsonValue] = {}
    for key, raw_value in {**(nested or {}), **top_level}.items():
        if (name := clean_text(key)) and (value := _parse_attribute(name, raw_value)) is not None:
            attributes[get_original_attribute(name) if name in RESERVED_NAMES else name] = value
    return attributes


def _parse_attribute(field: str, value: object, depth: int = 0) -> JsonValue:
    if depth > MAX_ATTRIBUTE_DEPTH:
        problem = f"{field} is nested over {MAX_ATTRIBUTE_DEPTH} levels deep."
        raise InvalidInputError(problem, remedy="Flatten it.", field=field)
    if isinstance(value, Mapping):
        return {
            clean_text(str(key)) or "": _parse_attribute(field, item, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_parse_attribute(field, item, depth + 1) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return clean_text(str(value))


def _build_value_error(field: str, value: object, problem: str, remedy: str) -> InvalidInputError:
    return InvalidInputError(f"{field}: {quote_value(value)} {problem}.", remedy=remedy, field=field)


def _parse_text(field: str, value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise _build_value_error(field, value, "is not text", "Give a string.")
    return clean_text(str(value))


def _parse_optional_text(field: str, value: object) -> str | None:
    """Parse `value` as text, and return None for a missing-value marker such as `n/a`."""
    text = _parse_text(field, value)
    return None if text is None or is_missing_marker(text) else text


def _require_text(field: str, value: object) -> str:
    if (text := _parse_text(field, value)) is None:
        raise InvalidInputError(f"{field} is missing.", remedy="Fill it in.", field=field)
    return text


def _parse_amount(field: str, value: object, column: str) -> numbers.Amount | None:
    """Parse `value` as a number within the valid range of the schema's `column`."""
    if (text := _parse_optional_text(field, value)) is None:
        return None
    amount = numbers.Amount(value) if isinstance(value, float) else numbers.parse_amount(text)
    if column == "founded_year":
        amount = None if (year := dates.parse_year(text)) is None else numbers.Amount(year)
    elif amount is None and column == "employees" and (bounds := numbers.parse_range(text)):
        amount = numbers.Amount(sum(bounds) / 2)
    if amount is None or (amount.percent and column not in ("revenue_growth", "weight")):
        raise _build_value_error(field, value, "is not a number", "Give a number, or omit it.")
    valid_range = get_valid_range(column)
    if not valid_range.low <= amount.value <= valid_range.high:
        raise _build_value_error(
            field, value, f"is {valid_range.describe_violation()}", "Correct it, or omit it."
        )
    return amount


def _parse_weight(field: str, value: object) -> float | None:
    amount = _parse_amount(field, value, column="weight")
    return None if amount is None else amount.value


def _parse_date(field: str, value: object) -> str | None:
    if (text := _parse_optional_text(field, value)) is None:
        return None
    remedy = "Write it like 2011, 2011-06 or 2011-06-30."
    try:
        iso_date = dates.parse_date(text)
    except dates.AmbiguousDateError:
        raise _build_value_error(field, value, "is ambiguous", remedy) from None
    if iso_date is None or not is_valid_date(iso_date):
        raise _build_value_error(field, value, "is not a valid date", remedy)
    return iso_date


def _parse_country(value: object) -> str | None:
    if (text := _parse_text("country", value)) is None:
        return None
    # NA is Namibia, and the country lookup ignores the slash in n/a.
    code = None if text.lower() == "n/a" else countries.find_code(text)
    if code is None and not is_missing_marker(text):
        raise _build_value_error("country", text, "is not a current country", "Use its name or ISO code.")
    return code


def _parse_keywords(value: object) -> list[str] | None:
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(filter(None, (_parse_text("keywords", item) for item in value)))) or None
    if (text := _parse_optional_text("keywords", value)) is None:
        return None
    return split_list(text, detect_list_separators([text])) or None
