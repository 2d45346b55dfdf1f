import numpy as np
import pytest
from language_model import MockLanguageModel
from planted import generate_planted_dataset

from peerscope_model.baselines import fit_method
from peerscope_model.errors import InvalidInputError, UnavailableError

DATASET, TEXT_FEATURES, _ = generate_planted_dataset(group_count=2, group_size=5)
PAIR = np.array([0]), np.array([1])


@pytest.fixture
def server():
    with MockLanguageModel(DATASET) as server:
        yield server


def create_method(server, **options):
    return fit_method("prompting", DATASET, TEXT_FEATURES, url=server.url, model="mock", **options)


def test_prompting_is_disabled_without_a_url():
    with pytest.raises(InvalidInputError, match="Prompting is off"):
        fit_method("prompting", DATASET, TEXT_FEATURES)


def test_request_contains_the_api_key_the_model_and_the_shots(server):
    create_method(server, api_key="secret", shots=4).score_pairs(*PAIR)
    (request,) = server.requests
    assert request["path"] == "/v1/chat/completions"
    assert (request["key"], request["model"]) == ("Bearer secret", "mock")
    answers = [message["content"] for message in request["messages"] if message["role"] == "assistant"]
    assert answers == list("1010")


@pytest.mark.parametrize(("reply", "score"), [("1", 1), ("Answer: 0.", 0), ("0 or 1", 0.5), (None, 0.5)])
def test_reply_is_parsed_and_an_ambiguous_one_scores_one_half(server, reply, score):
    server.scripted_replies = [(200, reply)]
    assert create_method(server).score_pairs(*PAIR).tolist() == [score]


def test_unknown_and_duplicate_names_are_dropped(server):
    server.scripted_replies = [(200, "1. C00004\n2. Nobody Ltd\n- **c00002**\nc00004\nc00000")]
    assert create_method(server).find_nearest(0, 10).tolist() == [4, 2]


def test_request_is_retried_after_429_and_503(server):
    server.scripted_replies = [(429, ""), (503, ""), (200, "1")]
    assert create_method(server).score_pairs(*PAIR).tolist() == [1]


def test_401_raises_an_error(server):
    server.scripted_replies = [(401, "")]
    with pytest.raises(UnavailableError, match="401"):
        create_method(server).score_pairs(*PAIR)
