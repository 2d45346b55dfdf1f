"""Runs the examples in README.md and docs/*.md against a service with a small demo market.

- A `python` block is executed. The blocks of one page share a namespace.
- In an `sh` block, query commands and `curl` requests to loopback port 8000 are executed and must succeed.
  Other `peerscope` commands only have their options checked. Other programs are ignored.
- A `json` block directly after an `sh` block shows the output of its last command. Values differ between
  builds, so only field names and types are compared. It may omit fields.
- A block fenced as `sh skip` or `python skip` is ignored.

The working directory contains `companies.csv` and `portfolio.csv`.
"""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from servers import find_program
from typer.main import get_command

from peerscope import demo
from peerscope.cli import app
from peerscope.services.query_types import QUERY_TYPES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DEMO_URL_PATTERN = re.compile(r"(?:http://)?(?:localhost|127\.0\.0\.1):8000\b")
PEERSCOPE_COMMAND_PATTERN = re.compile(r"(?:\w+=\S+ +)*(?:\S*/)?peerscope +(?P<arguments>.*)", re.DOTALL)
QUERY_COMMANDS = (*QUERY_TYPES, "batch")


def split_commands(script):
    """Yield the commands of `script`. `bash -n` finds their ends, since quotes and heredocs span lines."""
    command = ""
    for line in script.replace("\\\n", "").splitlines(keepends=True):
        command += line
        if not subprocess.run(["bash", "-n"], input=command, text=True, capture_output=True).stderr:
            yield command.strip()
            command = ""
    assert not command, f"Incomplete command: {command}"


def run_curl(command):
    find_program("curl")
    wrapper = 'curl() { command curl -q --silent --show-error --fail-with-body --noproxy "*" "$@"; }'
    process = subprocess.run(["bash", "-o", "pipefail", "-c", f"{wrapper}\n{command}"], capture_output=True)
    stdout = process.stdout.decode(errors="replace")
    assert process.returncode == 0, f"{command}\n{stdout}{process.stderr.decode()}"
    # /batch responds with 200 even if its items fail.
    assert not re.search(r'"status": ?[45]\d\d', stdout), f"{command}\n{stdout}"
    return stdout


def assert_valid_options(arguments):
    command = get_command(app)
    tokens = shlex.split(re.split(r" [|&>;]", arguments)[0], comments=True)
    while hasattr(command, "commands") and tokens and not tokens[0].startswith("-"):
        assert tokens[0] in command.commands, f"peerscope {arguments}: no command {tokens[0]}"
        command = command.commands[tokens.pop(0)]
    valid_options = {
        "--help",
        *(name for param in command.params for name in param.opts + param.secondary_opts),
    }
    for token in tokens:
        if token.startswith("--"):
            assert token.partition("=")[0] in valid_options, f"peerscope {arguments}: no option {token}"


def assert_same_structure(documented, actual, path="response"):
    if documented is None or actual is None:
        return
    json_types = {float if type(value) is int else type(value) for value in (documented, actual)}
    assert len(json_types) == 1, f"{path} is {actual!r}, which differs in type from {documented!r}"
    if isinstance(documented, dict):
        for name, value in documented.items():
            assert name in actual, f"{path} has no {name}"
            assert_same_structure(value, actual[name], f"{path}.{name}")
    elif isinstance(documented, list) and actual:
        for item in documented:
            assert_same_structure(item, actual[0], f"{path}[]")


@pytest.fixture
def run_examples(run_cli, service, tmp_path):
    """A function that runs the examples in a Markdown text, and returns how many it executed."""
    demo.write_dataset(tmp_path, size=30)
    (tmp_path / "portfolio.csv").write_text("name\nPaylark\nVoltwren\n")

    def run_shell_command(command):
        """Return the stdout of `command`, or None if it was not executed."""
        if command.startswith("curl ") and DEMO_URL_PATTERN.search(command):
            return run_curl(DEMO_URL_PATTERN.sub(service.url, command))
        if match := PEERSCOPE_COMMAND_PATTERN.fullmatch(command):
            has_remote_url = "--url" in command and not DEMO_URL_PATTERN.search(command)
            if match["arguments"].startswith(QUERY_COMMANDS) and not has_remote_url:
                return run_cli(DEMO_URL_PATTERN.sub(service.url, match["arguments"])).out
            assert_valid_options(match["arguments"])
        return None

    def run_code_blocks(markdown):
        namespace, output, executed_count = {}, None, 0
        for block in MarkdownIt().parse(markdown):
            previous_output, output = output, None
            if block.info == "python":
                exec(DEMO_URL_PATTERN.sub(service.url, block.content), namespace)
                executed_count += 1
            elif block.info in ("sh", "bash"):
                for command in filter(None, split_commands(block.content)):
                    output = run_shell_command(command)
                    executed_count += output is not None
            elif block.info == "json" and previous_output is not None:
                assert_same_structure(json.loads(block.content), json.loads(previous_output))
        return executed_count

    return run_code_blocks


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_examples_succeed(run_examples, page):
    executed_count = run_examples(page.read_text())
    assert executed_count or page.name not in ("api.md", "client.md")


@pytest.mark.parametrize(
    ("markdown", "expected_message"),
    [
        ("```sh\ncurl localhost:8000/similar -d '{\n  \"seeds\": []}'\n```", "422"),
        ("```sh\ncurl localhost:8000/batch -d '{\"requests\": [{}]}'\n```", "422"),
        ("```sh\npeerscope similar \\\n  Nobody\n```", "Nobody"),
        ("```sh\npeerscope keys create me --colour red\n```", "no option --colour"),
        ("```sh\npeerscope keys make me\n```", "no command make"),
        ('```sh\ncurl localhost:8000/healthz\n```\n\n```json\n{"state": "ok"}\n```', "has no state"),
        ('```sh\ncurl localhost:8000/healthz\n```\n\n```json\n{"status": 1}\n```', "type from 1"),
        ("```python\nassert False, 'executed'\n```", "executed"),
    ],
)
def test_incorrect_example_fails(run_examples, markdown, expected_message):
    with pytest.raises(AssertionError, match=expected_message):
        run_examples(markdown)
