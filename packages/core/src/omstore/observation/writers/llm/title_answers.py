"""Reads the titles in a model's answer."""

from collections.abc import Sequence
from contextlib import suppress

from omstore.observation.writers.llm import markup
from omstore.observation.writers.llm.answers import Unusable
from omstore.observation.writers.llm.wording import CLAUSE_MARK, is_sentence, share_in
from omstore.text.words import terms

_LONGEST_TITLE = 120


def read_title(text: str, opening: str, *, needs_tags: bool) -> str:
    tagged = markup.sections(text).get("title", [None])[-1]
    first_line = (tagged or text).splitlines()[0].strip(" *#")
    title = first_line.removeprefix("Title:").removeprefix("<title>").strip(" \"'*“”「」>")
    if not 0 < len(title) <= _LONGEST_TITLE or markup.has_tags(title):
        raise Unusable("was no short title")
    share = share_in(title, set(terms(opening)))
    is_prose = is_sentence(title) or (not tagged and CLAUSE_MARK.search(title))
    if (is_prose and share <= 0.5) or (needs_tags and not tagged and not share):
        raise Unusable("was no title of this conversation")
    return title


def read_titles(text: str, openings: Sequence[str]) -> dict[str, str]:
    """The usable titles, by opening."""
    numbered = {str(number): opening for number, opening in enumerate(openings, 1)}
    said = {term for opening in openings for term in terms(opening)}
    titles = {}
    for line in markup.sections(text).get("title", ()):
        number, _, title = (line or "").partition(". ")
        if not (opening := numbered.get(number)):
            continue
        # A word from another thread would outlast that thread's deletion.
        if set(terms(title)) & said <= set(terms(opening)):
            with suppress(Unusable):
                titles[opening] = read_title(f"<title>{title}</title>", opening, needs_tags=True)
    return titles
