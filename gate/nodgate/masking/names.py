"""Which keys, variables and options are named like a secret."""

import re
from functools import lru_cache

# How such a name can end, in lower case. Cheap to search for, and confirmed by `names_secret`.
ENDINGS = "pass(?:word|wd|phrase)?|pwd?|secret|token|key|auth(?:orization)?|credential|cookie|sig(?:nature)?|mnemonic"

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_SECRET = re.compile(
    r"""(?: pass_?(?:word|wd|phrase) | secret | token | authorization | credential | cookie | mnemonic | seed_phrase
          | (?:api|access|secret|private|signing|encryption|master|license|auth|account|app|subscription)_?key
          | (?:^|_)(?:pass|pw|auth|(?:ssh|require|store|key)pass|masterauth) | _pwd
          | secret_(?:key_base|value|string)
        )s?$""",
    re.VERBOSE,
)
# Counts, cursors, switches and the names of stored secrets, which only borrow the word.
_HARMLESS = re.compile(
    r"""(?:^|_)(?:max|min|num|total|input|output|prompt|completion|cached|reasoning|budget)_(?:\w+_)?tokens?$
      | (?:^|_)(?:page|next|continuation|pagination|sync|stop|eos|bos|pad|from|to)_token$
      | (?:^|_)(?:no|has|use|is|ask|skip|proxy_pass$|first_pass$|second_pass$)(?:_|$)
      | (?:^|_)(?:existing(?:_\w+)?|pull|tls|set|update|remove|from)_secrets?$ | ^user_signingkey$""",
    re.VERBOSE,
)
_ENDING = re.compile(f"{ENDINGS}|phrase")
_LONGEST = 80
_SECRET_SETTING = re.compile(r"_(?:KEY|SALT)\Z|\Apypi-token\.|\A(?:github|gitlab)-(?:oauth|token)\.|-authtoken\Z")
_SWITCH = re.compile(r"--(?:with|show|print|reset|rotate|delete|revoke|generate|prompt|change|include|clear)-")
_GENERATED = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{16,200}={0,2}")
# A bare `token` or `auth` is as often a word of a text, or a task.
_CHOSEN = re.compile(r"pass|pw|secret|phrase|mnemonic|key|[a-z][_.-]?token\Z", re.IGNORECASE)
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SAYABLE = re.compile(r"(?=.*[aeiouy])(?!.*(?:[^aeiouy]{5}|q[^ul]|[jxzq][jzqkvwg]|[cfghkvw][jqxz]))[a-z]{3,}", re.I)
# What is done to a stored secret that needs only its name.
_VERBS = "get|read|access|describe|show|delete|remove|rm|destroy|purge|restore|rotate|disable|enable"
_ACTS_ON_STORED = re.compile(
    rf"(?:\A|_)(?:(?:{_VERBS})_secrets?|secrets?(?:_?manager)?(?:_versions?)?_(?:{_VERBS}))(?:_|\Z)"
)
_STORES = re.compile(r"(?:\A|_)(?:(?:set|put|add|create|update|store)_(?:\w+_)?secret|secrets?_(?:set|put))(?:_|\Z)")
_RESOURCE = re.compile(r"(?:[a-z]+\d{0,2}|[A-Z]+\d{0,2})(?:[-_/.:](?:[A-Za-z]+\d{0,2}|\d{1,4}))+")


def names_secret(name: str) -> bool:
    return _names_secret(name[-_LONGEST:])


@lru_cache(maxsize=1024)
def _names_secret(name: str) -> bool:
    if not _ENDING.search(name.lower()):
        return False
    words = _words(name)
    return bool(_SECRET.search(words)) and not _HARMLESS.search(words)


def _words(name: str) -> str:
    return _WORD_BREAK.sub("_", name).strip("_").lower()


def names_setting(name: str) -> bool:
    """Whether a program's stored setting of this name is a secret."""
    if name.startswith(("alias.", "pager.")):
        return False
    return names_secret(name) or bool(_SECRET_SETTING.search(name[-_LONGEST:]))


def may_be_switch(option: str) -> bool:
    """As in `--show-token HOST` and `--reset-password USER`."""
    return bool(_SWITCH.match(option))


def looks_generated(value: str) -> bool:
    return len(value) <= 202 and bool(_GENERATED.fullmatch(value))


def is_gibberish(word: str) -> bool:
    """Nobody names a variable or a folder so: it is long, falls into many parts, and less than half can be said."""
    parts = _NAME_PART.findall(word[:_LONGEST])
    length, has_lower = sum(map(len, parts)), word != word.upper()
    if length < 12 or len(parts) < 4 + 3 * word.count("_", 0, _LONGEST):
        return False
    said = (part for part in parts if _SAYABLE.fullmatch(part) and not (has_lower and part.isupper() and part[5:]))
    return 2 * sum(map(len, said)) < length


def is_name_of_secret(name: str, value: str, action: str) -> bool:
    """`secret` may mean a secret or its name. Only an action such as `delete_secret` says that it is the name."""
    if name.lstrip("-").lower() not in ("secret", "secrets") or len(value) > 200:
        return False
    is_name = bool(_RESOURCE.fullmatch(value)) or value.isalpha()
    return is_name and bool(_ACTS_ON_STORED.search(_words(action[-_LONGEST:])))


def stores_secret(tool: str) -> bool:
    return bool(_STORES.search(_words(tool[-_LONGEST:])))


def names_phrase(name: str) -> bool:
    """Whether a person chose the secret, so that it may be several words."""
    return bool(_CHOSEN.search(name))
