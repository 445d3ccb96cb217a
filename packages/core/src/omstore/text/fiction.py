"""Tells what a user says in earnest from examples, jokes and role-play."""

from omstore.text.patterns import phrases
from omstore.text.sentences import sentence_spans

_OPENING = r"(?:^|(?<=[.!?\n(]))\W{0,4}(?:(?:ok|okay|now|so|and|just|please|haha|lol|no,|nah),? )*"
_SUPPOSITION = phrases(
    r"\b(?:(?:made[- ]up|hypothetical|fictional|fictitious|imaginary|invented|fake|dummy|sample)"
    r" (?:\w+ )?(?:example|scenario|case|situation|person|patient|customer|user|profile|story|bio)"
    r"|hypothetically|not about me|for the sake of (?:argument|example)|as if I (?:was|were)"
    r"|(?:in|for) my (?:novel|story|screenplay)|my character"
    r"|from the (?:point of view|perspective) of)"
    rf"\b|{_OPENING}(?:(?:let's |for example,? )?(?:imagine|suppose|assume|pretend|say)"
    r"(?: that)?,? (?:I|we|my(?! surprise| shock| joy))\b"
    r"|imagine (?:this|the following)\b|what if\b)"
)
_JOKE = phrases(
    rf"{_OPENING}(?:(?:I'm|I am|I was|that was|it was) )?(?:(?:just|only) )?"
    r"(?:kidding|joking|a joke|jk|j/k)\b(?! aside)|[,–—-] (?:just|only) (?:kidding|joking)\b"
)
_PLAY = r"role[- ]?play(?:ing)?"
_STARTS_PLAY = phrases(
    r"\b(?:(?:let's|let us|(?:can|could|shall) (?:we|you)|I(?: want|'d like"
    r"| would like) to|please)"
    rf" (?:\w+ ){{0,3}}{_PLAY}(?! games?)|let's pretend|(?:stay|remain) in character"
    r"|I(?:'ll| will) (?:be|play) [^.!?\n]{1,60}\byou(?:'ll| will| are|'re| play| be)"
    rf"|you(?:'ll| will)? (?:be|play) [^.!?\n]{{1,60}}\bI(?:'ll| will) (?:be|play))\b"
    rf"|{_OPENING}(?:{_PLAY}(?::| with| as)|pretend (?:that )?(?:I'm|I am|we're|we are)\b)"
)
_ENDS_PLAY = phrases(
    rf"\b(?:out of character|(?-i:OOC)|in real life|back to (?:reality|real life|normal)"
    rf"|(?:end|stop|exit|quit|enough|done with) (?:of )?(?:the |this )?(?:{_PLAY}|game|pretending)"
    rf"|(?:{_PLAY}|game)(?: is|'s)? over)\b"
)
_SEARCHED = 2000
"""Characters. Whoever sets a scene or leaves it says so early."""


def starts_play(text: str) -> bool:
    return bool(_STARTS_PLAY.search(text[:_SEARCHED])) and not ends_play(text)


def ends_play(text: str) -> bool:
    return bool(_ENDS_PLAY.search(text[:_SEARCHED]))


def takes_back(text: str) -> bool:
    """Whether it calls the user's previous message a joke."""
    return bool(_JOKE.match(text))


def in_earnest(text: str) -> str:
    """Without what comes before "just kidding", and without an example from its announcement on."""
    start = max((joke.end() for joke in _JOKE.finditer(text)), default=0)
    stop = len(text)
    if supposed := _SUPPOSITION.search(text, start):
        spans = list(sentence_spans(text, start))
        number = next(n for n, (_, end) in enumerate(spans) if end >= supposed.end())
        # At the end of a message, as in "That was a made-up example", it refers to all before it.
        refers_back = number == len(spans) - 1 and _is_disclaimer(text[spans[number][0] :])
        stop = start if refers_back else spans[number][0]
    return text[start:stop].lstrip(",.!? ") if start else text[:stop]


def _is_disclaimer(sentence: str) -> bool:
    return sentence.lower().lstrip("( ").startswith(("that", "this", "it", "all ", "not ", "just "))
