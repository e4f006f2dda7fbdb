"""The text of each Lua script, with the prelude and the parts that its `--include` lines name.

A script that begins with `#!lua flags=allow-oom` runs even on a Redis that is full. Those that answer, stop, end or
tidy up do, so that a full Redis refuses only new work.
"""

import re
from pathlib import Path

_LUA = Path(__file__).with_name("lua")
_INCLUDE = re.compile(r"^--include (\w+)\n", re.MULTILINE)
_AFTER_FLAGS = re.compile(r"\A(#!.*\n)?")


def script_sources(**constants: int | str) -> dict[str, bytes]:
    parts = {path.stem: path.read_text("utf-8") for path in _LUA.glob("parts/*.lua")}
    head = "".join(f"local {name} = {value!r}\n" for name, value in constants.items()) + parts["prelude"]

    def expanded(text: str) -> str:
        return _INCLUDE.sub(lambda line: expanded(parts[line[1]]), text)

    return {
        path.stem: _AFTER_FLAGS.sub(lambda flags: flags[0] + head, expanded(path.read_text("utf-8"))).encode()
        for path in _LUA.glob("*.lua")
    }
