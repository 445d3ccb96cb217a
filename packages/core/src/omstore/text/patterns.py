"""Compiles the rules for English phrases."""

import re


def phrases(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Matches in any letter case, and with either kind of apostrophe."""
    return re.compile(pattern.replace("'", "['’]"), re.IGNORECASE | flags)
