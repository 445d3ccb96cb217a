"""Finds an object of the application's by its name, `module:attribute`."""

import importlib
import re
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from omstore.errors import ConfigError
from omstore.process.child_processes import no_fork


def is_reference(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", text))


def import_named(reference: str, folder: Path, source: str) -> Any:
    """Looks in `folder` and then on `sys.path`. `source` says in an error who named it.

    Raises:
        ConfigError: If the module cannot be imported, or lacks the attribute.
    """
    name, _, attributes = reference.partition(":")
    with no_fork:
        sys.path.insert(0, str(folder))
        try:
            module = _running_script(name) or importlib.import_module(name)
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise ConfigError(f"{source}: cannot import {name}. {problem}") from error
        finally:
            sys.path.remove(str(folder))
    try:
        return reduce(getattr, attributes.split("."), module)
    except AttributeError:
        raise ConfigError(
            f"{source}: {name} has no {attributes}. It must be defined before it is used."
        ) from None


def _running_script(name: str) -> ModuleType | None:
    """The main module, if that is the one meant. Importing it would run the program twice."""
    main = sys.modules["__main__"]
    if main.__spec__:
        return main if main.__spec__.name == name else None
    if (script := getattr(main, "__file__", None)) is None:
        return None
    files = (Path(folder, *name.split(".")).with_suffix(".py") for folder in sys.path)
    found = next(filter(Path.is_file, files), None)
    return main if found and found.resolve() == Path(script).resolve() else None
