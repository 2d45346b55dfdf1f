"""Responses are assembled from pre-encoded fragments, and must equal the plain encoding of their objects."""

import json
import math
from random import Random

import msgspec
import numpy as np
import pytest

from peerscope.services.results import encode_json
from peerscope_model.catalog.summaries import build_summary, serialize_summary
from peerscope_model.data.dataset import Company

SPECIAL_SUBSTRINGS = ['"', "\\", "},{", ",", "%b", "é", "\n", "]", "a"]


def test_encode_json_converts_numpy_values_and_embeds_raw_json():
    values = [np.float32(0.1), np.float64(0.1), np.int32(1), np.True_, np.float32([0.3]), math.nan]
    assert encode_json([*values, msgspec.Raw(b"{}")]) == b"[0.1,0.1,1,true,[0.3],null,{}]"


@pytest.mark.parametrize("row_count", [0, 1, 7, 60])
def test_serialized_results_equal_the_list_of_their_objects(engine, row_count):
    random = Random(row_count)

    def generate_text():
        return "".join(random.choices(SPECIAL_SUBSTRINGS, k=6))

    def generate_fields(company_id):
        return {"id": company_id, "name": generate_text(), "description": generate_text() * 40}

    changed_ids = [*map(engine.catalog.get_id, range(3)), "new"]
    catalog = engine.catalog.apply_changes([Company(generate_fields(id)) for id in changed_ids], [])
    rows = random.choices([*range(8), catalog.base_row_count - 1, catalog.row_count - 1], k=row_count)
    inline_fields = {index: generate_fields(generate_text()) for index in range(1, row_count, 5)}
    numeric_columns = {"score": [random.random() ** 40 for _ in rows], "known": [row < 4 for row in rows]}
    object_columns = {
        "seed": [generate_text() for _ in rows],
        "reasons": [[{"text": generate_text(), "items": [1, 2]}] for _ in rows],
    }
    columns = {name: np.array(values) for name, values in numeric_columns.items()} | object_columns
    encoded = catalog.serialize_results(
        np.array(rows, np.int32),
        {name.encode(): values for name, values in columns.items()},
        {index: serialize_summary(fields) for index, fields in inline_fields.items()},
    )
    assert json.loads(encoded) == [
        (build_summary(inline_fields[index]) if index in inline_fields else summary)
        | {name: values[index] for name, values in (numeric_columns | object_columns).items()}
        for index, summary in enumerate(catalog.get_summaries(rows))
    ]
