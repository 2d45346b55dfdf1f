import json

import numpy as np

from peerscope_model.catalog.ids import NO_ROW
from peerscope_model.catalog.summaries import build_summary, serialize_summary
from peerscope_model.data.dataset import Company


def test_results_combine_base_changed_and_inline_summaries(build_catalog):
    stored, changed, added, inline = ({"id": name, "name": f'"{name}",\n}}%b'} for name in "abcd")
    base = build_catalog([stored, {"id": "b", "name": "Old"}])
    catalog = base.apply_changes([Company(changed), Company(added)], [])
    columns = {"score": [0.5, 1e-9, 1.0, 0.0], "known": [True] * 4, "reasons": [["x,y"], [], [], None]}
    serialized = catalog.serialize_results(
        np.array([2, NO_ROW, 0, 1], np.int32),
        {b"score": np.array(columns["score"]), b"known": np.ones(4, bool), b"reasons": columns["reasons"]},
        {1: serialize_summary(inline)},
    )
    assert json.loads(serialized) == [
        build_summary(fields) | {name: values[index] for name, values in columns.items()}
        for index, fields in enumerate([added, inline, stored, changed])
    ]
    assert catalog.serialize_results(np.zeros(0, np.int32), {b"score": np.zeros(0)}) == b"[]"
