import json
import re
import subprocess
import sys
from enum import Enum

from hypothesis import example, given
from hypothesis import strategies as st

from omstore import count_tokens
from omstore.values.checks import check_count, check_id
from omstore.values.codec import decode, encode, encode_floatless
from omstore.values.secrets import redact
from omstore.values.tokens import first_tokens, split_tokens

texts = st.text(st.sampled_from("aB1 \n\t\xa0'.s猫é"), max_size=60) | st.text()


@given(texts.filter(str.strip))
def test_counting_and_cutting_agree(text):
    pieces = split_tokens(text, 1)
    assert ("".join(pieces), len(pieces)) == (text, count_tokens(text))
    assert count_tokens(first_tokens(text, 3)) == min(3, len(pieces))


def test_dense_text_counts_for_more_than_a_quarter_of_its_length():
    for text in (json.dumps({"id": 12345, "ok": [1, 2]}), "我住在上海", "## 2024-03-08\n- 3 km"):
        assert count_tokens(text) > len(text) / 3


def test_a_password_is_removed_however_it_is_written():
    url = "postgres://ada:p%40ss/word@localhost/db?token=abc123"
    assert redact(f"{url} p@ss/word", url) == "postgres://ada:***@localhost/db?token=*** ***"


_strings = st.text(st.characters(exclude_categories=())).filter(
    lambda text: not re.search("[\ud800-\udbff][\udc00-\udfff]", text)
)


def _json(scalars):
    return st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(_strings, inner))


@given(_json(st.none() | st.booleans() | st.integers() | _strings))
@example(["\udc00", "\ud800x", "\0\x1f\x7f\u2028", 10**40])
def test_both_encoders_give_the_same_text(value):
    assert encode_floatless(value) == encode(value)


@given(_json(st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _strings))
@example([-0.0, 1e22, 5e-324, 1.7976931348623157e308, 10**40, "\udc00", {"\ud800": 1.0}])
def test_decoding_gives_back_exactly_what_was_encoded(value):
    assert repr(decode(encode(value))) == repr(value)


def test_ids_and_counts_reach_drivers_as_plain_values():
    name = check_id(Enum("Name", {"ADA": "ada"}, type=str).ADA, "id")
    two = check_count(Enum("Number", {"TWO": 2}, type=int).TWO, "limit")
    assert (f"{name}/{two}", type(name), type(two)) == ("ada/2", str, int)


def test_a_fork_waits_for_the_thread_that_is_importing_the_stemmer():
    program = """
import os, signal, sys, threading
from omstore.values.words import stem

importing, forking = threading.Event(), threading.Event()

def pause(event, arguments):
    if event == "import" and arguments[0] == "snowballstemmer.basestemmer":
        importing.set()
        forking.wait()

sys.addaudithook(pause)
os.register_at_fork(before=forking.set)
threading.Thread(target=stem, args=["walking"]).start()
importing.wait()
if not os.fork():
    signal.alarm(20)
    os._exit(stem("running") != "run")
sys.exit(os.wait()[1] != 0)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
