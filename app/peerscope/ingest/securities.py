"""Remove the rows of a listing that are not common equity: preferred stock, notes, warrants and funds.

Such a row repeats its issuer's name and industry, and its market cap is not the issuer's value.
"""

import re

import polars as pl

from peerscope.ingest.column_mapping import MappedTable
from peerscope.ingest.report import ParseReport, format_count, format_examples, quote_value
from peerscope_model.data import names

_PREFERRED = r"preferred|preference|pref|pfd|prf"
_DERIVATIVE = r"warrants?|wts?|rights?|rts|units?"
# A coupon, a maturity or a series, which no company's name has.
_SECURITY_NAME = (
    r"(?i)\S (?:\d[\d./ ]*%.*\b(?:notes?|nts|bonds?|debentures?|ser(?:ies)?|senior|sr|units|cum\w*|due)\b"
    rf"|\d[\d./ ]*%(?:$|.*\b(?:{_PREFERRED})\b)|(?:{_PREFERRED})\b.* ser(?:ies)?\.? \w{{1,2}}\b"
    rf"|(?:series \w{{1,2}}|cumulative|perpetual|convertible|redeemable|rate|trust) .*\b(?:{_PREFERRED})\b"
    r"|(?:notes?|nts|bonds?|debentures?|debs),? due\b"
    r"|(?:senior|subordinated|convertible) (?:notes|debentures)\b"
    r"|(?:redeemable|subscription|contingent value) (?:warrants?|rights?)\b|units?,? each consisting"
    r"|(?:warrants?|rights?),? (?:to (?:purchase|receive)|exp(?:iring)?\b|exercisable|each))"
    r"|\b(?:inc|corp|corporation|ltd|limited|plc|n\.?v|s\.?a|ag)\b(?: [IVX]+)?[., (-]+"
    rf"(?:{_DERIVATIVE}|notes|bonds)\)?$"
)
_FUND_NAME = r"\S \(?ET[FN]s?\)?(?: Trust| Shares)?$|\bUCITS\b"
# These words denote another security only if the issuer has a row too: some list only preferred shares.
_SECURITY_SUFFIX = re.compile(
    rf"(?i)(.+?)[ ,(-]+(?:{_PREFERRED}|{_DERIVATIVE}|notes?|bonds?|debentures?|depositary shares|vz)\b.*"
)
# Exchanges append a code to the issuer's ticker: BAC^K, BAC-PK, BAC.PR.K, ACME.WS, and on Nasdaq ACMEW.
_SECURITY_TICKER = (
    r"^(?:([A-Z]{1,5})(?:[$^p][A-Z]?|[-. /](?:PR?[-. ]?[A-Z]?|W[ST]?|RT?|U))|([A-Z]{4})[WRUP])$"
)
_COMMON_TYPE = r"(?i)\b(?:common|ordinary|equity|equities|stock|shares?|cs|adrc?)\b"
_OTHER_TYPE = (
    rf"(?i)\b(?:{_PREFERRED}|warrants?|rights?|notes?|bonds?|debentures?|debt|fixed income|et[fnp]s?"
    r"|(?:mutual)?funds?|cash|money market|futures?|options?|index)\b|^units?$"
)


def _mark_by_type_column(table: MappedTable) -> pl.Series:
    mask = table.build_false_mask()
    if column := table.find_context_column("security_type"):
        other_mask = column.cells.str.contains(_OTHER_TYPE).fill_null(False)
        # A CRM's Type column has none of the common types.
        if (column.cells.str.contains(_COMMON_TYPE) & ~other_mask).any():
            mask = other_mask
    for column in table.find_context_columns("exclusion_flag"):
        mask = mask | column.cells.str.contains("(?i)^(?:y|yes|true|1)$").fill_null(False)
    return mask


def _mark_by_issuer_row(company_names: pl.Series, tickers: pl.Series) -> pl.Series:
    """Mark the rows whose name or ticker is that of another row, plus the suffix of a security type."""
    keys = [names.build_name_key(name or "") for name in company_names]
    matches = [_SECURITY_SUFFIX.fullmatch(name or "") for name in company_names]
    issuer_keys = {key for key, match in zip(keys, matches, strict=True) if match is None}
    key_by_ticker = dict(zip(tickers, keys, strict=True))
    issuer_tickers = tickers.str.extract(_SECURITY_TICKER, 1).fill_null(
        tickers.str.extract(_SECURITY_TICKER, 2)
    )
    flags = []
    for match, key, issuer_ticker in zip(matches, keys, issuer_tickers, strict=True):
        has_issuer_name = match is not None and names.build_name_key(match[1]) in issuer_keys
        issuer_key = key_by_ticker.get(issuer_ticker) if issuer_ticker else None
        flags.append(has_issuer_name or bool(issuer_key and key.startswith(issuer_key)))
    return pl.Series(flags, dtype=pl.Boolean)


def drop_other_securities(table: MappedTable, report: ParseReport) -> None:
    """Remove and report the rows of `table` that are not common equity."""
    column = table.find_column("name")
    if column is None or table.is_canonical:
        return
    mask = _mark_by_type_column(table) | column.cells.str.contains(_SECURITY_NAME).fill_null(False)
    labels = column.cells
    if ticker_column := table.find_column("ticker"):
        mask |= column.cells.str.contains(_FUND_NAME).fill_null(False)
        mask |= _mark_by_issuer_row(column.cells, ticker_column.cells)
        labels = ticker_column.cells.fill_null(labels)
    if mask.any():
        examples = format_examples(map(quote_value, labels.filter(mask)))
        report.notes.append(
            f"{table.raw.file}: left out {format_count(mask.sum(), 'row')} of other security types, which "
            f"are not common stock: {examples}. --map securities=all keeps them."
        )
        table.filter_rows(~mask)
