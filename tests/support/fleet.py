"""Workers in processes of their own, and what the notes must hold once they are done."""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from omstore import Memory, Options
from omstore.plugin import hookimpl
from omstore_conformance.scripted import echo_facts

ROOT = Path(__file__).parents[2]
OPTIONS = {"observe_at_tokens": 20, "generate_title": False, "lease_seconds": 2}
"""Every message of `say` makes its resource due."""


def model(request):
    """Notes each word that starts with "fact", in the time that OMSTORE_TEST_DELAY gives."""
    time.sleep(float(os.environ.get("OMSTORE_TEST_DELAY", 0)))
    said = re.findall(r"fact\w+", request.prompt)
    if request.purpose != "observe":
        return echo_facts(request)
    notes = "\n".join(f"The user mentioned {fact} in passing" for fact in said)
    return f"<notes>\n{notes or 'NONE'}\n</notes>"


@hookimpl
def omstore_model(prefix, name):
    return model if prefix == "fleet" else None


def open_memory(url, **arguments):
    return Memory(url, model=model, options=Options(background=False, **OPTIONS), **arguments)


def say(memory, resource, fact):
    text = f"{fact} " + "one two three four five " * 4
    memory.thread(f"of {resource}", resource_id=resource).add("user", text, id=fact)


def facts_noted(memory):
    """How often each fact stands in the notes of any tenant."""
    tenants = map(memory.tenant, memory.tenants())
    notes = [
        note.text
        for tenant in tenants
        for resource in tenant.resources(limit=1000).items
        for note in tenant.notes.list(resource)
    ]
    return Counter(re.findall(r"fact\w+", " ".join(notes)))


def start_worker(url, folder, *flags, delay=0):
    """`omstore worker`, with the options and the model of this module."""
    settings = "".join(f"{name} = {str(value).lower()}\n" for name, value in OPTIONS.items())
    if not (info := folder / "fleet-1.dist-info").exists():
        info.mkdir()
        (info / "METADATA").write_text("Name: fleet\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[omstore.models]\nfleet = {__name__}")
        (folder / "omstore.toml").write_text(f'model = "fleet:facts"\n[options]\n{settings}')
    return subprocess.Popen(
        [sys.executable, "-m", "omstore", "worker", *flags],
        cwd=folder,
        env=environment(url, delay, folder),
        stderr=subprocess.PIPE,
        text=True,
    )


def environment(url, delay, *paths):
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, (ROOT, *paths))),
        "OMSTORE_URL": str(url),
        "OMSTORE_TEST_DELAY": str(delay),
    }
