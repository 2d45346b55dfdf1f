"""Split cells that list people into names and roles, without degrees, titles or inverted order."""

import re
from typing import NamedTuple

import polars as pl

from peerscope.ingest.text import split_list_column

_CREDENTIAL = (
    r"(?:Ph\.? ?D|PHD|M\.?D|M\.?B\.?A|J\.?D|D\.?Phil|Pharm\.?D|Ed\.?D|Psy\.?D|[BM]\.?Sc?|[BMP]\.?Eng"
    r"|LL\.?[BM]|Esq|CFA|CPA|CFP|CMA|CAIA|FRM|ACA|FCA|[AF]CCA|MPH|DDS|DVM|MBBS|PMP|RN|[OMCK]BE)\.?"
)
_TRAILING_CREDENTIALS = re.compile(rf"(?:,? \(?{_CREDENTIAL}\)?)+(?= \(|$)")
# Any other short acronym after a comma is a credential too.
_CREDENTIAL_ITEM = re.compile(rf"(?:{_CREDENTIAL}[ /]*)+|[A-Z]{{2,5}}")
_HONORIFICS = re.compile(r"^(?:(?:Dr|Mr|Mrs|Ms|Mx|Prof|Sir|Dame|Herr|Frau)\.? )+(?=\S+ \S)")
_ROLE = re.compile(
    r"(?i)(?:(?:co-? ?)?(?:founder|ceo|chair(?:man|woman|person)?|president|owner|director|partner|c[a-z]o)"
    r"|(?:managing|executive|general|vice|interim|chief \w+|head of \w+|officer|manager|and|&)|[ /])+"
)
_TWO_PEOPLE = re.compile(rf"([^()&]+ [^()&]+?|{_CREDENTIAL}) (?:and|&) ([^()&]+ [^()&]+)")
_NAME_WITH_ROLE = re.compile(r"(.+?) (?:\(([^()]+)\)|[-–] (.+))")
# A family name: one word, after any particles.
_FAMILY_NAME = re.compile(r"(?i)(?:(?:van|von|der|den|de|la|le|del|di|da|dos|du|al|el|bin|ter|zu) )*\S+")
_GENERATION_SUFFIX = re.compile(r"(?i)(?:jr|sr|ii|iii|iv)\.?")
_PERSON_DTYPE = pl.List(pl.Struct({"name": pl.String, "role": pl.String}))


class Person(NamedTuple):
    name: str
    role: str | None = None


def _parse_people(parts: list[str]) -> list[Person]:
    """Parse the `parts` that commas separated, any of which may belong to the name before it."""
    people: list[Person] = []
    for part in parts:
        name, role = part, None
        if match := _NAME_WITH_ROLE.fullmatch(part):
            name, role = match[1], match[2] or match[3]
        previous = people[-1] if people else None
        if previous and _ROLE.fullmatch(name):
            people[-1] = Person(previous.name, previous.role or name)
        elif previous and _GENERATION_SUFFIX.fullmatch(name):
            people[-1] = Person(f"{previous.name}, {name}", previous.role or role)
        elif previous and " " in previous.name and _CREDENTIAL_ITEM.fullmatch(name):
            people[-1] = Person(previous.name, previous.role or role)
        elif previous and _is_inverted(previous.name, name, is_whole_item=len(parts) == 2):
            people[-1] = Person(f"{_strip_titles(name)} {previous.name}", role)
        else:
            people.append(
                Person(
                    _strip_titles(name),
                    None if role and _CREDENTIAL_ITEM.fullmatch(role) and not _ROLE.fullmatch(role) else role,
                )
            )
    return people


def _strip_titles(name: str) -> str:
    return _HONORIFICS.sub("", _TRAILING_CREDENTIALS.sub("", name))


def _is_inverted(first_part: str, second_part: str, *, is_whole_item: bool) -> bool:
    """Return whether the parts are a family name and the given names of one person."""
    is_family_name = " " not in first_part or (
        first_part[0].islower() and bool(_FAMILY_NAME.fullmatch(first_part))
    )
    return _has_letter_case(first_part) and (is_family_name or (is_whole_item and " " not in second_part))


def _has_letter_case(name: str) -> bool:
    """Return False for scripts such as Chinese, in which a full name has no space."""
    return name.lower() != name.upper()


def is_full_name(name: str) -> bool:
    """Return whether `name` identifies a person. A given name alone would link unrelated companies."""
    return " " in name or not _has_letter_case(name)


def split_people_column(cells: pl.Series) -> pl.Series:
    """Return each cell's people, as a list of structs with `name` and `role`."""
    rows = []
    for items in split_list_column(cells, split_on_commas=False).to_list():
        people = []
        for item in items or ():
            parts = [part.strip() for part in re.split(r",(?![^()]*\))(?: and | & )?", item) if part.strip()]
            groups: list[list[str]] = [[]]
            for part in parts:
                if (match := _TWO_PEOPLE.fullmatch(part)) and not _ROLE.fullmatch(part):
                    groups[-1].append(match[1])
                    groups.append([match[2]])
                else:
                    groups[-1].append(part)
            people += [*map(Person._asdict, _parse_people(group)) for group in groups]
        rows.append(people or None)
    return pl.Series(rows, dtype=_PERSON_DTYPE)
