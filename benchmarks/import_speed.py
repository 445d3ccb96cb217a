"""Writes a made-up ChatGPT export, and imports it into SQLite with the omstore command."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.synthetic import Writer


def conversation(writer: Writer, sentences: list[str], number: int) -> dict:
    """Twenty turns: questions of about 100 characters, and answers of about 1,000."""
    ids = [f"{number:08x}-0000-4000-8000-{turn:012x}" for turn in range(20)]
    mapping = {}
    for turn, id in enumerate(ids):
        text = " ".join(writer.random.choices(sentences, k=10 if turn % 2 else 1))
        message = {
            "id": id,
            "author": {"role": "assistant" if turn % 2 else "user", "name": None, "metadata": {}},
            "create_time": 1.7e9 + number * 100 + turn,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "metadata": {"model_slug": "a-model", "request_id": id},
            "recipient": "all",
        }
        parent = ids[turn - 1] if turn else None
        mapping[id] = {
            "id": id,
            "message": message,
            "parent": parent,
            "children": ids[turn + 1 : turn + 2],
        }
    return {
        "id": f"c{number}",
        "title": f"Chat {number}",
        "mapping": mapping,
        "current_node": ids[-1],
    }


def write_export(path: Path, size: int) -> None:
    writer, number = Writer(), 0
    sentences = [writer.sentence(20) for _ in range(5000)]
    with path.open("w") as file:
        while file.tell() < size:
            file.write(
                ("," if number else "[") + json.dumps(conversation(writer, sentences, number))
            )
            number += 1
        file.write("]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    with tempfile.TemporaryDirectory() as folder:
        write_export(
            path := Path(folder, "conversations.json"), parser.parse_args().megabytes * 10**6
        )
        command = [
            sys.executable,
            "-m",
            "omstore",
            "import",
            path,
            "--url",
            f"{folder}/m.db",
            "--json",
        ]
        began = time.perf_counter()
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        seconds = time.perf_counter() - began
    count, usage = report["added"]["message"], resource.getrusage(resource.RUSAGE_CHILDREN)
    # That of the larger of the command's two processes.
    megabytes = usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 1000)
    print(
        f"{count:,} messages in {seconds:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} s of CPU):"
    )
    print(f"{count / seconds:,.0f} a second, in at most {2 * megabytes:.0f} MB of memory")


if __name__ == "__main__":
    main()
