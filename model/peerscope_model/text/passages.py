"""Splits a company's text into passages for the text model.

The settings import this module, so it must import no third-party package.
"""

import re
import textwrap
from collections.abc import Iterable, Mapping

from peerscope_model.text.normalization import UNSPACED_SCRIPTS, is_word_character, normalize_text

AUTO_TEXT_MODEL = "auto"  # selects one of the next two, by the languages of the descriptions
ENGLISH_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_TEXT_MODEL = AUTO_TEXT_MODEL
TEXT_COLUMNS = ("name", "description", "keywords", "sector", "industry")
# About 120 tokens of English. Sentence models are trained on that length, and lose accuracy beyond it. The
# encoder bisects a passage that exceeds its model's token limit.
PASSAGE_CHARS = 540
MAX_PASSAGES = 6
MAX_SENTENCE_CHARS = 300
KEYWORD_CHARS = 160
MIN_TAIL_CHARS = 80  # a shorter last passage is joined to the previous one

_SENTENCE_END = re.compile(rf"(?<=[.!?;])\s+|(?<=[。।؟])|(?<=[{UNSPACED_SCRIPTS}][.!?;])")
# A short closing clause on a company's founding or address. The multilingual model would match on it.
_HISTORY_CLAUSE = re.compile(
    r"(?<=\.) [^.,]{0,55}\b(?:gegründet|Sitz|fundada|sede|fondée|siège|fondata)\b[^.,]{0,45}\."
    r"|(?: und hat seinen Sitz| mit Sitz| y tiene su sede| con sede) [^.,]{0,25}(?=\.)"
    r"|(?<=[。、,])[^。、,]{0,8}(?:設立|本社|成立于|总部)[^。、,]{0,10}[。、,]"
)
# Where to bisect a passage, in order of preference.
_BOUNDARIES = (_SENTENCE_END, re.compile(r"(?<=[,、،])"), re.compile(r"\s"))


def replace_company_name(description: str, name: str, replacement: str) -> str:
    """Replace whole-word occurrences of `name`, because similar names don't imply similar businesses."""
    if len(name) < 3:
        return description
    first, *rest = description.split(name)
    pieces = [first]
    for following_text in rest:
        is_inside_word = is_word_character(pieces[-1][-1:]) or is_word_character(following_text[:1])
        pieces += [name if is_inside_word else replacement, following_text]
    return "".join(pieces)


def split_passages(fields: Mapping[str, object]) -> list[str]:
    """Return a company's keywords and then its description, in at most `MAX_PASSAGES` passages.

    Without a description, the one passage holds the keywords, industry and sector, or else the name.
    """
    name, description, industry, sector = (
        normalize_text(str(fields.get(column) or ""))
        for column in ("name", "description", "industry", "sector")
    )
    keyword_list = fields.get("keywords")
    keywords = ", ".join(keyword_list) if isinstance(keyword_list, Iterable) else ""
    keywords = normalize_text(keywords).replace("-", " ")[:KEYWORD_CHARS]
    description = description[: PASSAGE_CHARS * MAX_PASSAGES]
    description = replace_company_name(description, name, "the company")
    description = _HISTORY_CLAUSE.sub("", description).strip()
    if not description:
        # The name is the last resort: text models score names as similar when only their spelling is.
        fallback_name = "" if keywords or industry else name
        return [". ".join(filter(None, [keywords, industry, sector, fallback_name]))]
    passages = [f"{keywords}." if keywords else ""]
    for sentence in _SENTENCE_END.split(description):
        is_short = len(sentence) <= MAX_SENTENCE_CHARS
        for piece in [sentence] if is_short else textwrap.wrap(sentence, MAX_SENTENCE_CHARS):
            if len(passages[-1]) + len(piece) > PASSAGE_CHARS:
                passages.append("")
            passages[-1] = f"{passages[-1]} {piece}".strip()
    if len(passages) > 1 and len(passages[-1]) < MIN_TAIL_CHARS:
        passages[-2:] = [" ".join(passages[-2:])]
    return passages[:MAX_PASSAGES]


def bisect_passage(passage: str) -> tuple[str, str]:
    """Split `passage` in its middle half: at a sentence end if there is one, else a comma or a space."""
    middle = len(passage) // 2
    for pattern in _BOUNDARIES:
        offsets = (match.end() for match in pattern.finditer(passage))
        offset = min(offsets, key=lambda offset: abs(offset - middle), default=0)
        if abs(offset - middle) < middle / 2:
            return passage[:offset], passage[offset:]
    return passage[:middle], passage[middle:]
