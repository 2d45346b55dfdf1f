from running import run_cli, service, unsafe_company  # noqa: F401
