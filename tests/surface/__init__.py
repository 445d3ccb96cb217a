"""Lists what is public, so that a change shows in a diff. `python -m tests.surface` writes it."""

from pathlib import Path

from tests.surface import commands, names, openapi, protocols

PARTS = {
    "python": names.describe,
    "commands": commands.describe,
    "protocols": protocols.describe,
    "openapi": openapi.describe,
}


def listed_at(part):
    return Path(__file__).with_name(f"{part}.txt")
