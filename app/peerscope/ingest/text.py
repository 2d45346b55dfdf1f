"""Clean text cells, recognize missing-value markers, and split cells that hold lists."""

import re
import unicodedata
from collections.abc import Sequence

import msgspec
import polars as pl

from peerscope.ingest.json_decoding import decode_json

# ANSI color codes, control characters (Postgres rejects NUL), zero-width spaces and byte-order marks.
_CONTROL_CHARACTERS = "\x1b\\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\ufeff]"
_UNICODE_SPACE = "[\u00a0\u2007\u2009\u202f]"
_CARRIAGE_RETURN = "\r\n?"
_MISSING_MARKER = re.compile(
    r"(?i)^(?:[-–—−―－ー?.*]+|n\.?/?[amd]\.?|n\.s\.|k\. ?a\.|nan|null|none|\\N|<na>|\[\]|\(?blank\)?|no data"
    r"|not (?:available|disclosed|applic(?:able)?|meaningful|reported|specified|known)|tb[ad]"
    r"|(?:[$€£] ?)?(?:[-–—]+|undisclosed|unknown)|unknown / non-applicable|[-–—] ?[$€£]"
    r"|#n/a.*|#[a-z/0]+[!?]|#{3,})$"
)
_TRAILING_ANNOTATIONS = re.compile(
    r"(?i)(?<=\S)(?: ?\[\w{1,3}\]|[*†‡]"
    r"| \((?:(?:as of |fy ?)?(?:1[89]|20)\d\d|est\.?|estimated?|approx\.?)\))+$"
)
_STRING_LITERAL = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
# A comma before one of these suffixes is part of a name: "Acme, Inc.", "John Doe, Jr.".
_NAME_SUFFIX = re.compile(
    r"(?i)(?:inc|llc|llp|ltd|lp|l\.p|l\.l\.c|plc|corp|s\.a|n\.v|jr|sr|ii|iii|phd|ph\.d|m\.d)\.?(?: \(.*)?"
)
_LEADING_CONJUNCTION = re.compile(r"^ (?:and|&) ")


def clean_text(text: str) -> str | None:
    """Remove control characters and normalize whitespace and Unicode. Return None if nothing remains."""
    if text.isascii() and text.isprintable():
        return text.strip() or None
    text = re.sub(_CONTROL_CHARACTERS, "", text)
    text = re.sub(_CARRIAGE_RETURN, "\n", re.sub(_UNICODE_SPACE, " ", text))
    # A Python string may hold a lone surrogate, which cannot be stored as UTF-8.
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip() or None


def clean_column(cells: pl.Series) -> pl.Series:
    """Apply `clean_text` to every cell, vectorized."""
    dirty_indexes = cells.str.contains(r"[^ -~]|^ | $|^$").arg_true()
    if dirty_indexes.is_empty():
        return cells
    cleaned = (
        pl.first()
        .str.replace_all(_CONTROL_CHARACTERS, "")
        .str.replace_all(_UNICODE_SPACE, " ")
        .str.replace_all(_CARRIAGE_RETURN, "\n")
        .str.normalize("NFC")
        .str.strip_chars()
        .replace("", None)
    )
    return cells.clone().scatter(dirty_indexes, cells[dirty_indexes].to_frame().select(cleaned).to_series())


def unescape_column(cells: pl.Series) -> pl.Series:
    """Remove the escapes that stop a spreadsheet from evaluating a CSV cell: `="007"` and `'=A`."""
    if not (cells.str.starts_with("=") | cells.str.starts_with("'")).any():
        return cells
    return cells.str.replace(r'^="([^"]*)"$', "$1").str.replace(r"^'('*[-=+@])", "$1")


def is_missing_marker(text: str) -> bool:
    """Return whether `text` stands for a missing value, as `n/a` and `#REF!` do."""
    return _MISSING_MARKER.match(text) is not None


def nullify_missing(cells: pl.Series) -> pl.Series:
    """Replace missing-value markers with null."""
    return cells.set(cells.str.contains(_MISSING_MARKER.pattern).fill_null(False), None)


def nullify_missing_tickers(cells: pl.Series) -> pl.Series:
    """Replace missing-value markers with null, except uppercase words: NA and NAN are real tickers."""
    return cells.zip_with(cells.str.contains("^[A-Z]+$").fill_null(False), nullify_missing(cells))


def strip_annotations(text: str) -> str:
    """Remove trailing footnote marks and reference years: `180[12]`, `950 (2023)`."""
    return _TRAILING_ANNOTATIONS.sub("", text)


def to_snake_case(column_name: str) -> str:
    """Normalize the case and punctuation of `column_name`."""
    text = unicodedata.normalize("NFKC", column_name).lower().replace("%", " pct ").replace("#", " number ")
    return re.sub(r"[\W_]+", "_", text).strip("_") or column_name


def detect_list_separators(cells: Sequence[str]) -> str:
    """Return the characters that separate list items. The comma is one unless another is more common."""
    pipe_count = sum("|" in cell for cell in cells)
    if pipe_count and 10 * pipe_count >= sum("," in cell or ";" in cell for cell in cells if "|" not in cell):
        return "|"
    semicolon_count = sum(";" in cell or "\n" in cell for cell in cells)
    comma_count = sum("," in cell and ";" not in cell and "\n" not in cell for cell in cells)
    return ";\n" if semicolon_count and 2 * semicolon_count >= comma_count else ";\n,"


def _parse_list_literal(text: str) -> list[str] | None:
    """Parse a list in JSON or Python syntax. Return None if `text` is not one."""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    try:
        items = decode_json(text)
    except msgspec.DecodeError:
        items = None
    if not isinstance(items, list):
        return [single or double for single, double in _STRING_LITERAL.findall(text)] or None
    return [
        str(item.get("name", item) if isinstance(item, dict) else item) for item in items if item is not None
    ]


def _split_on_separators(text: str, separators: str) -> list[str]:
    """Split `text`, except inside parentheses and before a name suffix."""
    if separators == "|":
        return text.split("|")
    items: list[list[str]] = []
    depth = 0
    is_balanced = text.count("(") == text.count(")")
    tokens = re.split(f"([{separators}])", text)
    for separator, token in zip(["", *tokens[1::2]], tokens[::2], strict=True):
        if depth > 0 or (separator == "," and _NAME_SUFFIX.fullmatch(token.strip())):
            items[-1].append(separator + token)
        else:
            items.append([token])
        if is_balanced:
            depth += token.count("(") - token.count(")")
    return [_LEADING_CONJUNCTION.sub("", "".join(item)) for item in items]


def split_list(text: str, separators: str) -> list[str]:
    """Split `text` into its distinct items, without missing-value markers."""
    if (literal_items := _parse_list_literal(text)) is not None:
        items = [clean_text(item) for item in literal_items]
    else:
        items = [item.strip().removesuffix("*") for item in _split_on_separators(text, separators)]
    # A two-letter item such as NA may be a code.
    return list(
        dict.fromkeys(item for item in items if item and (len(item) == 2 or not is_missing_marker(item)))
    )


def split_list_column(cells: pl.Series, *, split_on_commas: bool = True) -> pl.Series:
    """Split every cell on the separators detected for the column. An empty list becomes null."""
    separators = detect_list_separators(cells.drop_nulls().to_list())
    separators = separators if split_on_commas else separators.removesuffix(",")
    lists = [split_list(text, separators) or None if text else None for text in cells]
    return pl.Series(lists, dtype=pl.List(pl.String))
