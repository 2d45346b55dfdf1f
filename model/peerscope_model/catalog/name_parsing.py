"""Parses a company name as any vendor spells it: its identifying words, legal forms and other names."""

import re
import unicodedata

import msgspec

from peerscope_model.data import names
from peerscope_model.text.normalization import UNSPACED_SCRIPTS

MAX_NAME_LENGTH = 300
MAX_NAME_WORDS = 24
MAX_FORMER_NAMES = 10
MAX_SUBJECT_LENGTH = 80  # A longer start of a sentence is unlikely to be only the company's name.


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These describe a company's structure or reach. Vendors add and omit them freely.
STRUCTURAL_WORDS = _split_words(
    """holding holdings hldg hldgs hldngs hld group grp groupe grupo gruppe gruppo international intl
    worldwide global companies co cos com net org io hq
    集团 集團 控股 ホールディングス グループ 홀딩스 그룹"""
)
# Any other first word identifies the company, as in "International Paper".
_LEADING_STRUCTURAL_WORDS = _split_words("groupe grupo gruppo")
IGNORED_WORDS = _split_words("and of the und et")
_LEGAL_FORM_SYNONYMS = frozendict(
    incorporated="inc", corporation="corp", company="co", limited="ltd", aktiengesellschaft="ag", berhad="bhd"
)
US_LEGAL_FORMS = _split_words("inc corp co llc lp llp pbc")
CIVIL_LAW_FORMS = _split_words(
    "gmbh mbh ag kg kgaa ug se sa sas sarl srl spa sl sab nv bv ab publ as asa aps oy oyj pjsc jsc ooo ltda"
)
_LEGAL_FORMS = US_LEGAL_FORMS | CIVIL_LAW_FORMS | _split_words("ltd plc kk pte pty pvt bhd sdn tbk")
_LEADING_FORMS = _split_words("pt ooo oao pao zao pjsc jsc ооо оао пао зао ао")
_UNSPACED_FORMS = re.compile(r"(?:股份)?(?:有限)?(?:[责責]任)?公司|(?:株式|有限|合同)会社|주식회사")
_UNSPACED_WORDS = re.compile(
    "|".join([*(word for word in sorted(STRUCTURAL_WORDS) if not word.isascii()), f"[{UNSPACED_SCRIPTS}]"])
)
# The description of a security, or a note, that follows the name in exchange listings.
_SECURITY_SUFFIX = re.compile(
    r" (?:(?:new )?(?:common|capital|ordinary|registered|preferred|preference|voting|subordinate voting"
    r"|(?:american |global )?deposit[ao]ry|(?:ny|new york) registry) (?:stock|shares?|shs|units?|receipts?)"
    r"|(?:class|cl|series|ser) [a-k]|shares of beneficial|(?:un)?sponsored ad[rs]|common new"
    r"|limited partner(?:ship)?|national association|public limited company|real estate investment trust$"
    r"|[a-c] (?:shares?|shs)|(?:adr|gdr|ord|shs|pref|vz|reit)$)\b.*"
)
# After a legal form, one of these words shows that the name has ended.
_SUFFIX_WORDS = _LEGAL_FORMS | _split_words(
    "the new old com common ord reg registered unit units right rights warrant notes de del na adr ads cl"
)
_ALIAS_MARKER = re.compile(
    r"\b(?:d[/.]?b[/.]?a|f[/.]?k[/.]?a|a[/.]k[/.]a|aka|t/a|doing business as|trading as"
    r"|(?:formerly|previously)(?: known as| named| called)?)\b[.:]?\s",
    re.IGNORECASE,
)
# Brackets hold a note, except before a legal form: "Disney (Walt) Co", "Siemens (India) Ltd".
_NOTE = re.compile(
    r"\((?![^()]*\) ?(?i:&|co|inc|corp|ltd|limited|pvt|pty|pte)(?![a-z]))[^()]*\)?"
    r"|\[[^\[\]]*\]|\s/[A-Za-z]{2,3}/?$|\s[\d.]+%.*|\sADS$"
)
_DOMAIN_SUFFIX = re.compile(r"(?<=\w)\.(?=(?:com|net|org|io|ai)\b)", re.IGNORECASE)
_CAMEL_CASE_WORD = re.compile(r"\b(?:[A-Z][a-z]{2,}){2,}\b|\b[A-Z][a-z]{3,}(?:Co|group)\b")
_SHARE_CLASS = re.compile(r"\b(?:class|cl|series) ([a-k])\b|\s([a-c])$", re.IGNORECASE)
_FORMER_NAME = re.compile(
    r"(?:(?i:formerly|previously|originally|also)\s(?:known as|named|called)|[Ff]ormerly|doing business as"
    r"|changed its name from|\b(?i:f/?k/?a|d/?b/?a))[\s:“\"]+"
    r"((?:[a-z]*[A-Z\d][\w&'’×!.-]*)(?:(?:,? (?:Inc|LLC|Ltd|Corp|L\.P|N\.V|S\.A|plc)\b\.?)"
    r"|(?<!\w\w\.) (?:(?:of|and|&|de|the) )?[A-Z\d][\w&'’.-]*)*)"
)
_SENTENCE_END = re.compile(r"(?<=[a-z\d)]{3})\. |\. (?=The |It )")
# In "acquired Foo, formerly Bar", Bar is a name of another company.
_OTHER_SUBJECT = re.compile(
    r"\b(?:acquir|subsidiar|division|parent|merge|founder|(?:unit|CEO|part of|by|with|from)\b)", re.IGNORECASE
)


class ParsedName(msgspec.Struct, array_like=True, frozen=True, gc=False):
    text: str  # as written
    words: tuple[str, ...]  # normalized, without legal forms, security descriptions, "and", "of" and "the"
    key: str  # `words`, concatenated
    legal_forms: tuple[str, ...]
    stem_words: tuple[str, ...]  # `words` without the structural ones
    is_formal: bool  # whether it has a legal form or describes a security, and so is a complete name
    share_class: str

    @property
    def initials(self) -> str:
        return "".join([word[0] for word in self.stem_words])


def parse_names(text: str) -> list[ParsedName]:
    """Parse each name in `text`, such as "Maplebear Inc. dba Instacart". The first is the main one."""
    parts = _ALIAS_MARKER.split(text[:MAX_NAME_LENGTH])
    return [name for part in parts if (name := _parse_name(part.strip())).key]


def extract_former_names(description: str) -> list[str]:
    """Return the earlier and trading names that `description` states for the company itself."""
    former_names = []
    for match in _FORMER_NAME.finditer(description) if _has_name_marker(description) else ():
        preceding_text = description[max(0, match.start() - MAX_SUBJECT_LENGTH) : match.start()]
        subject = _SENTENCE_END.split(preceding_text)[-1]
        if len(subject) < MAX_SUBJECT_LENGTH and not _OTHER_SUBJECT.search(subject):
            former_names.append(match[1])
    return former_names


def _has_name_marker(description: str) -> bool:
    """Return whether `_FORMER_NAME` may match. This is many times faster than the pattern."""
    text = description.lower()
    markers = (
        "formerly",
        "known as",
        "ly named",
        "ly called",
        "business as",
        "name from",
        "ka ",
        "ba ",
        "/a ",
    )
    return any(marker in text for marker in markers)


def _parse_name(text: str) -> ParsedName:
    plain, unspaced_form_count = text, 0
    if not text.isascii():
        plain, unspaced_form_count = _UNSPACED_FORMS.subn(" ", unicodedata.normalize("NFKC", text))
    plain = _DOMAIN_SUFFIX.sub(" ", _NOTE.sub(" ", plain).strip() or plain)
    normalized, suffix_count = _SECURITY_SUFFIX.subn("", names.normalize_text(plain))
    all_words = _cut_after_legal_form(normalized.split()[:MAX_NAME_WORDS])
    words = names.strip_legal_form(" ".join(all_words))
    legal_forms = {_LEGAL_FORM_SYNONYMS.get(word, word) for word in all_words[len(words) :]} & _LEGAL_FORMS
    if len(words) > 1 and words[0] in _LEADING_FORMS:
        del words[0]
    words = [word for word in words if word not in IGNORED_WORDS] or words
    for compound in _CAMEL_CASE_WORD.findall(plain):  # Its parts may be used alone: Conoco, Citi.
        parts = [part.lower() for part in re.split("(?=[A-Z]|group$)", compound) if part]
        words = [*(parts if word == compound.lower() else [word]) for word in words]
    if not text.isascii():
        composed = unicodedata.normalize("NFC", " ".join(words))
        words = _UNSPACED_WORDS.sub(r" \g<0> ", composed).split()[:MAX_NAME_WORDS]
    is_formal = bool(legal_forms or suffix_count or unspaced_form_count)
    class_match = _SHARE_CLASS.search(text)
    share_class = (class_match[1] or class_match[2]).lower() if class_match else ""
    stem_words = [word for word in words[:1] if word not in _LEADING_STRUCTURAL_WORDS]
    stem_words += [word for word in words[1:] if word not in STRUCTURAL_WORDS]
    forms, stem = tuple(sorted(legal_forms)), tuple(stem_words or words)
    return ParsedName(text, tuple(words), "".join(words), forms, stem, is_formal, share_class)


def _cut_after_legal_form(words: list[str]) -> list[str]:
    """Drop what follows the legal forms, except in a name such as "Laboratory Corporation of America"."""
    for index in range(1, len(words) - 1):
        form, following = _LEGAL_FORM_SYNONYMS.get(words[index], words[index]), words[index + 1]
        if form not in _LEGAL_FORMS or _LEGAL_FORM_SYNONYMS.get(following, following) in _LEGAL_FORMS:
            continue
        is_suffix = following in _SUFFIX_WORDS or following == words[0] or len(following) == 1
        if (is_suffix or form in ("inc", "plc")) and words[:index] != ["the"]:
            return words[: index + 1]
    return words
