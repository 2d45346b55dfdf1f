"""The `keys` commands."""

from typing import Annotated

from typer import Argument, Option, Typer

from peerscope.cli.console import print_diagnostic, print_result, print_table
from peerscope.cli.context import open_store

app = Typer(no_args_is_help=True, help="Create, list and revoke API keys.")


@app.command("create")
def create_key(
    name: Annotated[str, Argument(help="The user or application that will use the key.")] = "unnamed",
    scope_values: Annotated[
        list[str] | None,
        Option("--scope", help="read (the default), write or admin. Each includes the previous ones."),
    ] = None,
    rate: Annotated[int, Option(min=1, max=10**9, help="Requests per minute, per replica.")] = 6000,
    workspace: Annotated[
        str | None, Option(help="Keys in one workspace share saved lists. Defaults to a private workspace.")
    ] = None,
) -> None:
    """Create a key. Its secret is printed once, as the only text on stdout."""
    scopes = [*value.replace(",", " ").split() for value in scope_values or ["read"]]
    with open_store() as (_, store):
        key, secret = store.keys.create_key(name, scopes, rate, workspace)
    print_diagnostic(
        f"Key {key.id} has the scopes {', '.join(key.scopes)}. Save its secret, which is not stored:"
    )
    print_result(secret)


@app.command("list")
def list_keys(
    include_revoked: Annotated[bool, Option("--all", help="Include revoked keys.")] = False,
) -> None:
    """List keys, without their secrets."""
    with open_store() as (_, store):
        keys = store.keys.list_keys(include_revoked=include_revoked)
    print_table(
        ("id", "name", "scopes", "a minute", "workspace", "created", "revoked" if include_revoked else ""),
        (
            (key.id, key.name, ",".join(key.scopes), key.rate, key.workspace, key.created, key.revoked)
            for key in keys
        ),
    )


@app.command("revoke")
def revoke_key(key: Annotated[str, Argument(help="The key's id, name or secret.")]) -> None:
    """Revoke a key, including on running servers."""
    with open_store() as (_, store):
        revoked_key = store.keys.revoke_key(key)
    print_result(f"Revoked key {revoked_key.id} ({revoked_key.name}).")
