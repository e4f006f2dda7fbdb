"""Signs that a call runs, or acts on, the very text that looks like a secret."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from nodgate.masking.handing import Certainty, handed_in_text
from nodgate.masking.names import names_secret

# Every word after one of these is something that it acts on.
_TAKES_OPERANDS = "rm|rmdir|mv|cp|ln|dd|shred|unlink|truncate|chmod|chown|kill|pkill|killall|tee|find|tar|rsync|scp"
_COMMAND = re.compile(
    rf"""{_TAKES_OPERANDS}|reboot|shutdown|halt|poweroff|mkfs(?:\.\w+)?|wipefs|sudo|doas|su|env|eval|exec|source|xargs
      |(?:ba|z|da|k)?sh|python[\d.]*|perl|ruby|node|php|curl|wget|nc|ssh|cat|echo|touch|sed|awk|git|make|npm|npx|pip
      |7z[arz]?|2to3|docker|kubectl|helm|terraform|systemctl|crontab|iptables|mount|umount|aws|gcloud|psql|mysql|redis-cli
      |drop|delete|update|insert|alter|grant|select|union|flushall|flushdb""",
    re.VERBOSE | re.IGNORECASE,
)
OPERANDS = re.compile(rf"(?<![\w.-])(?:{_TAKES_OPERANDS})[ \t](?:\\\n|[^;&|\n])*")
_EVALUATES = re.compile(
    r"\b(?:eval|xargs|printenv)\b|\$\{!|\$_\b"
    # A dump that is piped to another host is no script.
    r"""|(?:\|\s*+(?!ssh [\w@.][\w@.-]*+ ["']?(?:cat ?>|gzip ?>|psql\b|mysql\b|pg_restore\b))"""
    r"(?:sudo\s++(?:-\w+\s++){0,3})?[\w/]{0,20}?|\b(?=\w+ -c .?\$))sh\b"
)
# These give their words to another shell, or write them where one may read them.
_SPLITS_AGAIN = re.compile(
    r"""\b(?: (?:auto|p|pd|m|ba|z|da|k|c|tc|fi|r|pw)?s?sh|mosh|su|sg|runuser|watch|watchexec|parallel|tmux|screen
            | echo|printf|trap|entr|hyperfine|concurrently|nodemon|foreach|shell|powershell|cmd|wsl|g?make|just|task
            | system(?=\()|popen|subprocess|child_process
            | ansible|(?:heroku|dokku|railway)\s++run )\b | \s-S\b | <<<""",
    re.VERBOSE,
)
# These put any variable into a command, or write them all out.
_TAKES_ALL_VARIABLES = re.compile(
    r"\b(?:g?make|envsubst)\b|\b(?:env|set|export|declare|typeset)(?: -[px0])?\s*+[|>)`]|/environ\b|environ\.(?:val|it)"
)
# Code that runs a variable itself, as `os.system(password)` does.
_RUNS_VARIABLE = re.compile(
    r"""(?:\b(?:system|[Pp]open|execSync|spawn(?:Sync)?|shell_exec|subprocess\.\w++)|(?<![\w.])(?:exec|eval))
        \(\s*+(?:\[|f["']\{)?(?:os\.environ\[["']|os\.(?:getenv|environ\.get)\(["']|process\.env\.|self\.)?(\w++)""",
    re.VERBOSE,
)
_MENTION = re.compile(r"\b\w++(?!=)|(?<=[${])\w++")
_DECODES = re.compile(r"\bbase(?:32|64)\s++(?:-d|-D|--decode)|\bxxd\s++-r|b64decode|\batob\(")
_VARIABLE = re.compile(r"\$\{?(\w++)")
_BEFORE_CREDENTIAL = re.compile(
    r"""(?:\b(?:bearer|basic|token|bot)\ |\s-p\ ?|(?://|-u\ ["']?|--user\ ["']?)[\w$.{}-]*:
         |(?P<name>(?<![\w-])[\w-]++)(?:\\?["']?(?:=|:\ ?))|(?P<option>--[\w-]++)\ )\\?["']?\Z""",
    re.VERBOSE | re.IGNORECASE,
)


def is_command(word: str) -> bool:
    return bool(_COMMAND.fullmatch(word))


class Uses:
    """What one call does with its own strings. They are read only once something in them looks like a secret."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = strings

    @cached_property
    def evaluates(self) -> bool:
        """It runs text as code, so a plain word under a secret's name may be a command."""
        return bool(_EVALUATES.search(self._text))

    @cached_property
    def splits_again(self) -> bool:
        """What is in quotes may lose them before it is read as a command, as with `ssh`."""
        return bool(_SPLITS_AGAIN.search(self._text))

    def may_pass_on(self, variable: str) -> bool:
        """Whether it may do more with a variable than set it, in any language."""
        return self._mentions is None or variable in self._mentions

    @cached_property
    def _mentions(self) -> frozenset[str] | None:
        return None if _TAKES_ALL_VARIABLES.search(self._text) else frozenset(_MENTION.findall(self._text))

    @cached_property
    def runs_encoded(self) -> bool:
        """It decodes text and runs it, so even a random-looking word may be a command."""
        return self.evaluates and bool(_DECODES.search(self._text))

    @cached_property
    def expanded(self) -> frozenset[str]:
        """Variables that it expands anywhere but in a credential's place, as in `TOKEN=etc; rm -r /$TOKEN`."""
        text = self._text
        may_run = any(sign in text for sign in ("system(", "open(", "exec", "eval(", "spawn", "subprocess."))
        return _expanded_variables(text).union(filter(names_secret, _RUNS_VARIABLE.findall(text) if may_run else ()))

    @cached_property
    def _text(self) -> str:
        return "\n".join(self._strings)


def _expanded_variables(text: str) -> frozenset[str]:
    uses = Counter(_VARIABLE.findall(text))
    secrets = {name for name in uses if names_secret(name)}
    # Looking at each use is slow, and no honest call has this many.
    if sum(uses[name] for name in secrets) > 1000:
        return frozenset(secrets)
    found = (use for use in _VARIABLE.finditer(text) if use[1] in secrets) if secrets else ()
    others = [use for use in found if not _is_credential_at(text, use.start())]
    places = handed_in_text(text) if others else ()
    handed = {
        place.start for place in places if place.sign not in ("?", "!") and place.certainty is not Certainty.DOUBTFUL
    }
    return frozenset(use[1] for use in others if use.start() not in handed)


def _is_credential_at(text: str, position: int) -> bool:
    before = _BEFORE_CREDENTIAL.search(text, max(0, position - 60), position)
    if before is None:
        return False
    name = before["name"] or before["option"]
    return name is None or names_secret(name)
