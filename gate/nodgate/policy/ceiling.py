"""What a group member may not ask for: a shell, files, or a message to another scene."""

import re

from nodgate import facts
from nodgate.call import Call
from nodgate.policy.knowledge import tool_kinds as known
from nodgate.policy.knowledge.tool_kinds import Kind
from nodgate.policy.profiles import Profile

_OPEN_TO_MEMBERS = (None, Kind.HTTP, Kind.OPEN_URL, Kind.MODE, Kind.SQL)
_NOT_THE_NOUN = re.compile(r"[-_ ]|(?:id)?s?$")


def is_above(call: Call, tool: Profile) -> bool:
    if tool.kind not in _OPEN_TO_MEMBERS:
        return True
    words, given = tool.words, call.arguments.keys()
    if not words.isdisjoint(known.FILE_WORDS) and not given.isdisjoint(facts.PATH_ARGUMENTS):
        return True
    if not words.isdisjoint(known.SHELL_WORDS) and not given.isdisjoint(facts.COMMAND_ARGUMENTS):
        return True
    return not words.isdisjoint(known.MESSAGE_VERBS) and _goes_elsewhere(call, tool)


def _goes_elsewhere(call: Call, tool: Profile) -> bool:
    # To a tool that only lists or deletes messages, a person is their author.
    people = () if tool.words.isdisjoint(known.SENDING_VERBS) else known.PERSON_ARGUMENTS
    addresses = known.PLACE_ARGUMENTS.union(people)
    here = (call.scene.id, call.scene.key, call.scene.thread_id)
    return any(
        _NOT_THE_NOUN.sub("", str(name).lower()) in addresses and value is not None and str(value) not in here
        for name, value in call.arguments.items()
    )
