"""What a Python script reaches, if all of it is recognised. This tells what a script is for, and is no sandbox."""

import ast
import posixpath
import re
import sys
import warnings
from collections import Counter

from nodgate.model.arguments import MAX_PATH
from nodgate.policy.knowledge.programs import words
from nodgate.policy.project.reach import Reach, Unrecognised

# These only compute, but for `_REFUSED`.
_WHOLE = words(
    "__future__ abc argparse array ast base64 bisect calendar collections collections.abc contextlib copy csv "
    "dataclasses datetime decimal difflib enum fnmatch fractions functools hashlib heapq hmac html html.parser "
    "itertools json math numbers operator pprint pytest random re secrets statistics string struct textwrap time "
    "tomllib traceback typing unicodedata unittest unittest.mock urllib.parse uuid warnings zlib"
)
_IN_PART = {
    "glob": words("glob iglob"),
    "io": words("StringIO BytesIO"),
    "os": words("getcwd listdir walk sep linesep makedirs mkdir"),
    "os.path": words("join basename dirname splitext split exists isfile isdir abspath normpath relpath getsize"),
    "pathlib": words("Path PurePath"),
    "sys": words("argv exit stdin stdout stderr version version_info platform maxsize"),
    "urllib": words(""),
    "yaml": words("safe_load safe_load_all safe_dump dump YAMLError"),
}
_MODULES = _WHOLE.union(_IN_PART)
_REFUSED = words(
    "eval exec compile getattr setattr delattr globals locals vars breakpoint help attrgetter methodcaller "
    "get_type_hints importorskip FileType chdir system popen modules f_globals f_builtins f_locals "
    "fromfile_prefix_chars unlink rmdir rename chmod lchmod symlink_to hardlink_to link_to move move_into copy_into"
)
_PLAIN_DUNDERS = words("__name__ __doc__ __file__ __init__ __class__ __version__ __all__")
_READS, _WRITES = words("read_text read_bytes"), words("write_text write_bytes mkdir touch")
_TAKE_PATH = words("open os.makedirs os.mkdir")
_OTHER_ENCODING = re.compile(r"\A(?:.*\n)?[ \t\f]*#.*coding[:=](?![ \t]*utf-?8\b)")
# These import and run whatever they are given the name of.
_RUNNERS = words("pytest unittest")
_RUNS_ITS_TESTS = re.compile(
    r"(?:if __name__ == '__main__':\s+)?(?:sys\.exit\(|raise SystemExit\()?"
    r"(?:unittest\.main\((?:verbosity=\d)?\)|pytest\.main\((?:\[(?:(?:__file__|'-[qsvx]+')(?:, )?)+\])?\))\)?"
)
_MAX_STEPS, _MOST_DOTS = 64, 256


def reach(text: str, file: str) -> Reach:
    """Raises Unrecognised."""
    # The parser's time for a dotted name grows with the square of its length.
    lines = re.sub(r"\\(?:\r\n?|\n)", "", text).split("\n")
    if _OTHER_ENCODING.match(text) or any(line.count(".") > _MOST_DOTS for line in lines):
        raise Unrecognised
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
        found = _Script(list(ast.walk(tree)), file).reach()
        found.is_test = all(map(_is_part_of_test, tree.body))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Unrecognised from None
    if not found.is_test and any(name.partition(".")[0] in _RUNNERS for name in found.imports):
        raise Unrecognised
    return found


def _is_part_of_test(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        return True
    if isinstance(statement, ast.ClassDef):
        return all(map(_is_part_of_test, statement.body))
    is_idle = not any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return is_idle or bool(_RUNS_ITS_TESTS.fullmatch(ast.unparse(statement)))


def is_known_module(name: str) -> bool:
    return name in _MODULES


def is_standard(name: str) -> bool:
    return name in sys.stdlib_module_names


class _Script:
    def __init__(self, nodes: list[ast.AST], file: str) -> None:
        self._nodes, self._file, self._reach, self._steps = nodes, file, Reach(), 0
        # What each imported name stands for, and the value of each name that is bound only once.
        self._imported: dict[str, str] = {}
        self._values: dict[str, ast.expr] = {}
        self._calls = {id(node.func): node for node in nodes if isinstance(node, ast.Call)}
        self._bases = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}

    def reach(self) -> Reach:
        bound = Counter(name for node in self._nodes for name in _bound_by(node))
        for node in self._nodes:
            match node:
                case ast.Import() | ast.ImportFrom():
                    self._import(node)
                case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)) if node.value:
                    self._values |= {name: node.value} if bound[name] == 1 else {}
        if any(bound[name] for name in ("__file__", "open", "str", *self._imported)):
            raise Unrecognised
        for node in self._nodes:
            if isinstance(node, ast.Name | ast.Attribute) and not self._is_plain(node):
                raise Unrecognised
            if isinstance(node, ast.keyword) and node.arg == "fromfile_prefix_chars":
                raise Unrecognised
        self._reach.aliases = set(self._imported)
        return self._reach

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module, top = alias.name, alias.name.partition(".")[0]
                name, meaning = (alias.asname, module) if alias.asname else (top, top)
            elif node.level or not node.module or alias.name == "*" or alias.name in _REFUSED:
                raise Unrecognised
            else:
                module, name, meaning = node.module, alias.asname or alias.name, f"{node.module}.{alias.name}"
            if self._imported.setdefault(name, meaning) != meaning or not _may_use(meaning):
                raise Unrecognised
            self._reach.imports.append(module)
            self._reach.taken.add(meaning)

    def _dotted(self, node: ast.expr) -> str | None:
        """The full name of something that is imported, or of a built-in."""
        if isinstance(node, ast.Attribute):
            names: list[str] = []
            while isinstance(node, ast.Attribute) and len(names) < _MAX_STEPS:
                names, node = [node.attr, *names], node.value
            is_imported = isinstance(node, ast.Name) and node.id in self._imported
            return ".".join([self._dotted(node) or "", *names]) if is_imported else None
        return self._imported.get(node.id, node.id) if isinstance(node, ast.Name) else None

    def _is_plain(self, node: ast.Name | ast.Attribute) -> bool:
        name = node.id if isinstance(node, ast.Name) else node.attr
        dotted, call = self._dotted(node), self._calls.get(id(node))
        if (name in _REFUSED and dotted != "re.compile") or (name.startswith("__") and name not in _PLAIN_DUNDERS):
            return False
        if dotted in _TAKE_PATH:
            return call is not None and bool(call.args) and self._opens(call.args[0], call.args[1:], call, dotted)
        is_imported = isinstance(node, ast.Attribute) or name in self._imported
        if dotted and is_imported:
            # A module that is handed on could be asked for anything.
            is_handed_on = (dotted in _MODULES or "." not in dotted) and id(node) not in self._bases
            # Another file's path is taken for what that file sets it to.
            if is_handed_on or not isinstance(node.ctx, ast.Load) or not _may_use(dotted):
                return False
            self._reach.taken.add(".".join(dotted.split(".")[:2]))
        if isinstance(node, ast.Name) or dotted == "copy.copy":
            return True
        if name in _READS or name in _WRITES or name == "open":
            return call is not None and self._opens(node.value, call.args, call, name)
        if name in ("replace", "copy"):
            # A path's take one argument. A text's `replace` takes two, and a list's `copy` none.
            is_spelt_out = call is not None and all(each.arg not in (None, "target") for each in call.keywords)
            is_spelt_out &= call is not None and not any(isinstance(each, ast.Starred) for each in call.args)
            return call is not None and is_spelt_out and len(call.args) != 1 and not dotted
        return not name.startswith("_") or name in _PLAIN_DUNDERS or self._dotted(node.value) in ("self", "cls")

    def _opens(self, path: ast.expr, rest: list[ast.expr], call: ast.Call, function: str | None) -> bool:
        modes = [*rest[:1], *(each.value for each in call.keywords if each.arg in ("mode", None))]
        only_reads = all(isinstance(mode, ast.Constant) and mode.value in ("r", "rb", "rt") for mode in modes)
        self._steps = 0
        is_read = function in _READS or (function == "open" and only_reads)
        (self._reach.reads if is_read else self._reach.writes).append(self._path(path))
        return all(each.arg not in ("opener", "dir_fd", None) for each in call.keywords)

    def _path(self, node: ast.expr) -> str:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise Unrecognised
        match node:
            case ast.Constant(str(text)) if len(text) <= MAX_PATH:
                return text
            case ast.Name("__file__"):
                return self._file
            case ast.Name(name) if name in self._values:
                return self._path(self._values[name])
            case ast.BinOp(left, ast.Div(), right):
                return posixpath.join(self._path(left), self._path(right))
            case ast.Attribute(value, "parent"):
                return _above(self._path(value), 1)
            case ast.Subscript(ast.Attribute(value, "parents"), ast.Constant(int(count))):
                return _above(self._path(value), min(count + 1, _MAX_STEPS))
            case ast.Call(function, [first, *rest], []) if dotted := self._dotted(function):
                if dotted in ("pathlib.Path", "os.path.join", "str"):
                    return posixpath.join(*map(self._path, [first, *rest]))
                if dotted == "os.path.dirname":
                    return _above(self._path(first), 1)
                if dotted == "os.path.abspath" and (path := self._path(first)) == self._file:
                    return path
            case ast.Call(ast.Attribute(value, "resolve" | "absolute"), [], []):
                if self._file.startswith(path := self._path(value)) and path.startswith("/"):
                    return path
        raise Unrecognised


def _above(path: str, count: int) -> str:
    if path.endswith(("/", ".")) or "./" in path or "//" in path:
        # Here `pathlib` and `os.path` differ.
        raise Unrecognised
    for _ in range(count):
        path = posixpath.dirname(path)
    return path or "."


def _may_use(dotted: str) -> bool:
    """A module holds those that it imports, as `uuid.os`, and some have a command line, as `base64.main`."""
    module, *names = dotted.split(".")
    while names and f"{module}.{names[0]}" in _MODULES:
        module += f".{names.pop(0)}"
    if module in _IN_PART:
        return not names or names[0] in _IN_PART[module]
    if module in _WHOLE and names[:1] in (["main"], ["tool"]):
        return module in ("unittest", "pytest")
    is_hidden = any(name.startswith("_") and name not in _PLAIN_DUNDERS for name in names)
    is_module = any(is_standard(name) and name not in _WHOLE for name in names)
    return not (is_hidden or is_module) and (module in _WHOLE or not is_standard(module))


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
            return [name]
        case ast.alias():
            return []
    return [each for field in ("name", "rest") if isinstance(each := getattr(node, field, None), str)]
