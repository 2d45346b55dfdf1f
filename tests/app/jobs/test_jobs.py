"""The job queue, the runner and uploads."""

import gzip
import io
import zipfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from deployment import Deployment, install_snapshot_copy, wait_for_job
from sample_files import restore_sqlite_dump
from servers import wait_until

from peerscope.jobs import queue
from peerscope.jobs.queue import Job, QueueFullError
from peerscope.jobs.runner import JobRunner
from peerscope.jobs.uploads import unpack_upload
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope_model.errors import InvalidInputError, UnavailableError

COMPANIES_CSV = "id,name\nacme,Acme\nbolt,Bolt\n"


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def runner(tmp_path):
    runner = JobRunner(Settings(home=tmp_path))
    with closing(runner.job_queue):
        yield runner


@pytest.fixture
def job_queue(runner):
    return runner.job_queue


def write_upload(job_queue, job, content):
    job_queue.get_upload_directory(job).mkdir()
    (job_queue.get_upload_directory(job) / "crm.csv").write_text(content)


def submit_import(job_queue, content=COMPANIES_CSV):
    options = {"source": None, "mapping": [], "force": False, "dry_run": False, "build": False}
    job = Job(kind="import", options={"filename": "crm.csv", **options})
    write_upload(job_queue, job, content)
    return job_queue.submit_job(job).id


def read_company_ids(runner):
    with Store.open(runner.settings) as store:
        return store.read_company_ids()


def test_failed_or_cancelled_job_does_not_affect_later_jobs(runner, job_queue):
    job_ids = [
        submit_import(job_queue, content) for content in ("id,name\n", "id,name\nno,No\n", COMPANIES_CSV)
    ]
    invalid_id, cancelled_id, valid_id = job_ids
    assert job_queue.cancel_job(cancelled_id).state == "cancelled"
    runner.drain_queue()
    assert [job_queue.read_job(job_id).state for job_id in job_ids] == ["failed", "cancelled", "done"]
    assert job_queue.read_job(invalid_id).error.startswith("crm.csv")
    assert "2 added" in "".join(job_queue.read_job(valid_id).report)
    assert job_queue.cancel_job(valid_id).state == "done"
    assert read_company_ids(runner) == {"acme", "bolt"}
    assert not list(runner.settings.jobs_directory.glob("*/"))


def test_running_job_reports_progress_and_can_be_cancelled(runner, job_queue, monkeypatch):
    job_id, save_job, records = submit_import(job_queue), job_queue.save_job, []

    def save_and_cancel(job):
        save_job(job)
        if job.stage == "Writing to the store" and not job.is_finished:
            records.append(job_queue.cancel_job(job_id))

    monkeypatch.setattr(job_queue, "save_job", save_and_cancel)
    runner.drain_queue()
    assert [(job.state, job.cancelling, job.done, job.total) for job in records] == [("running", True, 2, 2)]
    assert (job_queue.read_job(job_id).state, read_company_ids(runner)) == ("cancelled", set())


def test_dead_runner_fails_its_running_job_and_dequeued_jobs_are_requeued(runner, job_queue):
    running_id, dequeued_id = submit_import(job_queue, "id,name\nno,No\n"), submit_import(job_queue)
    job_queue.huey.storage.flush_queue()
    job_queue.save_job(job_queue.read_job(running_id).model_copy(update={"state": "running"}))
    runner.drain_queue()
    assert "process ended" in job_queue.read_job(running_id).error
    assert (job_queue.read_job(dequeued_id).state, read_company_ids(runner)) == ("done", {"acme", "bolt"})


def test_jobs_recorded_by_the_first_release_are_listed_and_run(tmp_path):
    settings = Settings(home=tmp_path)
    restore_sqlite_dump("jobs-0001.sql", settings.jobs_directory / "queue.db")
    runner = JobRunner(settings)
    with closing(runner.job_queue) as job_queue:
        jobs = sorted(job_queue.list_jobs(), key=lambda job: job.id)
        assert [job.state for job in jobs] == ["done", "cancelled", "queued", "queued"]
        assert "1 added" in "".join(jobs[0].report)
        # Decoding the queued messages requires the task name that the release stored.
        assert [task.args for task in job_queue.huey.pending()] == [(job.id,) for job in jobs[1:]]

        write_upload(job_queue, jobs[2], COMPANIES_CSV)
        with mock.patch("peerscope.jobs.runner.build_and_publish", autospec=True) as build_and_publish:
            build_and_publish.return_value = SimpleNamespace(id="built")
            runner.drain_queue()
        assert [job_queue.read_job(job.id).state for job in jobs] == ["done", "cancelled", "done", "done"]
        assert job_queue.read_job(jobs[3].id).snapshot == "built"
    build_and_publish.assert_called_once_with(
        settings, mock.ANY, progress=mock.ANY, encoder="fastrp", force=False, seed=7, retrain=True
    )
    assert read_company_ids(runner) == {"acme", "bolt"}


def test_submit_on_a_full_disk_is_unavailable(job_queue):
    job_queue.huey.storage.conn.execute("PRAGMA max_page_count = 1")
    with pytest.raises(UnavailableError, match="disk is full"):
        job_queue.submit_job(Job(kind="build", options={"encoder": "x" * 10_000}))
    assert job_queue.list_jobs() == []


def test_queued_and_retained_jobs_are_bounded(job_queue, monkeypatch):
    monkeypatch.setattr(queue, "MAX_QUEUED_JOBS", 3)
    monkeypatch.setattr(queue, "MAX_RETAINED_JOBS", 1)
    job_ids = [submit_import(job_queue) for _ in range(3)]
    with pytest.raises(QueueFullError, match="already queued"):
        job_queue.ensure_capacity()
    for job_id in job_ids:
        job_queue.cancel_job(job_id)
    job_queue.ensure_capacity()
    assert len(job_queue.list_jobs()) == 1


@pytest.mark.parametrize(
    ("filename", "content", "expected_message"),
    [
        ("a.csv.gz", gzip.compress(b"a" * 5000, mtime=0), "exceeds the limit"),
        ("a.xlsx", create_zip({"sheet": "a" * 5000}), "exceeds the limit"),
        ("a.zip", create_zip({"companies.csv.gz": gzip.compress(b"a" * 5000)}), "exceeds the limit"),
        ("a.zip", create_zip({"a/companies.csv": "", "b/companies.csv": ""}), "several directories"),
        ("a.zip", create_zip({}), "0 files"),
        ("a.zip", b"no archive", "can't be decompressed"),
        ("a.csv.gz", gzip.compress(COMPANIES_CSV.encode())[:-9], "can't be decompressed"),
    ],
    ids=range(7),
)
def test_corrupt_or_oversized_upload_is_rejected(tmp_path, filename, content, expected_message):
    (tmp_path / filename).write_bytes(content)
    with pytest.raises(InvalidInputError, match=expected_message):
        unpack_upload(tmp_path / filename, upload_limit=1000)


def test_extracted_files_stay_in_the_upload_directory(tmp_path):
    (tmp_path / "a.zip").write_bytes(create_zip({"../companies.csv": COMPANIES_CSV, "../eval/cr.csv": ""}))
    directory = unpack_upload(tmp_path / "a.zip", 1000)
    assert list(tmp_path.rglob("*.csv")) == [directory / "companies.csv"]


def test_jobs_and_snapshots_over_http(tmp_path, market, snapshot):
    """Real processes, so this also covers the module paths in the runner's and the worker's commands."""
    with Deployment(tmp_path, max_upload_bytes=10_000) as deployment:
        store = deployment.populate_store(market, snapshot).open_store()
        server, client = deployment.start_server()

        def post_upload(content, **options):
            return client.post("/jobs/import", params=options, content=content)

        for filename in ("../crm.csv", "..", "a\\b.csv", "ü" * 100 + ".csv"):
            assert post_upload(COMPANIES_CSV, filename=filename).status_code == 422
        assert client.post("/jobs/import?filename=a.csv", files={"file": COMPANIES_CSV}).status_code == 415
        assert post_upload("", filename="crm.csv").status_code == 422
        assert post_upload(iter([b"a" * 6000] * 2), filename="crm.csv").status_code == 413
        assert not list(deployment.settings.jobs_directory.glob("*/"))

        files = {
            "crm/companies.csv": COMPANIES_CSV,
            "crm/relations.csv": "source,target,type\nacme,bolt,competitor\n",
        }
        response = post_upload(create_zip(files), filename="Übersicht & Co.zip", map="name=name")
        assert response.status_code == 202
        assert wait_for_job(client, response.json())["state"] == "done"
        wait_until(lambda: client.get("/companies/acme").is_success, "the import to be visible")
        assert store.read_company("bolt").relations
        wait_until(lambda: client.get("/readyz").json()["worker"] == "up", "the worker", timeout=600)

        first_id, build_job = store.read_state().snapshot_id, client.post("/jobs/build").json()
        wait_until(lambda: client.get(f"/jobs/{build_job['id']}").json()["state"] != "queued", "the build")
        client.delete(f"/jobs/{build_job['id']}").raise_for_status()
        assert wait_for_job(client, build_job)["state"] == "cancelled"
        assert len(client.get("/jobs").json()["results"]) == 2

        store.publish_snapshot(install_snapshot_copy(deployment.settings, snapshot, revision=1))
        entries = client.post("/snapshots/rollback").raise_for_status().json()["results"]
        assert [entry["state"] for entry in entries] == ["earlier", "live"]
        assert client.get("/companies/acme").json()["snapshot"] == first_id
        entries = client.post("/snapshots/prune", json={"keep": 1}).json()["results"]
        assert [entry["id"] for entry in entries] == [first_id]

        if (memory_maps := Path(f"/proc/{server.popen.pid}/maps")).exists():
            assert "libtorch" not in memory_maps.read_text()
