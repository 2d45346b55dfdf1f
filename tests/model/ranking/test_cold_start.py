import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from peerscope_model.data.dataset import Company
from peerscope_model.engine import Engine
from peerscope_model.inference import Inference
from peerscope_model.ranking.cold_start import BATCHER


def test_queued_requests_share_a_batch_with_unchanged_results(snapshot):
    run_task, batch_sizes, unblocked = Inference(snapshot, "cpu").run_task, [], threading.Event()

    def run_blocking_task(task, items):
        if task == "graph":
            batch_sizes.append(len(items))
            unblocked.wait(60)
        return run_task(task, items)

    engine = Engine.from_snapshot(snapshot, run_blocking_task)
    stored = [engine.catalog.get_company(row) for row in np.random.default_rng(0).choice(300, 6).tolist()]
    new = [Company({"description": f"{company.fields.get('description')} Ltd"}) for company in stored]
    companies = stored + new
    with ThreadPoolExecutor(len(companies)) as executor:
        futures = [executor.submit(engine.encode_subjects, [company]) for company in companies]
        deadline = time.monotonic() + 60
        while sum(batch_sizes) + BATCHER.queue_depth < len(companies) and time.monotonic() < deadline:
            time.sleep(0.01)
        unblocked.set()
    assert len(batch_sizes) <= 2 and sum(batch_sizes) == len(companies)
    all_rows = range(300)
    for company, future in zip(companies, futures, strict=True):
        (batched,), (single,) = future.result(), engine.encode_subjects([company])
        expected = engine.score_candidates(single, all_rows)
        assert engine.score_candidates(batched, all_rows) == pytest.approx(expected, abs=2e-3)
