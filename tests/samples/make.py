"""Write samples of the current storage formats: `PYTHONPATH=tests python tests/samples/make.py NAME...`.

NAME is `sqlite`, `postgres`, `jobs` or `snapshot`. Run it with the last release that writes a format, before
the format's number is raised. Tests then check that later versions open, upgrade or rebuild the sample.
"""

import argparse
import re
import shutil
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
lazy from servers import Postgres

from peerscope import demo
from peerscope.jobs.queue import Job
from peerscope.jobs.runner import JobRunner
from peerscope.pipeline.building import build_and_publish
from peerscope.pipeline.importing import import_paths
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope.store.migrate import STORE_FORMAT
from peerscope_model import snapshot
from peerscope_model.data.dataset import Company
lazy from peerscope_model.training import preprocessing

SAMPLES_DIRECTORY = Path(__file__).parent


def populate_store(settings):
    """Import two versions of `vendor/`, then add edits, deletions, API keys and saved lists."""
    earlier_version = shutil.copytree(SAMPLES_DIRECTORY / "vendor", settings.home / "vendor")
    companies_path = earlier_version / "companies.csv"
    companies_path.write_text(companies_path.read_text().replace("2000000,EUR,2021", "1000000,EUR,2020"))
    with Store.open(settings) as store:
        for directory in (earlier_version, SAMPLES_DIRECTORY / "vendor"):
            import_paths(settings, store, [directory])
        store.put_companies([Company({"id": "birch", "name": "Birch", "attributes": {"owner": "Ada"}})])
        store.delete_companies(["cedar"])
        store.put_relations([{"source": "birch", "target": "alder", "type": "supplier", "weight": 0.5}])
        store.delete_relations([{"source": "alder", "target": "douglas", "type": "competitor"}])
        store.put_affiliations([{"company": "birch", "party": "ada", "kind": "person", "role": "Founder"}])
        store.delete_affiliations([{"company": "douglas", "party": "ada"}])
        for name in ("active", "revoked"):
            with mock.patch("secrets.token_urlsafe", return_value=name):  # The secret is psk_NAME.
                store.keys.create_key(name, ["write"], workspace="deals")
        store.keys.revoke_key("revoked")
        store.lists.create_list("deals", "Timber", ["alder"], {"birch": "approved"}, shared=True)
        store.lists.create_list("own", "Nordic", ["birch"], {"douglas": "rejected"}, {"country": ["SE"]})


def dump_sqlite(database_path, sample_name):
    with closing(sqlite3.connect(database_path)) as connection:
        (SAMPLES_DIRECTORY / sample_name).write_text("\n".join(connection.iterdump()) + "\n")


def write_sqlite_sample(home):
    populate_store(Settings(home=home, database_url=None))
    dump_sqlite(home / "store.db", f"store-{STORE_FORMAT}.sql")


def write_postgres_sample(home):
    with Postgres() as server:
        url = server.create_database()
        populate_store(Settings(home=home, database_url=url))
        command = [server.bin_directory / "pg_dump", "--no-owner", "--inserts", url]
        dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    # Without psql's commands and the session settings, any driver loads it into any server version.
    statements = re.sub(r"(?m)^(--|\\|SET |SELECT pg_catalog\.set_config).*\n|^\n", "", dump)
    (SAMPLES_DIRECTORY / f"store-{STORE_FORMAT}.postgres.sql").write_text(statements)


def write_jobs_sample(home):
    """Record a finished import, a cancelled build, a queued import and a queued build."""
    runner = JobRunner(Settings(home=home, database_url=None))
    job_queue = runner.job_queue
    import_options = {"source": "crm", "mapping": [], "force": False, "dry_run": False, "build": False}
    build_options = {"encoder": "fastrp", "force": False, "seed": 7, "retrain": True}

    def submit_import(job_id):
        job = Job(id=job_id, kind="import", options={"filename": "crm.csv", **import_options})
        job_queue.get_upload_directory(job).mkdir()
        (job_queue.get_upload_directory(job) / "crm.csv").write_text("id,name\nacme,Acme\n")
        job_queue.submit_job(job)

    with closing(job_queue):
        submit_import("a" * 16)
        runner.drain_queue()
        job_queue.cancel_job(job_queue.submit_job(Job(id="b" * 16, kind="build", options=build_options)).id)
        submit_import("c" * 16)
        job_queue.submit_job(Job(id="d" * 16, kind="build", options=build_options))
    dump_sqlite(home / "jobs" / "queue.db", f"jobs-{STORE_FORMAT}.sql")


def write_snapshot_sample(home):
    """Build from 8-dimensional vectors, so that the snapshot is small and needs no text model."""
    dataset = demo.generate_dataset(60)
    industry_codes = dataset.companies["industry"].rank("dense").to_numpy()
    noise = np.random.default_rng(0).normal(0, 0.1, (len(industry_codes), 8))
    vectors = (np.eye(8)[industry_codes] + noise).astype(np.float32)
    settings = Settings(home=home, database_url=None)
    with Store.open(settings) as store, mock.patch.object(preprocessing, "EMBEDDING_WIDTH", 8):
        store.import_source(replace(dataset, vectors=vectors), "demo")
        directory = build_and_publish(settings, store).directory
    with tarfile.open(SAMPLES_DIRECTORY / f"snapshot-{snapshot.FORMAT}.tar.xz", "w:xz") as archive:
        archive.add(directory, "snapshot")


WRITERS = {
    "sqlite": write_sqlite_sample,
    "postgres": write_postgres_sample,
    "jobs": write_jobs_sample,
    "snapshot": write_snapshot_sample,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=WRITERS)
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory() as home:
            WRITERS[name](Path(home))
