"""Match column names to target fields, using the synonyms in `vocabulary.toml`.

A target field is a column of the schema, or an intermediate field such as `market_value` or
`investors` from which schema columns and links are derived.
"""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from peerscope.ingest.header_patterns import VOCABULARY, iter_expansions, match_pattern
from peerscope.ingest.units import WORD_PATTERN, extract_unit, normalize_header, parse_unit_word
from peerscope_model.data import names, schema

_TABLE_KINDS = ("companies", "relations", "affiliations", "parties", "history", "exchange_rates")


def _split_synonyms(section: str) -> dict[str, list[str]]:
    return {field: [name.strip() for name in text.split(",")] for field, text in VOCABULARY[section].items()}


# Table kind -> target field -> column names, best first.
SYNONYMS = {table_kind: _split_synonyms(table_kind) for table_kind in _TABLE_KINDS}
SYNONYMS["history"] = {
    field: [*SYNONYMS["companies"].get(field, ()), *SYNONYMS["history"].get(field, ())]
    for field in (*schema.HISTORY, "market_value", "round_value", "deal_value", "reporting_currency")
}

# Fields that list parties, with the party kind and the role of each.
PARTY_FIELDS = {
    "investors": ("investor", None),
    "founders": ("person", "Founder"),
    "ceo": ("person", "CEO"),
    "people": ("person", None),
    "advisers": ("adviser", None),
    "collections": ("collection", None),
}
# Fields whose cells are lists. Several columns can map to each of them.
LIST_FIELDS = ("keywords", "competitors", *PARTY_FIELDS)
# Fields that are stored as `equity_value`, with the `value_basis` of each.
VALUE_BASES = {"market_value": "market", "round_value": "round", "deal_value": "deal"}
AMOUNT_FIELDS = (*schema.MONEY_COLUMNS, *VALUE_BASES)
# Amounts over twelve months, and amounts on one date.
FLOW_FIELDS = ("revenue", "gross_profit", "ebitda", "net_income", "free_cash_flow")
BALANCE_SHEET_FIELDS = ("book_value", "total_assets", "debt", "cash")

_COUNTABLE_FIELDS = ("investors", "founders", "people", "competitors", "advisers", "keywords", "name")
_TEXT_FIELDS = ("name", "ticker", "description", "website", "sector", "industry", "country", "location")
# Fields that match as the last word of a name: "Bloomberg ticker", "Seed investors".
_SUFFIX_FIELDS = ("description", "ticker", "investors", "competitors", "founders")
_NO_YEAR = 9999
_WORD_MATCH_RANK = 9998
_PARTIAL_MATCH_RANK = 9999

_BRACKETED_TEXT = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
# Periods shorter than a year. A flow of such a period is another metric, but a balance at its end is valid.
_SHORT_PERIOD = (
    r"f?q[1-4]?(?:fy)?(?:\d\d){0,2}|[1-4]q(?:fy)?(?:\d\d){0,2}|\d{4}q[1-4]|mrq|lq|qtr|qtrly|quarter|quarterly"
    r"|(?:h[12]|[12]h|hy)(?:\d\d){0,2}|interim|half|semi"
)
_YEAR = re.compile(r"(?i)(?:fy|cy)?((?:19|20)\d\d)a?|(?:fy|cy)(\d\d)a?")
# Groups of words that do not affect the target field. They are removed in order until a name matches.
_STOP_WORD_GROUPS = (
    re.compile(
        "in|ltm|ttm|t12m|fy0?|lfy|cy|yoy|y|latest|last|current|annual|annualized|yearly|year|yr|1|1y|12m?"
        "|months|estimated|est|approx|reported|actual|trailing|intraday|avail|historical|rate|updated|en|"
        + _SHORT_PERIOD
    ),
    re.compile(
        "primary|main|total|hq|headquarters?|iq|the|of|number|no|count|global|worldwide|consolidated|english"
        r"|official|registered|as|at|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
        r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\d{0,2}"
    ),
    re.compile("companys?|organi[sz]ation|org|account|business|startup|firm"),
    re.compile("names?|list"),
)
# Other words allowed in brackets after an amount. "Profit (operating)" is a different metric.
_NEUTRAL_QUALIFIER = re.compile(
    r"\d{1,2}|my|setting|todays?|s|spot|converted|if|known|available|optional|loss|losses|fiscal|financial"
    r"|most|recent|adj|adjusted|audited|unaudited|gaap|ifrs|us|de|post|money|local"
)
# Words that denote a different metric, such as quarterly instead of annual revenue.
_OTHER_METRIC = re.compile(
    rf"(?i)\b(?:{_SHORT_PERIOD}|(?:[1-9]|1[01]|three|six|nine)[ -]?(?:months|mos?)|[369]m|weekly|daily"
    r"|qtd|mtd|qoq|(?<!12 )(?<!12-)(?<!twelve )month|monthly|ytd|ntm|fwd|forward"
    r"|forecast|next|projected|budget|prior|previous|prev|per|share|margin|multiple|ratio|x|rank|cagr|range"
    r"|date|min|max|low|high|pre|fy[1-9]|[2-9] ?y(?:rs?|ears?)?|(?:fy|cy)? ?\d+ ?[ef])\b"
    r"|\b(?:fy|ltm|cy|year|[nty]) ?[-+] ?\d\b"
)
_RATE_OF_CHANGE = re.compile(r"(?i)%|\b(?:growth|change|yoy|percent|pct)\b")


@dataclass(frozen=True)
class HeaderMatch:
    target_field: str
    # Orders the columns that match one field. Lower is better.
    rank: tuple[int, ...]
    year: int | None = None

    @property
    def is_partial(self) -> bool:
        """Whether only a part of the column name matched."""
        return self.rank[0] == _PARTIAL_MATCH_RANK


def _build_lookup_key(text: str) -> str:
    return names.compact_text(text).replace("isation", "ization")


# Table kind -> lookup key -> the target field and the synonym's rank within it.
_SYNONYM_INDEX = {
    table_kind: {
        _build_lookup_key(synonym): (field, rank)
        for field, synonyms in fields.items()
        for rank, synonym in enumerate(synonyms)
    }
    for table_kind, fields in SYNONYMS.items()
}
# Context field -> lookup key -> rank. One name may belong to several context fields.
_CONTEXT_INDEX = {
    field: {_build_lookup_key(synonym): rank for rank, synonym in enumerate(synonyms)}
    for field, synonyms in _split_synonyms("context").items()
}


def _find_synonym(words: list[str], table_kind: str) -> tuple[str, int] | None:
    return _SYNONYM_INDEX[table_kind].get(_build_lookup_key(" ".join(words)))


def _build_word_variants(text: str) -> list[list[str]]:
    """Return the words of `text`, then variants with progressively more words removed.

    Variant 1 lacks units and years, and each later one lacks another group of stop words.
    The sequence then repeats without the bracketed text.
    """
    variants = [WORD_PATTERN.findall(text)]
    for form in (text, _BRACKETED_TEXT.sub(" ", text)):
        words = [
            word.lower()
            for word in WORD_PATTERN.findall(form.replace("US$", "$").replace("US $", "$"))
            if not (parse_unit_word(word, in_header=True) or _YEAR.fullmatch(word))
        ]
        variants.append(words)
        for stop_words in _STOP_WORD_GROUPS:
            words = [word for word in words if not stop_words.fullmatch(word)]
            variants.append(words)
    return variants


def _has_neutral_qualifiers(text: str, target_field: str) -> bool:
    """Return whether all bracketed text is a unit, a neutral qualifier or a synonym of `target_field`."""
    for qualifier in _BRACKETED_TEXT.findall(text):
        # Variant 4 lacks the first three groups of stop words.
        words = _build_word_variants(qualifier.replace("=", ""))[4]
        if words := [word for word in words if not _NEUTRAL_QUALIFIER.fullmatch(word)]:
            synonym = _find_synonym(words, "companies")
            if synonym is None or synonym[0] != target_field:
                return False
    return True


def _contradicts_field(text: str, target_field: str) -> bool:
    """Return whether the column name `text` has words that rule out `target_field`."""
    if target_field in (*BALANCE_SHEET_FIELDS, "market_value", "enterprise_value"):
        text = re.sub(rf"(?i)\b(?:{_SHORT_PERIOD})\b", "", text)
    if target_field == "funding_total":
        text = re.sub(r"(?i)\bto date\b", "", text)

    def has_match(pattern: str | re.Pattern[str]) -> bool:
        return re.search(pattern, text) is not None

    if target_field == "revenue_growth":
        return has_match(_OTHER_METRIC)
    if target_field in ("funding_total", "name") and has_match(r"(?i)\b(?:last|latest|recent|round|first)\b"):
        return True
    if target_field in (*AMOUNT_FIELDS, "employees") and re.fullmatch(r"(?i)\w+ year", text):
        return True
    if target_field in ("total_assets", "debt") and has_match(r"(?i)\bcurrent\b"):
        return True
    if target_field in ("description", "status") and has_match(r"(?i)\b(?:last|latest)\b|account status"):
        return True
    if target_field in AMOUNT_FIELDS:
        is_other_metric = names_other_metric(text) or has_match(r"(?i)#|\b(?:number|count)\b")
        return is_other_metric or not _has_neutral_qualifiers(text, target_field)
    if target_field == "employees":
        return has_match(_RATE_OF_CHANGE)
    if target_field not in ("as_of", "financials_as_of", "location") and has_match(
        rf"(?i)\b(?:{_SHORT_PERIOD})\b"
    ):
        return True
    # "# of Investors" holds a count, not a list.
    return target_field in _COUNTABLE_FIELDS and has_match(r"(?i)#|%|\b(?:number|no|count|total)\b")


def get_currency_field(amount_field: str) -> str:
    """Return the target field of a column that holds the currency of `amount_field`."""
    return f"currency of {amount_field}"


def get_schema_column(target_field: str) -> str:
    """Return the name under which `target_field` is stored and reported."""
    return "equity_value" if target_field in VALUE_BASES else target_field


@lru_cache(maxsize=4096)
def match_header(column_name: str, table_kind: str = "companies") -> HeaderMatch | None:
    """Return the target field that `column_name` suggests, or None."""
    if column_name in SYNONYMS[table_kind]:
        return HeaderMatch(column_name, (-1,))
    text, is_company_table = normalize_header(column_name), table_kind == "companies"
    has_figures = is_company_table or table_kind == "history"
    if has_figures and (parts := re.fullmatch(r"(?i)(.+) (?:currency|ccy)\b(.*)", text)):
        # Crunchbase exports an amount, "... Currency", and the converted amount as "... Currency (in USD)".
        amount_match = match_header(parts[1] + parts[2])
        if amount_match and amount_match.target_field in AMOUNT_FIELDS:
            if extract_unit(parts[2]).currency:
                return amount_match
            return HeaderMatch(get_currency_field(amount_match.target_field), amount_match.rank)
    for variant_index, words in enumerate(_build_word_variants(text)):
        if synonym := _find_synonym(words, table_kind):
            target_field, synonym_rank = synonym
            if has_figures and _contradicts_field(text, target_field):
                return None
            year = _find_latest_year(text)
            if target_field in AMOUNT_FIELDS and date.today().year < year < _NO_YEAR:
                return None  # A forecast.
            lacks_currency = not extract_unit(column_name).currency
            rank = (synonym_rank, -year, lacks_currency, variant_index)
            return HeaderMatch(target_field, rank, None if year == _NO_YEAR else year)
    if has_figures and (match := _match_header_words(text, table_kind)):
        return match
    return _match_partial_header(column_name, text) if is_company_table else None


def _match_header_words(text: str, table_kind: str) -> HeaderMatch | None:
    """Match `text` with its abbreviations expanded, as a synonym or by a pattern of words."""
    year = _find_latest_year(text)
    # "Debt/Equity" is a ratio, and a year to come is a forecast.
    if "/" in text or date.today().year < year < _NO_YEAR:
        return None
    suffix = "".join(symbol for symbol in "%#" if symbol in text)
    for expansion in iter_expansions(WORD_PATTERN.findall(text)):
        for words in _build_word_variants(expansion)[1:5]:
            synonym = _find_synonym(words, table_kind)
            target_field = synonym[0] if synonym else match_pattern(words)
            if target_field in SYNONYMS[table_kind] and not _contradicts_field(
                f"{expansion} {suffix}", target_field
            ):
                # The name's bytes break ties, since two columns of equal rank are an error.
                rank = (_WORD_MATCH_RANK, -year, not extract_unit(text).currency, *text.lower().encode())
                return HeaderMatch(target_field, rank, None if year == _NO_YEAR else year)
    return None


@lru_cache(maxsize=16_384)
def match_context(column_name: str, context_field: str) -> HeaderMatch | None:
    """Match `column_name` to the synonyms of one field of the vocabulary's `context` section."""
    text = normalize_header(column_name)
    # "Price %" is a change, not a price.
    for expansion in () if "%" in text else (text, *iter_expansions(WORD_PATTERN.findall(text))):
        for variant_index, words in enumerate(_build_word_variants(expansion)[:4]):
            if (rank := _CONTEXT_INDEX[context_field].get(_build_lookup_key(" ".join(words)))) is not None:
                return HeaderMatch(context_field, (rank, variant_index))
    return None


def names_other_metric(text: str) -> bool:
    """Return whether `text` has a word that changes an amount into another metric, such as Quarterly."""
    return bool(
        _OTHER_METRIC.search(text) or _RATE_OF_CHANGE.search(text) or re.search(r"(?i)\bmargins\b", text)
    )


def _find_latest_year(text: str) -> int:
    matches = (_YEAR.fullmatch(word) for word in WORD_PATTERN.findall(text))
    return max((int(match[1] or f"20{match[2]}") for match in matches if match), default=_NO_YEAR)


def _match_partial_header(column_name: str, text: str) -> HeaderMatch | None:
    # "Company/Brand" gives two names for a text field, whereas "Debt/Equity" is a ratio.
    prefix_match = match_header(column_name.partition("/")[0].strip()) if "/" in column_name else None
    if prefix_match and prefix_match.target_field in (*_TEXT_FIELDS, *LIST_FIELDS):
        return HeaderMatch(prefix_match.target_field, (_PARTIAL_MATCH_RANK, *prefix_match.rank))
    last_word = "".join(_build_word_variants(text)[1][-1:])
    if last_word in _SUFFIX_FIELDS and not _contradicts_field(text, last_word):
        return HeaderMatch(last_word, (_PARTIAL_MATCH_RANK, _PARTIAL_MATCH_RANK, *text.lower().encode()))
    return None


def matches_field(column_name: str, target_field: str, table_kind: str = "companies") -> bool:
    match = match_header(column_name, table_kind)
    return match is not None and match.target_field == target_field


def is_known_header(column_name: str) -> bool:
    """Return whether all of `column_name` matches a field of any table kind."""
    return any((match := match_header(column_name, kind)) and not match.is_partial for kind in SYNONYMS)


def is_identifier_header(column_name: str) -> bool:
    """Return whether `column_name` matches a field that identifies a company."""
    return any(matches_field(column_name, field) for field in ("name", "id", "ticker", "website"))
