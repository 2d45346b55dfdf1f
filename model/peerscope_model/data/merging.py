"""The rules for laying newer fields and links over older ones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from peerscope_model.data import schema
from peerscope_model.data.money import ExchangeRates
from peerscope_model.data.records import CompanyFields, get_number
from peerscope_model.errors import InvalidInputError

# Links with equal keys are told apart by their qualifiers: two rounds by one investor, two roles of a person.
RELATION_KEY = ("source", "target", "type")
AFFILIATION_KEY = ("company", "party")
_QUALIFIER_COLUMNS = ("role", "date")
_VALUE_COLUMNS = frozenset({"equity_value", "enterprise_value"})


def merge_fields(
    old: CompanyFields, new: CompanyFields, default_currency: str, exchange_rates: ExchangeRates
) -> CompanyFields:
    """Return `old` overridden by `new`. Inherited amounts are converted to the currency of new ones."""
    inherited: dict[str, object] = {name: value for name, value in old.items() if name not in new}
    new_amounts = [name for name in schema.MONEY_COLUMNS if get_number(new, name) is not None]
    if not _VALUE_COLUMNS.isdisjoint(new_amounts):  # The other value would contradict the new one.
        inherited = {name: value for name, value in inherited.items() if name not in _VALUE_COLUMNS}
    source, target = old.get("currency") or default_currency, new.get("currency")
    if new_amounts and target and target != source:
        try:
            rate = exchange_rates.convert_amount(1.0, source, target, old.get("as_of"))
        except InvalidInputError:  # Without a rate, the inherited amounts are unknown.
            rate = None
        for name in inherited.keys() & schema.MONEY_COLUMNS:
            del inherited[name]
            if rate and (amount := get_number(old, name)) is not None:
                inherited[name] = amount * rate
    attributes = (old.get("attributes") or {}) | (new.get("attributes") or {})
    merged = {**inherited, **new, "attributes": attributes}
    return cast(CompanyFields, {name: merged[name] for name in schema.COMPANIES if name in merged})


def is_superseded(old: Mapping[str, object], new: Mapping[str, object]) -> bool:
    """Return whether `new` replaces `old`, a link with the same key: it does unless a qualifier differs."""
    return all(old.get(name) in (None, new.get(name)) for name in _QUALIFIER_COLUMNS)


def merge_links[Link: Mapping[str, object]](
    old_links: Iterable[Link], new_links: Sequence[Link], key_columns: Sequence[str]
) -> list[Link]:
    """Return the `old_links` that none of `new_links` supersedes, followed by `new_links`."""
    if not new_links:
        return list(old_links)
    links_by_key = defaultdict(list)
    for link in new_links:
        links_by_key[tuple(map(link.get, key_columns))].append(link)
    kept_links = [
        old
        for old in old_links
        if not any(is_superseded(old, new) for new in links_by_key.get(tuple(map(old.get, key_columns)), ()))
    ]
    return [*kept_links, *new_links]
