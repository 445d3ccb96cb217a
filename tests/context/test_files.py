import base64
import json
import zlib

import pytest

from omstore import count_tokens
from tests.support.conversations import call, result, text

CONTRACT = " ".join(f"Clause {number} says that a fee is due." for number in range(8000))


def encoded(content):
    return base64.b64encode(content).decode()


def document(content):
    source = {"type": "base64", "media_type": "application/pdf", "data": encoded(content)}
    return {"type": "document", "source": source, "title": "report.pdf"}


def pdf(pages, *, compressed=False, padding=0):
    objects = b"<< /Type /Pages >>" + b"<< /Type /Page /Parent 1 0 R >>" * pages
    if compressed:
        objects = b"<< /Type /ObjStm >>\nstream\n" + zlib.compress(objects) + b"\nendstream"
    return document(b"%PDF-1.7\n" + objects + bytes(padding))


def text_file(content):
    data = f"data:text/plain;base64,{encoded(content.encode())}"
    return {"type": "file", "file": {"filename": "contract.txt", "file_data": data}}


@pytest.mark.parametrize(
    ("file", "least", "most"),
    [
        (text_file(CONTRACT), count_tokens(CONTRACT), count_tokens(CONTRACT) + 20),
        (pdf(20), 30_000, 60_000),
        (pdf(20, compressed=True), 30_000, 60_000),
        (pdf(1, padding=2_000_000), 1500, 3000),
        (document(bytes(1_000_000)), 20_000, 100_000),
        ({"type": "input_file", "file_id": "file-1"}, 800, 820),
        ({"type": "input_file", "file_data": "not base64 é"}, 800, 820),
    ],
    ids=range(7),
)
def test_a_file_counts_by_its_size(chat, file, least, most):
    chat.add("user", [file, text("Read it.")])
    assert least <= chat.context().tokens <= most


def test_a_file_over_the_limit_keeps_its_start_and_its_end(chat):
    chat.add("user", [text("Read it."), text_file(CONTRACT)])
    chat.add("assistant", "Done.")
    chat.add("user", "What time is it?")
    request = json.dumps(chat.context(max_tokens=2000).to_openai())
    assert len(request) < 10_000 and "Clause 0 " in request and "Clause 7999 " in request


def test_the_default_limit_makes_room_for_the_file_that_is_asked_about(chat):
    chat.add("user", [pdf(90), text("Summarize it.")])
    assert chat.context().messages == chat.messages()


def test_old_files_give_way_as_pictures_do(chat):
    for number in range(15):
        chat.add("user", [pdf(1), text(f"Summarize report {number}.")])
        chat.extend([call(), result(content=[pdf(1)])])
    chat.add("user", "Thanks.")
    request = json.dumps(chat.context().to_anthropic())
    assert request.count('"document"') == 3
    assert request.count("[an earlier file, no longer shown: report.pdf]") == 27
