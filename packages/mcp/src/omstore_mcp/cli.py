"""`omstore mcp`."""

import argparse

from omstore import Memory
from omstore.cli.options import store_url
from omstore_mcp.server import create_server


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "omstore mcp", description="Serve one resource's memory over MCP, on stdio."
    )
    parser.add_argument("--url", help="The store. By default the configured one.")
    parser.add_argument("--tenant", default="default", help="The organization.")
    parser.add_argument("--resource", default="default", help="Whom to remember.")
    parser.add_argument("--model", help="Writes the notes: openai:NAME or anthropic:NAME.")
    parser.add_argument("--embedder", help="Recalls by meaning: local or openai:NAME.")
    parser.add_argument("--vectors", help="The vector store's URL.")
    given = parser.parse_args(arguments)
    settings = {name: getattr(given, name) for name in ("tenant", "model", "embedder", "vectors")}
    with Memory(store_url(given.url), **settings) as memory:
        create_server(memory, given.resource).run("stdio")
