"""N-shot prompting of a language model behind an OpenAI-compatible API.

It sends company descriptions to that API, so there is no default URL.
"""

import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import polars as pl

from peerscope_model.baselines.base import Method, MethodInputs
from peerscope_model.data import schema
from peerscope_model.errors import InvalidInputError, UnavailableError

PAIR_PROMPT = "Are these two companies similar businesses? Answer only 1 for yes or 0 for no."
CHOICE_PROMPT = "Which candidate is more like the target company? Answer only 0 or 1."
RETRIEVAL_PROMPT = (
    "Name {k} real competitors of this company, closest first. Give one name a line and nothing else."
)
MAX_DESCRIPTION_LENGTH = 2000
CONCURRENCY = 4
REQUEST_TIMEOUT_SECONDS = 120
MAX_ATTEMPTS = 5
MAX_RETRY_DELAY_SECONDS = 60
RETRY_STATUSES = (429, 502, 503)
# Descriptions for a local model must not pass through a proxy of the environment.
DIRECT_MOUNTS = frozendict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))

type Shot = tuple[str, str]  # a question and its answer
type Message = tuple[str, str]  # a role and its content

_LIST_MARKER = re.compile(r"^\s*(\d+[.)]|[-*•])\s+")


class PromptingMethod(Method):
    def __init__(
        self,
        inputs: MethodInputs,
        *,
        url: str | None = None,
        model: str | None = None,
        api_key: str | None = None,
        shots: int = 2,
    ) -> None:
        if not url or not model:
            raise InvalidInputError(
                "Prompting is off, because it sends descriptions to a language model.",
                remedy="To use it, give the URL of an OpenAI-compatible API and a model name.",
            )
        self._url, self._model, self._progress = url.rstrip("/") + "/chat/completions", model, inputs.progress
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._companies = inputs.companies
        names = [(name or "").casefold() for name in inputs.companies["name"]]
        self._rows_by_name = {name: row for row, name in reversed(list(enumerate(names))) if name}

        # An example is two known competitors and a random company, and never a label that is being scored.
        is_competitor = inputs.graph.match_types([schema.COMPETITOR])
        source, target = inputs.graph.get_endpoint_rows()
        competitors = pl.DataFrame({"source": source[is_competitor], "target": target[is_competitor]})
        competitors = competitors.sample(min(shots, competitors.height), seed=inputs.seed)
        random_rows = np.random.default_rng(inputs.seed).integers(len(names), size=competitors.height)
        self._examples = list(zip(competitors["source"], competitors["target"], random_rows, strict=True))

    def score_pairs(self, a_rows: np.ndarray, b_rows: np.ndarray) -> np.ndarray:
        """Return the model's answer, 1 or 0, for each pair, and 0.5 for an ambiguous answer."""
        shots = [
            (self._format_pair(row, negative), "0") if index % 2 else (self._format_pair(row, positive), "1")
            for index, (row, positive, negative) in enumerate(self._examples)
        ]
        questions = [self._format_pair(*rows) for rows in zip(a_rows, b_rows, strict=True)]
        return self._classify_questions(PAIR_PROMPT, shots, questions)

    def choose_candidates(
        self, target_rows: np.ndarray, first_rows: np.ndarray, second_rows: np.ndarray
    ) -> np.ndarray:
        shots = [
            (self._format_choice(row, negative, positive), "1")
            if index % 2
            else (self._format_choice(row, positive, negative), "0")
            for index, (row, positive, negative) in enumerate(self._examples)
        ]
        questions = [
            self._format_choice(*rows) for rows in zip(target_rows, first_rows, second_rows, strict=True)
        ]
        return (self._classify_questions(CHOICE_PROMPT, shots, questions) == 1).astype(np.int64)

    def find_nearest(self, row: int, k: int) -> np.ndarray:
        """Return the companies that the model names, without the names that are not in the dataset."""
        (answer,) = self._request_answers(RETRIEVAL_PROMPT.format(k=k), [], [self._format_company(row)])
        names = (_LIST_MARKER.sub("", line).strip(" *\"'") for line in answer.splitlines())
        rows = dict.fromkeys(self._rows_by_name.get(name.casefold()) for name in names)
        return np.array([other for other in rows if other not in (None, row)][:k], dtype=np.int64)

    def _format_company(self, row: int) -> str:
        name, description = (self._companies[int(row), column] or "" for column in ("name", "description"))
        return " ".join(f"{name}: {description[:MAX_DESCRIPTION_LENGTH]}".split())

    def _format_pair(self, a_row: int, b_row: int) -> str:
        return f"Company A: {self._format_company(a_row)}\nCompany B: {self._format_company(b_row)}"

    def _format_choice(self, target_row: int, first_row: int, second_row: int) -> str:
        target, first, second = map(self._format_company, (target_row, first_row, second_row))
        return f"Target: {target}\nCandidate 0: {first}\nCandidate 1: {second}"

    def _classify_questions(self, prompt: str, shots: Sequence[Shot], questions: Sequence[str]) -> np.ndarray:
        answers = self._request_answers(prompt, shots, questions)
        digit_sets = (set(re.findall(r"\b[01]\b", answer)) for answer in answers)
        return np.array([float(digits.pop()) if len(digits) == 1 else 0.5 for digits in digit_sets])

    def _request_answers(self, prompt: str, shots: Sequence[Shot], questions: Sequence[str]) -> list[str]:
        context = [("system", prompt)]
        for question, answer in shots:
            context += [("user", question), ("assistant", answer)]
        answers: list[str] = []
        with (
            httpx.Client(
                headers=self._headers, timeout=REQUEST_TIMEOUT_SECONDS, mounts=DIRECT_MOUNTS
            ) as client,
            ThreadPoolExecutor(CONCURRENCY) as pool,
        ):
            conversations = ([*context, ("user", question)] for question in questions)
            for answer in pool.map(
                lambda messages: self._request_completion(client, messages), conversations
            ):
                answers.append(answer)
                self._progress("Prompting", len(answers), len(questions))
        return answers

    def _request_completion(self, client: httpx.Client, messages: Sequence[Message]) -> str:
        body = {
            "model": self._model,
            "messages": [{"role": role, "content": content} for role, content in messages],
            "temperature": 0,
        }
        try:
            for attempt in range(1, MAX_ATTEMPTS + 1):
                response = client.post(self._url, json=body)
                if response.status_code not in RETRY_STATUSES or attempt == MAX_ATTEMPTS:
                    break
                retry_after = response.headers.get("Retry-After", "")
                time.sleep(
                    min(int(retry_after) if retry_after.isdigit() else 2**attempt, MAX_RETRY_DELAY_SECONDS)
                )
            return response.raise_for_status().json()["choices"][0]["message"]["content"] or ""
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError) as error:
            reason = str(error).partition("\n")[0] or repr(error)
            raise UnavailableError(
                f"The language model request failed: {reason}",
                remedy="Check the URL (which usually ends in /v1), the model name and the API key.",
            ) from error
