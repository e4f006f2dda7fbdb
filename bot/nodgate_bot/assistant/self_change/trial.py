"""Tries a draft on a copy of the extensions: first by reading it, and then only inside the sandbox."""

import ast
import asyncio
import io
import shlex
import shutil
import site
import sys
import tokenize
from collections.abc import Awaitable, Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from nodgate_bot.assistant.self_change import probe, staging
from nodgate_bot.assistant.self_change.change import Stage, StageName, is_script
from nodgate_bot.assistant.self_change.proposal import FileEdit
from nodgate_bot.assistant.self_change.staging import remove
from nodgate_bot.assistant.tools.extensions import Broken, load_skill, read_instructions, read_script
from nodgate_bot.assistant.tools.sandbox import NoSandbox, Ran, Sandbox
from nodgate_bot.assistant.tools.workspace import Workspace
from nodgate_bot.config import Config

# These keep a draft plain enough to review. They confine nothing: the sandbox does that, and then the approver.
FORBIDDEN_IMPORTS = (
    *("ctypes", "importlib", "multiprocessing", "pty", "redis", "subprocess"),
    *("nodgate.gate", "nodgate.store", "nodgate_adapters", "nodgate_bot", "nodgate_channel"),
)

_LOAD_SECONDS, _TEST_SECONDS = 60, 120
_FOLDERS = ("commands", "tools", "skills")
_NOT_COPIED = (".git", ".venv", "node_modules", "__pycache__")
_INSIDE = Path("/draft")
_LAST_OUTPUT = 3000

# Takes a copy, and the files to try in it.
Attempt = Callable[[Path, Sequence[str]], Awaitable[Stage]]


def faults_in(copy: Path, paths: Sequence[str], is_taken: Callable[[Path], bool]) -> Iterator[str]:
    """Of these paths, in a copy of the project that has the draft in it."""
    for path in paths:
        try:
            _inspect(copy, path, is_taken)
        except Broken as error:
            yield f"{path}: {error}"
        except SyntaxError as error:
            yield f"{path}: line {error.lineno}: {error.msg}"
        except (ValueError, RecursionError, MemoryError):
            yield f"{path}: it cannot be read as Python"


def _inspect(copy: Path, path: str, is_taken: Callable[[Path], bool]) -> None:
    file = copy / path
    if not file.exists():
        return
    if path.endswith(".py"):
        _inspect_python(file.read_bytes())
    if is_script(path):
        if is_taken(file):
            raise Broken("nodgate has one of its own by that name")
        if "run" not in map(_name_bound_by, ast.walk(read_script(file))):
            raise Broken("it must have a function named run")
    elif path.startswith("skills/"):
        if not (manifest := copy.joinpath(*path.split("/")[:2], "SKILL.md")).exists():
            raise Broken("its skill has no SKILL.md")
        load_skill(manifest)
    elif path == "AGENTS.md":
        read_instructions(file)


def _inspect_python(source: bytes) -> None:
    # In another encoding, what reads as a comment in the diff could be code.
    if tokenize.detect_encoding(io.BytesIO(source).readline)[0] not in ("utf-8", "utf-8-sig"):
        raise Broken("it must not declare an encoding other than UTF-8")
    tree = ast.parse(source)
    compile(tree, "draft", "exec", dont_inherit=True)
    for name in _imported(tree):
        if banned := next((each for each in FORBIDDEN_IMPORTS if f"{name}.".startswith(f"{each}.")), None):
            raise Broken(f"it must not import {banned}")


def _imported(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _name_bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return node.name
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else None


class Trial:
    """One at a time, since all use the same folder."""

    def __init__(self, config: Config, folder: Path, is_taken: Callable[[Path], bool]) -> None:
        self._workspace, self._state_dir, self._is_taken = Workspace(config), config.state_dir, is_taken
        self._sandbox = Sandbox(self._workspace, config.assistant.sandbox)
        self._folder, self._without, self._with = folder, folder / "without", folder / "with"

    async def run(self, edits: Sequence[FileEdit]) -> list[Stage]:
        """Ends at the first stage that fails. A stage with nothing to try is left out."""
        edits = [edit for edit in edits if not edit.file.is_config]
        paths = [edit.file.path for edit in edits]
        try:
            faults = await asyncio.to_thread(self._inspect, edits) if edits else []
            if faults:
                return [Stage(name="static", verdict="failed", why="\n".join(faults))]
            return [Stage(name="static", verdict="passed"), *await self._run_sandboxed(paths)]
        finally:
            remove(self._folder)

    def _inspect(self, edits: Sequence[FileEdit]) -> list[str]:
        remove(self._folder)
        self._without.mkdir(parents=True)
        root = self._workspace.project_root
        for name in {*_FOLDERS} - {*self._left_out(str(root), _FOLDERS)}:
            shutil.copytree(root / name, self._without / name, ignore=self._left_out)
        shutil.copytree(self._without, self._with)
        for edit in edits:
            if edit.new is not None or (self._with / edit.file.path).exists():
                staging.write_under(self._with, edit.file.path, edit.new)
        return list(faults_in(self._with, [edit.file.path for edit in edits], self._is_taken))

    def _left_out(self, folder: str, names: Sequence[str]) -> list[str]:
        def is_left_out(path: Path) -> bool:
            is_plain = not path.is_symlink() and (path.is_file() or path.is_dir())
            # By its name in the project: the whole project may lie in a folder that counts as secret.
            is_secret = self._workspace.is_secret(_INSIDE / path.relative_to(self._workspace.project_root))
            is_own = path == self._state_dir or str(path) in self._workspace.host.config_files
            return not is_plain or is_secret or is_own or path.name in _NOT_COPIED

        return [name for name in names if is_left_out(Path(folder, name))]

    async def _run_sandboxed(self, paths: Sequence[str]) -> list[Stage]:
        scripts = _present(self._with, [path for path in paths if is_script(path)])
        stages = [await self._stage("load", self._load, scripts)] if scripts else []
        tests = _present(self._with, list(dict.fromkeys(filter(None, map(_test_of, paths)))))
        if tests and all(stage.verdict != "failed" for stage in stages):
            stages.append(await self._stage("tests", self._test, tests))
        return stages

    async def _stage(self, name: StageName, attempt: Attempt, paths: Sequence[str]) -> Stage:
        try:
            await self._sandbox.try_out()
            if (stage := await attempt(self._with, paths)).verdict == "passed":
                return stage
            if (await attempt(self._without, _present(self._without, paths))).verdict == "failed":
                return Stage(name=name, verdict="skipped", why="it fails without the draft too")
        except (NoSandbox, OSError) as error:
            return Stage(name=name, verdict="skipped", why=str(error)[:150])
        return stage

    async def _load(self, copy: Path, scripts: Sequence[str]) -> Stage:
        ran = await self._python(copy, ["-P", "-m", probe.__name__, *scripts], _LOAD_SECONDS)
        if ran.status != 0 or probe.ALL_FOUND not in ran.output:
            return _failed("load", ran)
        # In our own words, since they go on the card.
        doubts = (probe.GAVE_NO_ANSWER.format(path=path) for path in scripts)
        return Stage(name="load", verdict="passed", why="; ".join(each for each in doubts if each in ran.output))

    async def _test(self, copy: Path, tests: Sequence[str]) -> Stage:
        if not find_spec("pytest"):
            raise NoSandbox("pytest is not installed")
        options = ["-q", "--tb=short", "--import-mode=importlib", *tests] if tests else ["--version"]
        ran = await self._python(copy, ["-m", "pytest", *options], _TEST_SECONDS)
        return Stage(name="tests", verdict="passed") if ran.status == 0 else _failed("tests", ran)

    async def _python(self, copy: Path, arguments: Sequence[str], seconds: float) -> Ran:
        installed = [sys.base_prefix, sys.prefix, *site.getsitepackages(), *self._workspace.host.installed_folders]
        shown = {folder: folder for folder in map(Path, installed) if folder.is_dir() and folder.name}
        python = shlex.join(["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-X", "utf8", *arguments])
        # The sandbox's own /tmp can be written, and goes with it.
        command = f"cp -R {_INSIDE} /tmp/.project && cd /tmp/.project && exec {python}"
        return await self._sandbox.run_apart(command, shown | {_INSIDE: copy}, seconds)


def _test_of(path: str) -> str | None:
    """A test, or the one that goes with a script."""
    file = PurePosixPath(path)
    if is_script(path):
        return str(file.parent / "tests" / f"test_{file.name}")
    return path if file.match("test_*.py") else None


def _present(copy: Path, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if (copy / path).is_file()]


def _failed(name: StageName, ran: Ran) -> Stage:
    ending = f"Stopped at the limit of {ran.stopped_at}." if ran.stopped_at else f"Ended with status {ran.status}."
    return Stage(name=name, verdict="failed", why=f"{ran.output[-_LAST_OUTPUT:].strip()}\n{ending}".strip())
