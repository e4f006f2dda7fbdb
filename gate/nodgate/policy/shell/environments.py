"""Tells whether a query may print an environment, which holds what a `.env` file does."""

import re

from nodgate.policy.knowledge import read_only
from nodgate.policy.shell.patterns import Invocation, maybe

# In a Go template: the whole object, or a field that is or holds the environment or the command line.
_REACHES_ENVIRONMENT = re.compile(
    r"(?<![\w)])\.(?!\w)|\$|index|Env|Spec|Args|Command|History|Config(?!\.(?:Image|Labels|ExposedPorts|User)\b)"
)
_FORMAT_OPTIONS = ("-f", "--format")
_STATUS_PATH = r"(?:\.items\[[\d*]*\])?\.(?:status(?:\.\w+|\[[\d*]+\])*|metadata\.name(?:space)?)"
_BRIEF_OUTPUT = re.compile(rf"=?(?:wide|name|jsonpath=\{{{_STATUS_PATH}\}})")


def may_print(call: Invocation) -> bool:
    if maybe(read_only.INSPECTS_CONTAINERS, call):
        return not _picks_other_fields(call)
    if call.program in ("kubectl", "oc") and call.operands[:1] in (["get"], ["describe"]):
        return _shows_whole_objects(call) and not _kinds(call) <= read_only.KINDS_WITHOUT_ENVIRONMENT
    return maybe(read_only.PRINTS_ENVIRONMENT, call)


def _picks_other_fields(call: Invocation) -> bool:
    formats = list(call.words_after(_FORMAT_OPTIONS))
    # The last one wins, and it may be in a bundle.
    is_alone = len(formats) == sum(option.name in _FORMAT_OPTIONS for option in call.options) == 1
    return is_alone and "{{" in formats[0] and not _REACHES_ENVIRONMENT.search(formats[0])


def _shows_whole_objects(call: Invocation) -> bool:
    return call.operands[0] == "describe" or not all(map(_BRIEF_OUTPUT.fullmatch, call.values("-o", "--output")))


def _kinds(call: Invocation) -> set[str]:
    """From `svc,pods NAME` or `svc/a pod/b`. The word after an unknown option may be its value, and the kind later."""
    named = call.operands[1:] if 1 in call.doubtful else call.operands[1:2]
    named += [word for word in call.operands if "/" in word]
    return {kind.partition("/")[0].lower() for word in named for kind in word.split(",")}
