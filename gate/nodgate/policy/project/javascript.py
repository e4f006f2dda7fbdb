"""What a JavaScript or TypeScript script reaches. This tells what a script is for, and is no sandbox.

With no grammar at hand, the recognised forms are struck out, and no way to the outside may be named in what is left.
"""

import posixpath
import re

from nodgate.policy.knowledge.programs import words
from nodgate.policy.project.reach import Reach, Unrecognised

_ONLY_COMPUTE = words("assert assert/strict buffer crypto events path querystring string_decoder url util zlib")
_FILES = words("fs fs/promises")
_READS = words("readFile readFileSync existsSync readdir readdirSync stat statSync")
_WRITES = words("writeFile writeFileSync appendFile appendFileSync mkdir mkdirSync")

# One that cannot be inside a string or end a longer comment.
_COMMENT = re.compile(r"(?<!\\\n)^[ \t]*+//[ -#%-)+-_a-~]*+$|\A#![ -~]*+$", re.MULTILINE)
_NAMES = r"\w{1,80}+|\{[\w\s,]{0,400}+\}"
_SOURCE = r"""["'](?P<source>[\w:./-]{1,200}+)["']"""
_IMPORTS = (
    re.compile(rf"\bimport (?:type |\* as )?(?:(?P<names>{_NAMES}) from )?{_SOURCE}"),
    re.compile(rf"(?<!export )\b(?:const|let|var) (?P<names>{_NAMES}) = require\({_SOURCE}\)(?=;|\n(?!\s*+[.[(?`]))"),
)
_TEXT = r"""(?:"[\w ./-]{1,200}+"|'[\w ./-]{1,200}+')"""
_PATH = rf"(?P<path>{_TEXT}|(?:path\.)?(?:join|resolve)\((?:__dirname|{_TEXT})(?:, {_TEXT}){{1,8}}\))"
# Each name that a path is made with, where it is not plainly called. There it may be given another meaning.
_REBOUND = {
    "path": r"\bpath\b(?!\.\w++\()",
    "__dirname": r"(?<!\.join\()(?<!\.resolve\()(?<!\.dirname\()\b__dirname\b",
    **{name: rf"function\W++{name}\b|(?<!\.)\b{name}\b(?!\()|\.{name}\s*+=" for name in ("join", "resolve")},
}
_ONLY_READS = re.compile(r"""\)|, (?:["']utf-?8["']|\{ encoding: ["']utf-?8["'] \})\)""")
_HARMLESS = re.compile(
    r"\bprocess\.(?:argv|exit|exitCode|cwd|hrtime|platform|version|stdout\.write|stderr\.write)\b|\bmodule\.exports\b"
    r"|\brequire\.main === module\b|(?<![.\w\s])\s{0,40}\bconstructor\("
)
_REACHES_OUT = re.compile(
    r"\b(?:require|import|module|process|fetch|XMLHttpRequest|WebSocket|EventSource|navigator|eval|Function|constructor"
    r"|global|globalThis|self|window|arguments|Deno|Bun|Worker|WebAssembly|localStorage|setEngine|__proto__)\b|\\u"
    r"""|\bfrom\s*+["'/]"""
)


def reach(text: str, file: str) -> Reach:
    """Its imports are the relative ones. Raises Unrecognised."""
    found = Reach()
    # The names under which it has `fs`, or a function of it.
    handles: set[str] = set()
    # The names that it has from `path`, and those that its paths are made with.
    given: set[str] = {"__dirname"}
    makers: set[str] = set()

    def imported(match: re.Match[str]) -> str:
        source = match["source"].removeprefix("node:")
        if source.startswith(("./", "../")):
            found.imports.append(source)
        elif source in _FILES:
            names = re.findall(r"\w+", match["names"] or "")
            if "{" in (match["names"] or "") and not set(names) <= _READS | _WRITES:
                raise Unrecognised
            handles.update(names)
        elif source == "path":
            given.update(re.findall(r"(?<!as )\b\w++(?! as\b)", match["names"] or ""))
        elif source not in _ONLY_COMPUTE and match["source"] != "node:test":
            raise Unrecognised
        return ";"

    def used(match: re.Match[str]) -> str:
        function = match["function"] or match["handle"]
        if function not in _READS | _WRITES:
            raise Unrecognised
        makers.update(re.findall(r"^\w+|(?<=\()__dirname", match["path"]))
        parts = [posixpath.dirname(file)] if "(__dirname" in match["path"] else []
        parts += re.findall(r"""["']([^"']+)["']""", match["path"])
        if any(part.startswith("/") for part in parts[1:]):
            raise Unrecognised
        # A read takes a flag too, with which it can empty its file.
        is_read = function in _READS and _ONLY_READS.match(match.string, match.end())
        (found.reads if is_read else found.writes).append(posixpath.join(*parts))
        return "("

    rest = _COMMENT.sub("", text.replace("\r\n", "\n"))
    for form in _IMPORTS:
        rest = form.sub(imported, rest)
    if handles:
        handle = rf"\b(?P<handle>{'|'.join(sorted(handles))})\b"
        rest = re.sub(rf"{handle}(?:\.(?P<function>\w++))?\({_PATH}(?=[,)])", used, rest)
        if re.search(handle, rest):
            raise Unrecognised
    if not makers <= given or any(re.search(_REBOUND[name], rest) for name in makers):
        raise Unrecognised
    # It starts the files that it is given.
    if "node:test" in text and re.search(r"\.run\b|\brun(?:\(|,| ?\}| as )", text):
        raise Unrecognised
    if _REACHES_OUT.search(_HARMLESS.sub(" ", rest)):
        raise Unrecognised
    return found
