"""Selects the text model for a dataset, and identifies exactly the weights and prefix that it uses."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
lazy from httpx2 import HTTPError
lazy from huggingface_hub import resolve_revision
lazy from huggingface_hub.errors import RevisionResolutionError

from peerscope_model.errors import InvalidInputError
from peerscope_model.text.languages import ENGLISH, detect_language
from peerscope_model.text.passages import AUTO_TEXT_MODEL, ENGLISH_TEXT_MODEL, MULTILINGUAL_TEXT_MODEL

# The multilingual model is slower and less accurate on English, so a few descriptions don't select it.
MIN_NON_ENGLISH_RATIO = 0.01
LANGUAGE_SAMPLE_SIZE = 10_000
# The prefixes that model cards require for symmetric similarity, by a pattern of the model's base name.
KNOWN_PREFIXES = frozendict(
    {
        r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": "query: ",
        r"nomic-embed-text-.*|modernbert-embed-.*": "clustering: ",
        r"embeddinggemma-.*": "task: sentence similarity | query: ",
    }
)


@dataclass(frozen=True)
class TextModelSpec:
    """Everything that determines a company's text vector."""

    name: str  # a hub name or a directory
    revision: str | None = None  # the commit hash of a hub model
    prefix: str | None = None  # None: the model's default prompt, if it has one
    language: str | None = None  # if set, text in other languages is not embedded

    @cached_property
    def cache_key(self) -> str:
        """A hash of the prefix and weights. A directory counts by its files, as it may move or change."""
        digest = hashlib.sha256((self.prefix or "").encode())
        if Path(self.name).is_dir():
            for path in sorted(path for path in Path(self.name).rglob("*") if path.is_file()):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            digest.update(f"{self.name}@{self.revision}".encode())
        return digest.hexdigest()[:16]


@contextmanager
def translate_load_errors(name: str) -> Iterator[None]:
    """Report a failure to find, download or read the model `name` as an `InvalidInputError`."""
    try:
        yield
    except (OSError, ValueError, TypeError, HTTPError, RevisionResolutionError) as error:
        raise InvalidInputError(
            f"The text model {name!r} can't be loaded: {str(error).partition('\n')[0]}",
            remedy="Connect to the model hub once, or set PEERSCOPE_TEXT_MODEL to a model's directory.",
        ) from error


def resolve_text_model(
    setting: str, prefix: str | None = None, descriptions: pl.Series | None = None
) -> TextModelSpec:
    """Resolve `setting`, which is a directory, `NAME`, `NAME@REVISION`, or "auto" to suit `descriptions`."""
    language = None
    if setting == AUTO_TEXT_MODEL:
        is_english = descriptions is None or _measure_non_english_ratio(descriptions) < MIN_NON_ENGLISH_RATIO
        setting, language = (ENGLISH_TEXT_MODEL, ENGLISH) if is_english else (MULTILINGUAL_TEXT_MODEL, None)
    if Path(setting).is_dir():
        return TextModelSpec(setting, None, prefix or find_known_prefix(setting))
    name, _, revision = setting.partition("@")
    name = _qualify_name(name)
    with translate_load_errors(name):
        try:  # A model that is already on disk keeps its revision, and needs no network access.
            commit = resolve_revision(name, revision=revision or None, local_files_only=True)
        except RevisionResolutionError:
            commit = resolve_revision(name, revision=revision or None)
    return TextModelSpec(name, commit.resolved, prefix or find_known_prefix(name), language)


def find_known_prefix(name: str) -> str | None:
    base_name = Path(name).name.lower()
    return next((prefix for key, prefix in KNOWN_PREFIXES.items() if re.fullmatch(key, base_name)), None)


def _qualify_name(name: str) -> str:
    """Add the publisher that sentence-transformers assumes for a name without one."""
    return name if "/" in name else f"sentence-transformers/{name}"


def _measure_non_english_ratio(descriptions: pl.Series) -> float:
    descriptions = descriptions.drop_nulls()
    sample = descriptions.gather_every(len(descriptions) // LANGUAGE_SAMPLE_SIZE + 1)
    return sum(detect_language(text) != ENGLISH for text in sample) / max(len(sample), 1)
