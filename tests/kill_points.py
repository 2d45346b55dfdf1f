"""Run an operation in a process that sends itself SIGKILL at a chosen step.

A step is a database statement, the moment before or after a commit, or a file operation in the snapshots
directory. Counting steps makes a kill point repeatable, and a point that is never reached fails the test.
"""

import multiprocessing
import os
import signal
import sys

import sqlalchemy as sa

from peerscope.pipeline import building, publishing
from peerscope.pipeline.importing import import_paths
from peerscope.store import Store
from peerscope.store.backup import restore_store
from peerscope_model.data.dataset import Company

FILE_AUDIT_EVENTS = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}
PRELOADED_MODULES = ["peerscope.ingest", "peerscope.pipeline.building", "peerscope_model.build"]


def import_update(settings, store):
    import_paths(settings, store, [settings.home / "update"], "market", force=True)


def put_companies(settings, store):
    ids = sorted(store.read_company_ids())
    relations = [{"target": target, "type": "competitor"} for target in ids[:5]]
    affiliations = [{"party": "someone", "kind": "person"}]
    store.put_companies(
        [
            Company({"id": company_id, "name": "Written"}, relations, affiliations)
            for company_id in (*ids[5:15], "new")
        ]
    )


def delete_companies(settings, store):
    store.delete_companies(sorted(store.read_company_ids())[:10])


def build_snapshot(settings, store):
    building.build_and_publish(settings, store, force=True)


def restore_backup(settings, store):
    restore_store(settings, settings.home / "backup", force=True)


def publish_and_prune(settings, store):
    publishing.publish_snapshot(settings, store, publishing.list_snapshots(settings, store)[0].id)
    publishing.prune_snapshots(settings, store, keep=1)


def _run_operation(operation, settings, kill_step, step_counter):
    def count_step(*_):
        step_counter.value += 1
        if step_counter.value == kill_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def count_file_operation(event, arguments):
        # `shutil.rmtree` removes files by relative name, so their directory can't be checked.
        if event in FILE_AUDIT_EVENTS and (
            event == "os.remove" or str(settings.snapshots_directory) in str(arguments[0])
        ):
            count_step()

    store = Store.open(settings)
    # Listening on the classes includes the engines that a restore creates.
    for target, event in ((sa.Engine, "before_cursor_execute"), (sa.Engine, "commit"), (sa.Pool, "checkin")):
        sa.event.listen(target, event, count_step)
    sys.addaudithook(count_file_operation)
    operation(settings, store)
    os._exit(0)


def run_with_kill_point(operation, settings, kill_step=0):
    """Return the number of steps taken and the exit code. With `kill_step` 0, the operation completes."""
    # The fork server imports the heavy modules once, without using them, which makes each run cheap.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES, on_error="fail")
    step_counter = context.RawValue("i", 0)
    process = context.Process(target=_run_operation, args=(operation, settings, kill_step, step_counter))
    process.start()
    process.join()
    return step_counter.value, process.exitcode
