from random import Random

import pytest

from peerscope_model.catalog import ids as id_index
from peerscope_model.catalog.ids import NO_ROW
from peerscope_model.data.dataset import Company


@pytest.mark.parametrize("has_collisions", [False, True])
@pytest.mark.parametrize("size", [1, 400])
def test_batch_lookup_equals_single_lookups(build_catalog, monkeypatch, size, has_collisions):
    if has_collisions:
        monkeypatch.setattr(id_index, "xxh3_64_intdigest", lambda encoded_id: len(encoded_id) << 58)
    random = Random(size)
    texts = sorted({"".join(random.choices("ab é語", k=random.randint(1, 5))) + "." for _ in range(4 * size)})
    ids = sorted(random.sample(texts, size))
    base = build_catalog([{"id": company_id, "name": "A"} for company_id in ids])
    changed = [Company({"id": company_id, "name": "B"}) for company_id in ("new", ids[0])]
    queries = [*texts, *(text[:-1] for text in texts), "", "new"]
    random.shuffle(queries)
    for catalog, deleted_ids in ((base, []), (base.apply_changes(changed, ids[1::3]), ids[1::3])):
        rows = {text: catalog.find_row(text) for text in ids if text not in deleted_ids}
        assert [catalog.get_id(row) for row in rows.values()] == list(rows)
        for batch in (queries, ids, []):
            assert catalog.find_base_rows(batch).tolist() == [rows.get(text, NO_ROW) for text in batch]
