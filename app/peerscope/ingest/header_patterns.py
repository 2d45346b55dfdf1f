"""Match the column names that no synonym lists, by their words and abbreviations."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import islice, product

VOCABULARY = tomllib.loads(files("peerscope.ingest").joinpath("vocabulary.toml").read_text(encoding="utf-8"))

_MAX_EXPANSIONS = 16


def _index_abbreviations() -> dict[str, list[str]]:
    words_by_abbreviation = defaultdict(list)
    for word, abbreviations in VOCABULARY["abbreviations"].items():
        for abbreviation in abbreviations.split():
            words_by_abbreviation[abbreviation].append(word)
    return dict(words_by_abbreviation)


_WORDS_BY_ABBREVIATION = _index_abbreviations()
# The target field, the required words and the allowed words of each pattern.
_PATTERNS = [
    (field, set(required.split()), {*required.split(), *pattern["optional"].split()})
    for field, pattern in VOCABULARY["patterns"].items()
    for required in pattern["required"].split(",")
]


def iter_expansions(words: Sequence[str]) -> Iterator[str]:
    """Yield the text of `words` with each meaning of its abbreviations."""
    # Alone, "Cap" and "Val" may mean anything.
    meanings = (
        _WORDS_BY_ABBREVIATION.get(word.lower(), [word]) if len(words) > 1 else [word] for word in words
    )
    return map(" ".join, islice(product(*meanings), _MAX_EXPANSIONS))


def match_pattern(words: Sequence[str]) -> str | None:
    """Return the first target field whose pattern fits the lowercase `words`, or None."""
    return next((field for field, required, allowed in _PATTERNS if required <= set(words) <= allowed), None)
