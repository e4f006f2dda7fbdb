"""The files that a Python script opens, if all of it is recognised.

Nothing tells what kind of object a name holds, so the syntax, the built-ins, the modules' members and the attributes
are each from a list. No listed one gives a module, a class, a frame or an attribute that is named by a text.
"""

import ast
import builtins
import posixpath
import re
import warnings
from collections import Counter
from typing import NamedTuple

from nodgate.model.arguments import MAX_PATH
from nodgate.policy.knowledge.programs import by_program, words

# A class or a `match` reaches attributes without naming them as such.
_SYNTAX = words(
    "Module FunctionDef Return Delete Assign AugAssign AnnAssign For While If With Raise Try Assert Import ImportFrom "
    "Global Nonlocal Expr Pass Break Continue BoolOp NamedExpr BinOp UnaryOp Lambda IfExp Dict Set ListComp SetComp "
    "DictComp GeneratorExp Yield YieldFrom Compare Call FormattedValue JoinedStr Constant Attribute Subscript Starred "
    "Name List Tuple Slice comprehension ExceptHandler arguments arg keyword alias withitem"
)
_OPERATORS = (ast.expr_context, ast.boolop, ast.operator, ast.unaryop, ast.cmpop)
_BUILT_INS = words(
    "abs all any ascii bin bool bytearray bytes chr complex dict divmod enumerate exit filter float format frozenset "
    "hash hex id input int isinstance iter len list map max min next oct open ord pow print range repr reversed round "
    "set slice sorted str sum tuple zip __doc__ __file__ __name__ AssertionError Exception FileNotFoundError "
    "IndexError KeyError KeyboardInterrupt OSError RuntimeError StopIteration SystemExit TypeError ValueError "
    "ZeroDivisionError"
)
# A script that binds one of these in one function still has the built-in elsewhere.
_OTHER_BUILT_INS = frozenset((*dir(builtins), "help", "license")) - _BUILT_INS
_MEMBERS = by_program(
    {
        "__future__": "annotations",
        "argparse": "ArgumentParser",
        "base64": "b64decode b64encode urlsafe_b64decode urlsafe_b64encode",
        "collections": "Counter OrderedDict defaultdict deque",
        "copy": "deepcopy",
        "csv": "DictReader DictWriter reader writer",
        "datetime": "UTC date datetime time timedelta timezone",
        "decimal": "Decimal",
        "difflib": "unified_diff",
        "fractions": "Fraction",
        "functools": "cache lru_cache partial reduce",
        "glob": "glob iglob",
        "hashlib": "md5 sha1 sha256 sha512",
        "io": "BytesIO StringIO",
        "itertools": "accumulate chain combinations count cycle groupby islice pairwise permutations product repeat",
        "json": "JSONDecodeError dump dumps load loads",
        "math": "ceil cos e exp factorial floor gcd hypot inf isclose isnan log log10 log2 pi pow prod sin sqrt tan",
        "os": "getcwd linesep listdir makedirs mkdir sep walk",
        "os.path": "abspath basename dirname exists getsize isdir isfile join normpath relpath split splitext",
        "pathlib": "Path",
        "pprint": "pformat pprint",
        "random": "choice choices randint random randrange sample seed shuffle uniform",
        "re": "DOTALL I IGNORECASE M MULTILINE S compile escape findall finditer fullmatch match search split sub",
        "statistics": "mean median stdev",
        "string": "ascii_letters ascii_lowercase ascii_uppercase digits punctuation",
        "sys": "argv exit maxsize platform stderr stdin stdout version version_info",
        "textwrap": "dedent fill indent wrap",
        "time": "monotonic perf_counter sleep strftime time",
        "tomllib": "load loads",
        "typing": "Any Dict Iterable Iterator List Optional Set Tuple Union",
        "urllib": "",
        "urllib.parse": "parse_qs quote unquote urlencode urljoin urlparse urlsplit",
        "uuid": "uuid4",
        "yaml": "YAMLError safe_dump safe_load safe_load_all",
    }
)
_ATTRIBUTES = words(
    "add add_argument append appendleft as_posix capitalize casefold center clear close count date day days "
    "decode difference digest discard encode end endswith error exists extend fieldnames find findall finditer flush "
    "fromisoformat fromkeys fromtimestamp fullmatch get getvalue glob group groupdict groups hex hexdigest hour index "
    "insert intersection is_dir is_file isalnum isalpha isdigit islower isoformat isspace issubset isupper items "
    "iterdir join keys ljust lower lstrip match minute month most_common name now parent parents partition "
    "parts pop popleft print_help read readline readlines relative_to remove removeprefix removesuffix resolve "
    "absolute reverse rfind rglob rjust rpartition rsplit rstrip search second setdefault sort span split splitlines "
    "start startswith stem strftime strip strptime sub suffix timestamp title today total_seconds union update upper "
    "utc values weekday write writeheader writelines writerow writerows year zfill"
)
_READS, _WRITES = words("read_text read_bytes"), words("write_text write_bytes mkdir touch")
_TAKE_PATH = words("open os.makedirs os.mkdir")
# With others, a parser reads the files that its arguments name.
_PARSER_SETTINGS = words("description epilog prog usage")
# A field such as `{0.name}` takes any attribute.
_PLAIN_FORMAT = re.compile(r"(?>(?:[^{]|\{\{|\{\w*+(?:![rsa])?(?::[^{}]*+)?\})*)")
_OTHER_ENCODING = re.compile(r"\A(?:.*\n)?[ \t\f]*#.*coding[:=](?![ \t]*utf-?8\b)")
_MAX_STEPS, _MOST_DOTS = 64, 256


class Unrecognised(Exception):
    """Some of it may leave the project."""


class Reach(NamedTuple):
    """Absolute paths, or from the folder that it starts in."""

    reads: list[str]
    writes: list[str]


def reach(text: str, file: str) -> Reach:
    """Raises Unrecognised."""
    # The parser's time for a dotted name grows with the square of its length.
    lines = re.sub(r"\\(?:\r\n?|\n)", "", text).split("\n")
    if _OTHER_ENCODING.match(re.sub(r"\r\n?", "\n", text)) or any(line.count(".") > _MOST_DOTS for line in lines):
        raise Unrecognised
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
        return _Script(list(ast.walk(tree)), text, file).reach()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Unrecognised from None


class _Script:
    def __init__(self, nodes: list[ast.AST], text: str, file: str) -> None:
        self._nodes, self._file, self._reach, self._steps = nodes, file, Reach([], []), 0
        # The caller's side finds links by the names in the text, so a path must stand there as it is.
        self._spelt = set(re.split("[\"']", text))
        self._bound = Counter(name for node in nodes for name in _bound_by(node))
        # What each imported name stands for, and the value of each name that is bound only once.
        self._imported: dict[str, str] = {}
        self._values: dict[str, ast.expr] = {}
        self._calls = {id(node.func): node for node in nodes if isinstance(node, ast.Call)}
        self._bases = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
        self._annotations = {id(getattr(node, field, None)) for node in nodes for field in ("annotation", "returns")}

    def reach(self) -> Reach:
        for node in self._nodes:
            match node:
                case ast.Import() | ast.ImportFrom():
                    self._import(node)
                case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)) if node.value:
                    self._values |= {name: node.value} if self._bound[name] == 1 and name not in _BUILT_INS else {}
        if any(self._bound[name] for name in ("__file__", "open", "str", *self._imported)):
            raise Unrecognised
        if not all(map(self._is_plain, self._nodes)):
            raise Unrecognised
        return self._reach

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                top = alias.name.partition(".")[0]
                name, meaning = (alias.asname, alias.name) if alias.asname else (top, top)
                is_listed = alias.name in _MEMBERS
            else:
                name, meaning = alias.asname or alias.name, f"{node.module}.{alias.name}"
                is_listed = not node.level and _is_listed(meaning)
            is_built_in = name in _BUILT_INS or name in _OTHER_BUILT_INS or name.startswith("__")
            if self._imported.setdefault(name, meaning) != meaning or is_built_in or not is_listed:
                raise Unrecognised

    def _dotted(self, node: ast.expr) -> str | None:
        """The full name of a module or of its member, or a name as it stands."""
        if isinstance(node, ast.Attribute):
            base = self._dotted(node.value)
            return f"{base}.{node.attr}" if base in _MEMBERS and self._is_imported(node.value) else None
        return self._imported.get(node.id, node.id) if isinstance(node, ast.Name) else None

    def _is_imported(self, node: ast.expr) -> bool:
        return node.id in self._imported if isinstance(node, ast.Name) else self._dotted(node) is not None

    def _is_plain(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Name | ast.Attribute):
            return type(node).__name__ in _SYNTAX or isinstance(node, _OPERATORS)
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            return False
        dotted, call = self._dotted(node), self._calls.get(id(node))
        if dotted in _TAKE_PATH:
            return call is not None and bool(call.args) and self._opens(call.args[0], call.args[1:], call, dotted)
        if dotted and self._is_imported(node):
            return self._is_plain_member(node, dotted, call)
        if isinstance(node, ast.Attribute):
            return self._is_plain_attribute(node, call)
        is_own = node.id in self._bound and node.id not in _OTHER_BUILT_INS and not node.id.startswith("__")
        return is_own or node.id in _BUILT_INS

    def _is_plain_member(self, node: ast.expr, dotted: str, call: ast.Call | None) -> bool:
        if dotted in _MEMBERS:
            # A module that is handed on could be asked for anything.
            return id(node) in self._bases
        if dotted == "pathlib.Path":
            # The class's methods take any path as their first argument.
            return call is not None or id(node) in self._annotations
        if dotted == "argparse.ArgumentParser":
            return call is not None and not call.args and all(each.arg in _PARSER_SETTINGS for each in call.keywords)
        return _is_listed(dotted)

    def _is_plain_attribute(self, node: ast.Attribute, call: ast.Call | None) -> bool:
        name = node.attr
        if name == "parse_args":
            # It sets any attribute of an object that it is given, and its result may have one of this name.
            return call is not None and not (call.args or call.keywords) and self._is_parser(node.value)
        match self._value(node.value):
            case ast.Call(ast.Attribute(attr="parse_args")):
                return not name.startswith("_")
        if name in _ATTRIBUTES or call is None:
            return name in _ATTRIBUTES
        if name in _READS or name in _WRITES or name == "open":
            return self._opens(node.value, call.args, call, name)
        if name in ("replace", "copy"):
            # A path's take one argument. A text's `replace` takes two, and a list's `copy` none.
            is_spelt_out = all(each.arg not in (None, "target") for each in call.keywords)
            return is_spelt_out and len(call.args) != 1 and not any(isinstance(each, ast.Starred) for each in call.args)
        text = node.value.value if isinstance(node.value, ast.Constant) else None
        return name == "format" and isinstance(text, str) and bool(_PLAIN_FORMAT.fullmatch(text))

    def _value(self, node: ast.expr) -> ast.expr | None:
        return self._values.get(node.id) if isinstance(node, ast.Name) else None

    def _is_parser(self, node: ast.expr) -> bool:
        value = self._value(node)
        return isinstance(value, ast.Call) and self._dotted(value.func) == "argparse.ArgumentParser"

    def _opens(self, path: ast.expr, rest: list[ast.expr], call: ast.Call, function: str | None) -> bool:
        modes = [*rest[:1], *(each.value for each in call.keywords if each.arg in ("mode", None))]
        only_reads = all(isinstance(mode, ast.Constant) and mode.value in ("r", "rb", "rt") for mode in modes)
        self._steps = 0
        is_read = function in _READS or (function == "open" and only_reads)
        (self._reach.reads if is_read else self._reach.writes).append(named := self._path(path))
        if "/../" in f"{named}/" and function in ("mkdir", "os.makedirs"):
            # It makes the folders that it climbs out of too.
            self._reach.writes.extend(named[: climb.start()] for climb in re.finditer(r"/\.\.(?=/|$)", named))
        return all(each.arg not in ("opener", "dir_fd", None) for each in call.keywords)

    def _path(self, node: ast.expr) -> str:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise Unrecognised
        match node:
            case ast.Constant(str(text)) if len(text) <= MAX_PATH and text in self._spelt:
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


def _is_listed(dotted: str) -> bool:
    module, _, name = dotted.rpartition(".")
    return dotted in _MEMBERS or name in _MEMBERS.get(module, ())


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name) | ast.FunctionDef(name):
            return [name]
    return [node.name] if isinstance(node, ast.ExceptHandler) and node.name else []
