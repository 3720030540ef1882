"""Passwords, keys and tokens: by a vendor's prefix, by the word before them, or by their column's name."""

import re
from collections.abc import Collection, Iterator, Sequence

from clew.clean.detection.finders import Finder, Hint, Span, whole
from clew.model.vocabulary import ValueType

# Each prefix, with what follows it.
_TOKENS = {
    "A[KS]IA": "[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    "gh[pousr]_": "[A-Za-z0-9]{30,}",
    "github_pat_": r"\w{22,}",
    "glpat-": r"[\w-]{20,}",
    "xox[abeprs]-": r"[0-9][\w-]{9,}",  # Slack
    r"hooks\.slack\.com/services/": r"[\w/]{20,}",
    "[sr]k_(?:live|test)_": "[A-Za-z0-9]{16,}",  # Stripe
    "whsec_": "[A-Za-z0-9+/=]{24,}",
    "sk-": r"(?:(?:proj|ant|svcacct)-[\w-]{32,}|[A-Za-z0-9]{32,})",
    "AIza": r"[\w-]{35,}",  # Google
    r"SG\.": r"[\w-]{22}\.[\w-]{43,}",  # SendGrid
    "(?:npm|hf)_": "[A-Za-z0-9]{34,}",
    "pypi-AgE": r"[\w-]{50,}",
    "clew_": r"(?=[\w-]{0,42}[A-Z])[\w-]{43}(?![\w-])",
    "eyJ": r"[\w-]{8,}\.[\w-]{8,}\.[\w-]*",  # a JSON Web Token
}
_WORDS = (
    "pass(?:word|wd|wort|phrase)|pwd|kennwort|contraseña|mot de passe|secret|token"
    "|(?:api|access|private|account)[ _-]?key"
)
_VALUE = r"""(?:[^\s"'&]|&(?!\w+=))"""  # up to a URL's next parameter
_PATTERNS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?<![\w-])(?P<secret>{'|'.join(prefix + rest for prefix, rest in _TOKENS.items())})",
        r"(?s)(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{1,40}-----|\Z))",
        r"(?i)\bcv[vc]2?(?: is |[ :=]{1,3})(?P<secret>[0-9]{3,4})\b",
        r"://[^\s:/@]{0,200}:(?P<secret>[^\s/]{1,200})@[\w\[]",
        r"\b(?:[Bb]earer|Authorization: Basic) (?P<secret>(?=[\w.~+/-]{0,40}[0-9=])[\w.~+/-]{16,}=*)",
    )
]
_STATED = re.compile(
    rf"""(?P<word>{_WORDS})(?:[ _-]?key)?["']?(?P<link> ?[:=]\s{{0,4}}| (?:is|was):?\s{{1,4}})"""
    rf"""(?:"(?P<double>[^"\n]{{4,200}})"|'(?P<single>[^'\n]{{4,200}})'|(?P<bare>{_VALUE}{{4,}}))""",
    re.IGNORECASE,
)
_NAME = re.compile(
    r"(?:^| )(?:pass(?:word|wd|wort|phrase)|pwd|kennwort|contraseña|mot de passe|cv[vc]"
    r"|(?:api|secret|private|secret access) ?key|(?:client|api|app|shared|totp|webhook) ?secret"
    r"|(?:api|access|refresh|auth|bearer|session|reset) ?token)(?: hash)?$|^secret$"
)
_NO_SECRET = re.compile(
    r"(?i)\W*|[01yntf]|yes|no|true|false|none|null|nan|n/a|unknown|[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T].*)?"
    r"|\[(?:masked|withheld)\b.*"
)
_ADDRESS = re.compile(r"https?://.*|[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}")
_LEAST_TOKEN, _LEAST_PASSWORD = 12, 6


def _hint(names: Sequence[str], _: Collection[ValueType]) -> Hint:
    return Hint.NAMED if any(map(_NAME.search, names)) else Hint.NONE


def _sieve(hint: Hint) -> str:
    if hint is Hint.NAMED:
        return r"\S"
    marks = r"PRIVATE KEY|://[^ /]*:[^ /]+@|[Bb]earer |: Basic |(?i:cv[vc])"
    return f"{'|'.join(_TOKENS)}|{marks}|(?i:{_WORDS})"


def _spans(text: str, hint: Hint, _: str | None) -> Iterator[Span]:
    if hint is Hint.NAMED and not _NO_SECRET.fullmatch(text.strip()):
        yield whole(text)
        return
    for pattern in _PATTERNS:
        yield from (found.span("secret") for found in pattern.finditer(text))
    for found in _STATED.finditer(text):
        group = next(name for name in ("double", "single", "bare") if found[name])
        value = found[group].rstrip(".,;)") if group == "bare" else found[group]
        if _is_secret(found["word"].lower(), found["link"], value, quoted=group != "bare"):
            yield found.start(group), found.start(group) + len(value)


def _is_secret(word: str, link: str, value: str, *, quoted: bool) -> bool:
    """Tells "password: hunter2" from "password: forgotten", and "secret: 2nd edition" from a key."""
    if _NO_SECRET.fullmatch(value):
        return False
    if not word.startswith(("pass", "pwd", "kenn", "contra", "mot")):
        return len(value) >= _LEAST_TOKEN and " " not in value and bool(re.search("[0-9]|[a-z][A-Z]", value))
    if link == "=" or (quoted and ":" in link):
        return True
    if _ADDRESS.fullmatch(value):
        return False
    return len(value) >= _LEAST_PASSWORD and bool(re.search(r"[0-9@#$%^*_+]|[a-z][A-Z]|!.", value))


FINDER = Finder(_hint, _sieve, _spans)
