from running import run_cli, service  # noqa: F401
