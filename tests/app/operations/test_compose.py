"""Compose validates the files, and their commands run as processes, so no container engine is needed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from deployment import Deployment, install_snapshot_copy, wait_for_job
from servers import find_free_port, find_program, wait_until

from peerscope import demo
from peerscope.settings import ENVIRONMENT_PREFIX, Settings

ROOT = Path(__file__).parents[3]
SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "REDIS_PASSWORD": "r3dis", "PEERSCOPE_WORKER_TOKEN": "t0ken"}


def run_compose_config(*options, secrets=SECRETS):
    docker = shutil.which("docker")
    has_plugin = docker and not subprocess.run([docker, "compose", "version"], capture_output=True).returncode
    program = [docker, "compose"] if has_plugin else [find_program("docker-compose")]
    options = [f"--file={ROOT / 'docker-compose.yml'}", *options]
    command = [*program, "--env-file", os.devnull, *options, "config", "--format", "json"]
    return subprocess.run(
        command, env={"PATH": os.environ["PATH"], **secrets}, capture_output=True, text=True
    )


def read_services(*files):
    result = run_compose_config(*(f"--file={ROOT / name}" for name in files))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("missing_name", SECRETS)
def test_no_secret_has_a_default(missing_name):
    result = run_compose_config(
        secrets={name: value for name, value in SECRETS.items() if name != missing_name}
    )
    assert result.returncode != 0
    assert f"Set {missing_name} in .env" in result.stderr


def test_upgrade_service_mounts_the_postgres_volume_and_has_the_same_version():
    stack = json.loads(run_compose_config("--profile=upgrade").stdout)["services"]
    upgrade, postgres = stack["upgrade-postgres"], stack["postgres"]
    assert upgrade["volumes"] == postgres["volumes"]
    dockerfile = Path(upgrade["build"]["context"], upgrade["build"]["dockerfile"]).read_text()
    assert f"FROM {postgres['image']}\n" in dockerfile
    assert f"PGDATAOLD={postgres['volumes'][0]['target']}\n" in dockerfile


@pytest.mark.parametrize("files", [(), ("docker-compose.gpu.yml",)])
def test_only_the_api_is_published_and_services_have_health_checks(files):
    stack, dockerfile = read_services(*files), (ROOT / "docker/Dockerfile").read_text()
    assert [name for name, service in stack.items() if service.get("ports")] == ["api"]
    assert all("test" in service["healthcheck"] for name, service in stack.items() if name != "migrate")
    assert re.search(r"^USER [1-9]", dockerfile, re.MULTILINE)
    setting_names = {ENVIRONMENT_PREFIX + name.upper() for name in Settings.model_fields}
    for name, service in stack.items():
        assert {key for key in service["environment"] if key.startswith(ENVIRONMENT_PREFIX)} <= setting_names
        if not service["image"].startswith("peerscope:"):
            assert service["user"] == name
            continue
        target = "gpu" if files and name in ("worker", "jobs") else "cpu"
        assert service["image"] == f"peerscope:{target}"
        assert f"FROM runtime AS {target}" in dockerfile
        assert ("deploy" in service) == (target == "gpu")


@pytest.mark.parametrize("files", [(), ("docker-compose.gpu.yml",)])
def test_each_image_is_built_once_by_a_dependency_of_its_other_services(files):
    stack = read_services(*files)
    for name, service in stack.items():
        repository, _, target = service["image"].partition(":")
        if repository == "peerscope":
            (builder,) = [
                key for key in stack if stack[key]["image"] == service["image"] and "build" in stack[key]
            ]
            assert stack[builder]["build"]["target"] == target
            assert service["pull_policy"] == ("build" if name == builder else "never")
            assert name == builder or builder in service["depends_on"]


def test_service_commands_run_as_a_working_deployment(tmp_path, postgres_url, redis_url, market, snapshot):
    stack, api_port, worker_port = read_services(), find_free_port(), find_free_port()
    replacements = {
        "postgresql://peerscope@postgres:5432/peerscope": postgres_url,
        "redis://:r3dis@redis:6379/0": redis_url,
        "http://worker:": "http://127.0.0.1:",
        "0.0.0.0": "127.0.0.1",
        "8000": str(api_port),
        "8001": str(worker_port),
    }

    def localize(text):
        return re.sub("|".join(map(re.escape, replacements)), lambda match: replacements[match.group()], text)

    def start_service(name, *command):
        environment = {key: localize(value) for key, value in stack[name]["environment"].items()}
        # On the container's address keys are always required. On loopback that takes a setting.
        environment |= {"PEERSCOPE_HOME": str(deployment.settings.home), "PEERSCOPE_REQUIRE_KEYS": "true"}
        entry_point = Path(sys.executable).with_name("peerscope")
        arguments = command or map(localize, stack[name]["command"])
        return deployment.spawn_process([entry_point, *arguments], os.environ | environment)

    def is_healthy(name):
        _, program, *arguments = map(localize, stack[name]["healthcheck"]["test"])
        arguments = [argument.replace("/data", str(deployment.settings.home)) for argument in arguments]
        command = [sys.executable if program == "python" else program, *arguments]
        return subprocess.run(command, capture_output=True).returncode == 0

    with Deployment(tmp_path, database_url=postgres_url) as deployment:
        assert start_service("migrate").popen.wait() == 0
        api_without_keys = start_service("api")
        assert api_without_keys.popen.wait() == 1
        assert "peerscope keys create" in api_without_keys.log_path.read_text()
        key_creation = start_service("api", "keys", "create", "operator", "--scope", "admin")
        assert key_creation.popen.wait() == 0
        assert not any(map(is_healthy, ("api", "worker", "jobs")))

        _, _, api = start_service("worker"), start_service("jobs"), start_service("api")
        client = deployment.create_client(
            api.wait_for_address(), key_creation.log_path.read_text().split()[-1]
        )
        wait_until(lambda: all(map(is_healthy, ("api", "worker", "jobs"))), "the health checks")
        assert client.get("/readyz").status_code == 503

        store = deployment.open_store()
        store.publish_snapshot(
            install_snapshot_copy(
                deployment.settings, snapshot, store.import_source(market, "market").revision
            )
        )
        upload = client.post("/jobs/import?filename=crm.csv", content="id,name\nacme,Acme\n")
        assert wait_for_job(client, upload.raise_for_status().json())["state"] == "done"
        wait_until(lambda: client.get("/companies/acme").is_success, "the imported company")
        wait_until(lambda: client.get("/readyz").json()["worker"] == "up", "the worker", timeout=600)
        answer = client.post("/similar", json={"companies": [{"description": demo.DESCRIPTION}], "k": 3})
        assert len(answer.raise_for_status().json()["results"]) == 3
        assert deployment.create_client(api.wait_for_address()).get("/companies/acme").status_code == 401

        api.popen.terminate()
        assert api.popen.wait() == 0
