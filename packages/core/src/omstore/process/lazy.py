"""Names that a module offers, but imports only on first use."""

import ast
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any


def lazy_getattr(namespace: dict[str, Any]) -> Callable[[str], Any]:
    """A module's `__getattr__`, for the names that it imports under `if TYPE_CHECKING`.

    They are then listed once, for type checkers and for programs.
    """

    @cache
    def modules() -> dict[str, str]:
        source = namespace["__loader__"].get_source(namespace["__name__"])
        return {
            alias.name: node.module
            for block in ast.parse(source).body
            if isinstance(block, ast.If)
            for node in block.body
            if isinstance(node, ast.ImportFrom) and node.module
            for alias in node.names
        }

    def find(name: str) -> Any:
        if name == "__all__":
            return list(modules())
        if name.startswith("__") or name not in modules():
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        namespace[name] = value = getattr(import_module(modules()[name]), name)
        return value

    return find
