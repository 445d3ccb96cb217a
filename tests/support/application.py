"""An application with settings that no flag can give, for the commands' `--app`."""

import subprocess
import sys

SOURCE = """
from omstore import AsyncMemory, Memory, Options

print("Starting the shop.")
settings = {
    "redact": lambda text: text.replace("EMP-204", "[employee]"),
    "options": Options(scope="thread", background=False, observe_after_idle=0),
}
memory = Memory("m.db", tenant="acme", **settings)
awaited = AsyncMemory("m.db", tenant="acme", **settings)

def create():
    return memory

if __name__ == "__main__":
    memory.thread("t", resource_id="ada").add("user", "I am EMP-204 and I live in Lyon.")
"""


def install(folder):
    """Writes the module `shop`, and has it store one message in the tenant acme of m.db."""
    (folder / "shop.py").write_text(SOURCE)
    subprocess.run([sys.executable, "shop.py"], cwd=folder, check=True, capture_output=True)


def omstore(folder, *arguments):
    """Runs the command, which does not have its folder on `sys.path` once it is installed."""
    command = [sys.executable, "-P", "-m", "omstore", *arguments]
    return subprocess.run(
        command, cwd=folder, input="", capture_output=True, text=True, timeout=120
    )
