import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from omstore import count_tokens
from omstore.text.tokens import first_tokens, split_tokens

texts = st.text(st.sampled_from("aB1 \n\t\xa0'.s猫é"), max_size=60) | st.text(
    st.characters(max_codepoint=0x6FF)
)


@given(texts.filter(str.strip))
def test_counting_and_cutting_agree(text):
    pieces = split_tokens(text, 1)
    assert "".join(pieces) == text
    assert (
        len(pieces) == count_tokens(text) if text.isascii() else len(pieces) <= count_tokens(text)
    )
    assert first_tokens(text, count_tokens(text)) == text
    assert count_tokens(first_tokens(text, 3)) <= 3


def test_dense_text_counts_for_more_than_a_quarter_of_its_length():
    for text in (json.dumps({"id": 12345, "ok": [1, 2]}), "我住在上海", "## 2024-03-08\n- 3 km"):
        assert count_tokens(text) > len(text) / 3


# Each text with its count by OpenAI's o200k_base.
OTHER_LANGUAGES = {
    "cy": (
        "Es i i'r farchnad ddoe gyda fy ffrindiau a phrynon ni lawer o ffrwythau. Hoffwn "
        "deithio i Gaerdydd y mis nesaf.",
        41,
    ),
    "xh": (
        "Izolo ndiye emarikeni nabahlobo bam sathenga iziqhamo ezininzi. Ndingathanda "
        "ukuya eKapa kwinyanga ezayo.",
        32,
    ),
    "eu": (
        "Atzo azokara joan nintzen lagunekin eta fruta asko erosi genuen. Datorren hilean"
        " Bilbora joan nahi nuke.",
        35,
    ),
    "yo": ("Mo lọ sí ọjà lánàá pẹ̀lú àwọn ọ̀rẹ́ mi, a sì ra ọ̀pọ̀lọpọ̀ èso.", 33),
    "ug": ("مەن تۈنۈگۈن دوستلىرىم بىلەن بازارغا بېرىپ نۇرغۇن مېۋە سېتىۋالدىم.", 30),
    "pa": ("ਮੈਂ ਕੱਲ੍ਹ ਆਪਣੇ ਦੋਸਤਾਂ ਨਾਲ ਬਾਜ਼ਾਰ ਗਿਆ ਅਤੇ ਬਹੁਤ ਸਾਰੇ ਫਲ ਖਰੀਦੇ।", 28),
    "chr": ("ᎣᏏᏲ ᏙᎯᏧ ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ", 48),
    "sw": (
        "Jana nilienda sokoni na marafiki zangu na tulinunua matunda mengi sana. "
        "Ningependa kusafiri kwenda Mombasa.",
        34,
    ),
    "am": ("ትላንት ከጓደኞቼ ጋር ወደ ገበያ ሄጄ ብዙ ነገሮችን ገዛሁ። የአየሩ ሁኔታ በጣም ጥሩ ነበር።", 103),
    "id": (
        "Kemarin saya pergi ke pasar bersama teman-teman dan membeli banyak buah. Saya "
        "ingin berlibur ke Yogyakarta bulan depan, tetapi pekerjaan di kantor belum "
        "selesai.",
        33,
    ),
    "fi": (
        "Kävin eilen ystävieni kanssa torilla ja ostimme paljon hedelmiä. Haluaisin "
        "matkustaa ensi kesänä Lappiin, mutta työt ovat vielä kesken.",
        41,
    ),
}
ENGLISH = {
    "prose": (
        "Yesterday I went to the market with my friends, and we bought a lot of fruit. I "
        "would like to travel to the coast next month, but the work at the office is not "
        "finished.",
        39,
    ),
    "code": (
        "def load_settings(path):\n    with open(path) as file:\n        return "
        'json.load(file).get("settings", {})\n',
        24,
    ),
    "json": (
        '{"name": "search_flights", "arguments": {"origin": "Boston", "date": '
        '"2024-05-20", "passengers": 2}}',
        35,
    ),
    "numbers": (" ".join(map(str, range(500))), 999),
}


@pytest.mark.parametrize(("text", "real"), OTHER_LANGUAGES.values(), ids=OTHER_LANGUAGES)
def test_the_estimate_errs_high_outside_english(text, real):
    assert real <= count_tokens(text) <= 1.7 * real


@pytest.mark.parametrize(("text", "real"), ENGLISH.values(), ids=ENGLISH)
def test_the_estimate_is_close_for_english_and_code(text, real):
    assert 0.95 * real <= count_tokens(text) <= 1.35 * real


@given(st.text(st.sampled_from("aiknthe ሁ😀"), max_size=60), st.integers(0, 20))
def test_a_start_has_no_more_tokens_than_were_asked_for(text, count):
    assert count_tokens(first_tokens(text, count)) <= count
