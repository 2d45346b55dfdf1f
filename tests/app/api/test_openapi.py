from pathlib import Path

import yaml
from hosting import assert_json

SPECIFICATION_PATH = Path(__file__).parents[3] / "openapi.yaml"


def test_committed_specification_is_current(api):
    remedy = "Run `python -m peerscope.api > openapi.yaml`."
    assert yaml.safe_load(SPECIFICATION_PATH.read_text()) == assert_json(api.get("/openapi.json")), remedy


def iter_example_bodies(operation):
    """Yield each example body as keyword arguments for httpx."""
    if "requestBody" not in operation:
        yield {}
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        yield from ({"json": example["value"]} for example in content.get("examples", {}).values())
        if "example" in content:
            yield {"content": content["example"], "headers": {"content-type": media_type}}


def run_examples(api):
    """Send what Swagger UI would, and return the paths of the operations that have no complete example."""
    skipped_paths = set()
    for path, operations in assert_json(api.get("/openapi.json"))["paths"].items():
        for method, operation in operations.items():
            values, bodies = {"path": {}, "query": {}}, list(iter_example_bodies(operation))
            for parameter in operation.get("parameters", ()):
                # Swagger UI fills in defaults as well as examples.
                if (value := parameter.get("example", parameter["schema"].get("default"))) is not None:
                    values[parameter["in"]][parameter["name"]] = value
            if not bodies or path.count("{") > len(values["path"]):
                skipped_paths.add(path)
                continue
            for body in bodies:
                response = api.request(method, path.format(**values["path"]), params=values["query"], **body)
                assert response.is_success and '"status":4' not in response.text, (path, response.text)
    return skipped_paths


def test_every_example_succeeds_unchanged(start_replica):
    # These need an id from an earlier response, a minute of training, or a second snapshot.
    assert run_examples(start_replica(run_jobs=False)) == {
        "/lists/{id}",
        "/lists/{id}/verdicts/{company}",
        "/jobs/{id}",
        "/jobs/build",
        "/snapshots/rollback",
    }
