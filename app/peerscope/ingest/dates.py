"""Parse dates in common formats into ISO 8601 text of the same precision: year, month or day."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Literal

from peerscope.ingest.text import strip_annotations

type DateOrder = Literal["dmy", "mdy"]

FORECAST_YEAR = r"(?i)^(?:[fc]y ?)?(?:\d\d){1,2} ?[efp]$"

_MONTH_NAMES = (
    "january januar jan jän janv enero ene",
    "february februar feb févr febrero",
    "march märz mar mär mrz mars marzo",
    "april apr avr avril abril abr",
    "may mai mayo",
    "june juni jun juin junio",
    "july juli jul juil juillet julio",
    "august aug août agosto ago",
    "september sept sep septembre",
    "october oktober oct okt octobre",
    "november nov novembre",
    "december dezember dec dez déc décembre dic",
)
_MONTH_BY_NAME = {word: month for month, words in enumerate(_MONTH_NAMES, 1) for word in words.split()}
_TIME_SUFFIX = re.compile(
    r"(?:t|,? (?:at )?)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:[a-z]{1,4})?(?:[-+][\d:]+)?$"
)
_WEEKDAY_PREFIX = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})(?:\.0|年|[-/.年] ?(\d{1,2})(?:月|[-/.月] ?(\d{1,2})[日.]?)?)?")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)?(?:\.0)?")
_MONTH_YEAR = re.compile(r"(\d{1,2})[-/.](\d{4})")
_SPREADSHEET_SERIAL = re.compile(r"([1-6]\d{4})(?:\.\d+)?")
_QUARTER = re.compile(r"(?:q([1-4])|([1-4])q)[-/ ]?(\d{4})|(\d{4})[-/ ]?q([1-4])")
_FISCAL_YEAR = re.compile(r"[fc]y ?'?(\d\d)a?|(?:[fc]y ?)?(\d{4})(?: ?a|年度)")
_YEAR_SPAN = re.compile(r"(?<!\d)((?:19|20)\d\d) ?[-/–] ?((?:19|20)?\d\d)(?![-/.]?\d)")
_PERIOD_PREFIX = re.compile(r"^(?:fy|cy|ttm|ltm) ?(?=\S)")
# In seconds, or in milliseconds as pandas writes them to JSON.
_UNIX_TIMESTAMP = re.compile(r"(\d{9,10})|(-?\d{8,10})000")
_YEAR_QUALIFIER = re.compile(r"(?i)^(?:c|ca|circa|est|estd|since)\.? ?(?=\d)|; \d+ years? ago$")
_MAX_LENGTH = 60
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_UNIX_EPOCH = date(1970, 1, 1)
_SERIAL_OF_1960 = 21_916


class AmbiguousDateError(ValueError):
    """Either of two numbers in `text` could be the month."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text


def replace_year_spans(text: str) -> str:
    """Replace a fiscal year such as 2023/24 with the year in which it ends. 2011-12 is a month."""

    def replace_span(match: re.Match[str]) -> str:
        end_year = str(int(match[1]) + 1)
        return end_year if end_year.endswith(match[2]) and int(match[2]) > 12 else match[0]

    return _YEAR_SPAN.sub(replace_span, text)


def _normalize_date(text: str) -> str:
    """Lowercase `text` and remove its time, weekday, period prefix and annotations."""
    text = unicodedata.normalize("NFKC", text[: _MAX_LENGTH + 1]).lower().replace("–", "-")
    text = replace_year_spans(text.removesuffix("期"))
    return _PERIOD_PREFIX.sub("", _WEEKDAY_PREFIX.sub("", _TIME_SUFFIX.sub("", strip_annotations(text))))


def _expand_year(digits: str) -> int:
    """Add the century to a two-digit year, so that it is no later than next year."""
    if len(digits) > 2:
        return int(digits)
    return int(digits) + (2000 if 2000 + int(digits) <= date.today().year + 1 else 1900)


def _format_iso_date(*parts: int | str | None) -> str:
    year, *month_and_day = (int(part) for part in parts if part is not None)
    return "-".join([f"{year:04}", *(f"{part:02}" for part in month_and_day)])


def _parse_with_month_name(text: str) -> str | None:
    words = re.findall(r"[^\W\d]+|\d+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b| (?:of|de)\b", "", text))
    months = [_MONTH_BY_NAME.get(word) for word in words if not word.isdigit()]
    numbers = [word for word in words if word.isdigit()]
    if len(months) != 1 or months[0] is None or any(len(number) not in (1, 2, 4) for number in numbers):
        return None
    # Spreadsheets display June 2011 as Jun-11, but Dec-31 is the last day of a fiscal year.
    has_short_year = re.search(r"[-'’/]\d\d$", text) and not "28" <= text[-2:] <= "31"
    if len(numbers) == 1 and (len(numbers[0]) == 4 or has_short_year):
        return _format_iso_date(_expand_year(numbers[0]), months[0])
    if len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return _format_iso_date(_expand_year(year), months[0], day)
    return None


def parse_date(text: str, order: DateOrder | None = None) -> str | None:
    """Return ISO text, or None if `text` is in no known format. `is_calendar_date` checks the result.

    Raise `AmbiguousDateError` if the result depends on `order` and `order` is None.
    """
    normalized = _normalize_date(text)
    if len(normalized) > _MAX_LENGTH:
        return None
    if match := _FISCAL_YEAR.fullmatch(text.lower()):
        return _format_iso_date(_expand_year(match[1] or match[2]))
    if match := _YEAR_FIRST.fullmatch(normalized) or _COMPACT.fullmatch(normalized):
        return _format_iso_date(*match.groups())
    if match := _YEAR_LAST.fullmatch(normalized):
        first, second = int(match[1]), int(match[3])
        order = detect_date_order([normalized]) or order
        if order is None and (first == second or match[2] == "."):
            order = "dmy"
        if order is None and max(first, second) <= 12:
            raise AmbiguousDateError(text)
        month, day = (second, first) if order == "dmy" else (first, second)
        return _format_iso_date(_expand_year(match[4]), month, day)
    if match := _MONTH_YEAR.fullmatch(normalized):
        return _format_iso_date(match[2], match[1])
    if match := _SPREADSHEET_SERIAL.fullmatch(normalized):
        return (_SPREADSHEET_EPOCH + timedelta(days=int(match[1]))).isoformat()
    if match := _QUARTER.fullmatch(normalized):
        return _format_iso_date(match[3] or match[4], 3 * int(match[1] or match[2] or match[5]))
    if match := _UNIX_TIMESTAMP.fullmatch(normalized):
        return (_UNIX_EPOCH + timedelta(seconds=int(match[1] or match[2]))).isoformat()
    return _parse_with_month_name(normalized)


def parse_year(text: str) -> int | None:
    """Return the year of a date. Any other integer is returned unchanged, for the range check to report."""
    text = _YEAR_QUALIFIER.sub("", text)
    if iso_date := parse_date(text, "dmy"):
        # Five digits are a spreadsheet serial date only from 1960 on: 20111 is a typo.
        is_typo = text.isdecimal() and len(text) == 5 and int(text) < _SERIAL_OF_1960
        return int(text) if is_typo else int(iso_date[:4])
    match = re.fullmatch(r"(-?\d{1,9}|[12][,. ]\d{3})(?:[.,]0+)?", text)
    return int(re.sub("[,. ]", "", match[1])) if match else None


def detect_date_order(texts: Iterable[str]) -> DateOrder | None:
    """Infer the order from dates with a day over 12. Return None if there are none or they conflict."""
    orders: set[DateOrder] = set()
    for text in texts:
        match = _YEAR_LAST.fullmatch(_normalize_date(text))
        if match and (int(match[1]) > 12) != (int(match[3]) > 12):
            orders.add("dmy" if int(match[1]) > 12 else "mdy")
    return orders.pop() if len(orders) == 1 else None


def is_calendar_date(iso_date: str) -> bool:
    """Return whether the year, month or day `iso_date` exists."""
    try:
        date.fromisoformat((iso_date + "-01-01")[:10])
    except ValueError:
        return False
    return True
