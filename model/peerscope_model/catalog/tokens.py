"""Tokenization for exact word and phrase search. Unlike TF-IDF's, it keeps every word in its own form."""

import re
import unicodedata

from peerscope_model.data import names
from peerscope_model.data.records import CompanyFields
from peerscope_model.text.normalization import IGNORED_CHARACTERS, UNSPACED_SCRIPTS

# The token for punctuation that ends a clause. A phrase spans it only if the phrase has it too.
CLAUSE_BREAK = ","
# The token after a name, description or keyword. No phrase spans it.
FIELD_BREAK = "|"

_INDIC = "\u0900-\u0963\u0966-\u0dff"  # Their vowel signs are parts of words, though not letters.
# A period after one or two letters marks an abbreviation, as in "U.S." and "St. Louis".
_CLAUSE_PUNCTUATION = r"[;:!?|()•。、،।]|,(?!\d{3})|(?<=\w{3})\.(?=\s)"
_LANGUAGE_SUFFIX = r"(?:(?<=\b[A-Za-z])(?:\+\+|#))?"  # C++ and C# are not C.
# The group is empty for clause punctuation. In a script without spaces each character is a token, so a word
# is matched as a phrase.
TOKEN_PATTERN = re.compile(
    rf"([{UNSPACED_SCRIPTS}&]|(?:[^\W_{UNSPACED_SCRIPTS}]|[{_INDIC}])+{_LANGUAGE_SUFFIX})"
    rf"|{_CLAUSE_PUNCTUATION}"
)
_ASCII_TOKEN_PATTERN = re.compile(rf"([a-z\d]+{_LANGUAGE_SUFFIX}|&)|{_CLAUSE_PUNCTUATION}", re.ASCII)
# Optional Hebrew and Arabic vowel marks, and invisible characters.
_IGNORED_MARKS = re.compile(f"[\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670]|{IGNORED_CHARACTERS}")


def split_tokens(text: str) -> list[str]:
    """Return the words and clause breaks of `text`, without case or accents. "&" becomes "and"."""
    text = names.fold_text(text if text.isascii() else _IGNORED_MARKS.sub("", text)).replace("&", " and ")
    if text.isascii():
        tokens = _ASCII_TOKEN_PATTERN.findall(text)
    else:
        tokens = TOKEN_PATTERN.findall(unicodedata.normalize("NFC", text))
    return [token or CLAUSE_BREAK for token in tokens]


def list_searched_texts(fields: CompanyFields) -> list[tuple[str, str]]:
    """Return the column and text of the name, the description and each keyword."""
    texts = [("name", fields.get("name")), ("description", fields.get("description"))]
    texts += [("keywords", keyword) for keyword in fields.get("keywords") or ()]
    return [(column, text) for column, text in texts if text]


def tokenize_company(fields: CompanyFields) -> list[str]:
    tokens: list[str] = []
    for _, text in list_searched_texts(fields):
        tokens += split_tokens(text)
        tokens.append(FIELD_BREAK)
    return tokens
