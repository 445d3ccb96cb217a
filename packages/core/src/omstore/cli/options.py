"""The options that the commands share."""

from typing import Annotated, Any

import typer

from omstore.cli.output import warn
from omstore.config import configured_url
from omstore.errors import InvalidInputError
from omstore.memory import Memory
from omstore.models.options import Options
from omstore.storage.opening import is_missing

DEFAULT_FILE = "omstore.db"

Url = Annotated[str | None, typer.Option(help="The store. By default the configured one.")]
Tenant = Annotated[str, typer.Option(help="The organization.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Scope = Annotated[str, typer.Option(help="resource, thread or organization.")]
Vectors = Annotated[str | None, typer.Option(help="The vector store's URL.")]
Embedder = Annotated[str | None, typer.Option(help="local or openai:NAME.")]


def store_url(url: str | None) -> str:
    if url == "":  # An unset shell variable, which must not send a command to another store.
        raise InvalidInputError("The store's URL is empty.")
    if chosen := url or configured_url():
        return chosen
    warn(f"No store is configured, so this uses {DEFAULT_FILE}. Choose another with --url.")
    return DEFAULT_FILE


def open_memory(
    url: str | None,
    tenant: str,
    scope: Any = "resource",
    *,
    may_create: bool = False,
    **arguments: Any,
) -> Memory:
    """A look, a deletion or an export must not seem to succeed in a file that a typo made."""
    chosen = store_url(url)
    if not may_create and is_missing(chosen):
        raise InvalidInputError(f"There is no store at {chosen}.")
    options = Options(background=False, scope=scope)
    return Memory(chosen, tenant=tenant, options=options, **arguments)


def confirm(question: str, yes: bool) -> None:
    if not yes:
        typer.confirm(question, abort=True, err=True)
