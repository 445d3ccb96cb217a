"""Passwords that are known only by their place in a command or a call, such as `mysql -px`."""

import re
from collections.abc import Iterator
from functools import cache

from omstore.text.secrets.text import Span, Text, secret_spans

_ARGUMENT = r"""(\\?"[^"\n]{1,200}+"|'[^'\n]{1,200}+'|[^\s"'`]{1,200}+)"""
_USER_AND_PASSWORD = r"""\(["'][^"'\n]{0,100}+["'], ?("[^"\n]{1,200}+"|'[^'\n]{1,200}+')\)"""
_PAIR = r"(?::| is| are) [\w.@-]{1,99}+(?::| / )(?=[A-Za-z]\S{0,40}\d)(\S{5,200}[^\s.,])"
_WORD = r"[^\s-]\S{0,200}+"
# Up to the end of the line or the next command. A backslash continues the line.
_REST = r"""((?:\\\r?\n|"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[^\n|;&]|[|;&](?![\s&|]))*+)"""


def _after(flags: str) -> str:
    return rf"(?<!\S)(?:{flags})(?:=|[ \t]*+)(?!-){_ARGUMENT}"


def _after_user(flags: str, separator: str) -> str:
    user = rf"[^\s{separator}\"']{{0,100}}+{separator}"
    return (
        rf"(?<!\S)(?:{flags})(?:=|[ \t]*+)(?:\\?[\"']{user}([^\"'\n]{{0,200}}[^\"'\n\\])"
        rf"|{user}(?!//){_ARGUMENT})"
    )


# By the start of a program's name. A flag that is named for a password needs no entry here.
_PROGRAMS = {
    # With a space after -p these ask for the password. Docker's -p is followed by ports.
    ("mysql", "mariadb", "7z", "unrar"): rf"\s-p(?![\d.]++:\d){_ARGUMENT}",
    ("sshpass",): rf"\A[ \t]++-p[ \t]*+{_ARGUMENT}",
    (" login", "mongo"): _after(r"-p(?![ =]?[\d.]++:\d)"),
    ("sqlcmd", "bcp ", "mosquitto_", "zip ", "ipmitool"): _after("-P"),
    ("redis-cli", "valkey-cli"): _after("-a"),
    ("ldap", "generic-password"): _after("-w"),
    ("ssh-keygen",): _after("-N|-P"),
    ("openssl",): _after("-k(?= )|pass:"),
    ("curl",): _after_user("-[A-Za-z]{0,5}?[uU]|--(?:proxy-)?user", ":"),
    ("http ", "https "): _after_user("-a|--auth", ":"),
    ("lftp",): _after_user("-u", ","),
    ("smbclient",): _after_user("-U|--user", "%"),
    ("htpasswd",): rf"\A +-\w{{0,5}}b\w{{0,5}}+(?: {_WORD}){{1,2}} {_ARGUMENT}",
    ("convertto-securestring",): rf"\A(?: -String)? (?!-){_ARGUMENT}",
}
_NAMES = {name: arguments for names, arguments in _PROGRAMS.items() for name in names}
# Each has the word that must be in the lower-case text.
_ELSEWHERE = {
    "redis-cli": rf"redis-cli\b[^\n]{{0,200}}? (?:AUTH|auth) {_ARGUMENT}",
    "freerdp": rf"freerdp[^\n]{{0,200}}? /p:{_ARGUMENT}",
    "cookies": r"""cookies ?= ?\{["'][\w.-]++["']: ?("[^"\n]{1,200}+"|'[^'\n]{1,200}+')""",
    "credentials": rf"(?i:credentials){_PAIR}",
    "login": rf"(?i:login){_PAIR}",
    "sqlplus": r"sqlplus(?: -\w++)? \w++/([^\s@]++)",
    "net user": rf"net user \w++ {_ARGUMENT} /",
    "echo": rf"echo(?: -n)? {_ARGUMENT} ?\| ?"
    r"(?:sudo -k?S|(?:sudo )?(?:ch)?passwd|[^\n|]{0,200}--password-stdin)",
    "auth": rf"(?:auth ?= ?|Auth|\.auth){_USER_AND_PASSWORD}",
    ".login(": rf"\.login{_USER_AND_PASSWORD}",
}

# Most are never needed, and compiling them all would slow the start of every program.
_compiled = cache(re.compile)


def find(text: Text) -> Iterator[Span]:
    has_flags = " -" in text.plain or "\t-" in text.plain
    for name in filter(text.lower.__contains__, _NAMES if has_flags else ()):
        suffix = "" if name.endswith(" ") else r"[\w.-]*+"
        for command in _compiled(re.escape(name) + suffix + _REST).finditer(text.lower):
            start, end = command.span(1)
            arguments = _compiled(_NAMES[name]).finditer(text.plain[start:end])
            yield from ((start + first, start + last) for first, last in secret_spans(arguments))
    for word in filter(text.lower.__contains__, _ELSEWHERE):
        yield from secret_spans(_compiled(_ELSEWHERE[word]).finditer(text.plain))
