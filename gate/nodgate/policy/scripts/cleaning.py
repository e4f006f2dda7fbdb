"""Whether a script's command deletes only what a build makes anew, as `make clean` does."""

import posixpath
import re
import shlex
from collections.abc import Container
from itertools import dropwhile

from nodgate.policy.knowledge.paths import DATABASE_FILE
from nodgate.policy.knowledge.programs import words
from nodgate.policy.shell import inputs
from nodgate.policy.shell.command import ASSIGNMENT
from nodgate.policy.shell.inputs import Pipeline

_FOLDER = re.compile(
    r"[._]*(?:(?:.*[-_.])?(?:builds?|dist|out|outputs?|target|tmp|temp|cache|coverage|cover|objs?|objects)(?:[-_.]?dirs?)?"
    r"|(?:build|dist|tmp|temp|coverage|cmake-build|conftest)[-_.*].*|bins?(?:_?dir)?|(?:bin|tmp|temp)_?(?:file|path|name)"
    r"|binary|node_modules|bower_components|pycache__|htmlcov|nyc_output|tox|nox|v?env|\*?eggs?|site|next|nuxt|turbo|vite"
    r"|svelte-kit|docusaurus|astro|expo|angular|gradle|hypothesis|ipynb_checkpoints|storybook-static|test-results"
    r"|playwright-report|generated|gen|deriveddata|cmakefiles|cmakecache\.txt|ds_store|debug|libcjs|libesm|deps|doctrees"
    r"|bundles?|typings|vs|trash directory.*)\*?"
)
_FILE = re.compile(
    r".*(?:\.(?:o|obj|a|so(?:\.[\d.*]+)?|dylib|dll|exe|lo|la|d|py[cod]|py\[\w+\]|class|jar|war|beam|elc|hi|out|test|prof"
    r"|egg|egg-info|whl|tgz|tsbuildinfo|map|gc(?:da|no|ov|\?\?)|dsym|elf|hex|wasm|tmp|swp|orig|rej|pid|log|aux|toc|bbl|blg|dvi"
    r"|stamp|dyn|prof(?:raw|data|clang.)|min\.js|d\.ts)|~)|\*\.bak"
)
_WORK = re.compile(
    r"[*?.]+|.*\*.*\.(?:[ch]|cpp|py|[jt]sx?|go|rs|java|rb|sh|md|tex|txt|csv|jsonl?|ya?ml|sql|parquet|\*)"
)
_DELETERS = words("rm rimraf del-cli del trash premove")
_BEFORE = words("npx bunx pnpm yarn exec shx cross-env command xargs")
_VARIABLE = re.compile(r"\$\{?(\w+)(?::?[?-][^}]*)?\}?")
_ASSIGNED = re.compile(r"(?<![\w$-])([A-Za-z_]\w*+)=(\"[^\"\n]*+\"|\$\([^\n)]*+\)|\S*+)|\b(?:for|read(?: -r)?) (\w+)")
_MADE = re.compile(r"\$\( ?mktemp\b[^()]*+\)|`mktemp\b[^`]*+`")
_FOUND = re.compile(r"\$\( ?find ([^()]*+)\)|`find ([^`]*+)`")
_MAX_VALUES = 16
_LONGEST = 16 * 1024


class Cleaning:
    def __init__(self, script: str, products: Container[str], task: str) -> None:
        self._is_for_cleaning = "clean" in task
        self._script, self._products = script, products
        self._values: dict[str, list[str]] | None = None

    def is_all(self, text: str, upstream: Pipeline) -> bool:
        """Of one simple command. In doubt, it is not."""
        text = _FOUND.sub(self._found, _MADE.sub("tmp", text.replace("\\\n", " "))) if len(text) <= _LONGEST else ""
        given = _split(re.sub(r"\$\( ?(?:dirname|pwd|git rev-parse)[^()]*+\)", "$PWD", text))
        program, *rest = [
            *dropwhile(lambda word: word in _BEFORE or word[:1] == "-" or ASSIGNMENT.match(word), given),
            "",
        ]
        program, rest = posixpath.basename(program), rest[:-1]
        if program == "find":
            runs = [rest[index + 1 :] for index, word in enumerate(rest) if word in ("-exec", "-execdir")]
            return self._finds(rest) and all(map(_removes_what_is_found, runs))
        if program not in _DELETERS or "$(" in text.replace("$(dirname", "") or "`" in text:
            # It removes only empty folders.
            return program == "rmdir"
        if "xargs" in given and not (
            len(upstream) == 1 and upstream[0][:1] == ("find",) and self._finds([*upstream[0][1:]])
        ):
            return False
        is_flat = program == "rm" and not any(re.fullmatch(r"-\w*[rR]\w*|--r.*", word) for word in rest)
        paths = (path for word in rest if word[:1] != "-" and word != "{}" for path in self._spellings(word, 0))
        return all(self.is_made(path, is_flat=is_flat) for path in paths)

    def is_made(self, path: str, *, is_flat: bool = False) -> bool:
        path = path.removeprefix("$PWD/").removeprefix("./").rstrip("/")
        *folders, name = parts = path.casefold().split("/")
        if ".." in parts or path.startswith(("~", "home/")) or len(path) > 255 or "{" in path:
            return False
        if path.startswith("/"):
            return path.startswith(("/tmp/", "/var/tmp/")) and bool(parts[2].strip("*."))
        if path.removesuffix("/*") in self._products or _FILE.fullmatch(name):
            return True
        # A file with no ending, beside the project's sources, is the program that they make.
        is_program = is_flat and not folders and re.fullmatch(r"[a-z][a-z0-9_-]*", path) is not None
        # A task that is there to clean knows which of its files it made.
        is_listed = is_flat and self._is_for_cleaning and not (_WORK.fullmatch(name) or DATABASE_FILE.search(name))
        return (
            is_program
            or (is_listed and not any(part.endswith(".") for part in parts))
            or any(map(_FOLDER.fullmatch, parts))
        )

    def _finds(self, arguments: list[str]) -> bool:
        listing = inputs.found_by(arguments)
        roots = [path for root in listing.roots for path in self._spellings(root, 0)]
        if all(map(self.is_made, roots)):
            return True
        # Each alternative has to name what it finds.
        choices = " ".join(arguments).replace(" -or ", " -o ").split(" -o ")
        is_chosen = all(inputs.found_by(choice.split()).names or "-prune" in choice for choice in choices)
        is_inside = not any(root.startswith(("/", "~", "home")) or ".." in root for root in roots)
        # An ending chooses files, where a bare name may be a folder's.
        are_made = (self.is_made(name, is_flat=name.startswith("*.")) for name in listing.names)
        return is_inside and is_chosen and bool(listing.names) and all(are_made)

    def _found(self, command: re.Match[str]) -> str:
        return "tmp" if self._finds(_split(command[1] or command[2] or "")) else command[0]

    def _spellings(self, word: str, depth: int) -> list[str]:
        """With each value that the script gives a variable. One from elsewhere stands for its name, as `$BUILD_DIR`."""
        if braces := re.search(r"(?<!\$)\{([^{}]*,[^{}]*)\}", word):
            found, values = braces, braces[1].split(",")
        elif variable := _VARIABLE.search(word):
            name = variable[1]
            found, values = variable, self._assigned().get(name) or ["." if name == "PWD" else f"{name.lower()}."]
            values = [
                value.removesuffix(".") if _FOLDER.fullmatch(value[:-1]) or name == "HOME" else value
                for value in values
            ]
        else:
            return word.split() or ["/"]
        if depth > 3 or len(values) > _MAX_VALUES >> depth:
            return ["/"]
        filled = (word[: found.start()] + value + word[found.end() :] for value in values)
        return [path for each in filled for path in self._spellings(each, depth + 1)]

    def _assigned(self) -> dict[str, list[str]]:
        if self._values is None:
            self._values = {}
            for name, value, looped in dict.fromkeys(_ASSIGNED.findall(_MADE.sub("tmp", self._script))):
                value = "unknown." if looped or "$(" in value or "`" in value else value.strip("\"';")
                self._values.setdefault(name or looped, []).extend([value] if value else [])
        return self._values


def _removes_what_is_found(command: list[str]) -> bool:
    operands = [word for word in command[1:] if word[:1] != "-"]
    return command[:1] in (["rm"], ["/bin/rm"], ["rmdir"]) and operands[:2] in (["{}", ";"], ["{}", "+"])


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return []
