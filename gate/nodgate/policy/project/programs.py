"""Whether a Python or JavaScript script of the project's, with the files that it imports, stays in the project."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from nodgate.model.arguments import is_glob
from nodgate.model.call import FileFact
from nodgate.model.recipes import imports
from nodgate.model.recipes.project import joined
from nodgate.policy.knowledge.secret_paths import is_secret_path
from nodgate.policy.project import javascript, known, python
from nodgate.policy.project.places import Places
from nodgate.policy.project.reach import Unrecognised

_TEST = re.compile(r"test_\w+\.py|\w+_test\.py|tests\.py")


class Programs:
    def __init__(self, places: Places, facts: Mapping[str, FileFact], cwd: str) -> None:
        self._places, self._facts, self._cwd = places, facts, cwd
        self._room = imports.MAX_IMPORTED_TEXT
        # The places of the scripts that are started, of all the files that were judged, and of those that they write.
        self.started: set[str] = set()
        self.sources: set[str] = set()
        self.written: set[str] = set()
        self.has_javascript = False

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for key, fact in self._facts.items():
            if fact.content is not None and (fact.exists or fact.text is not None or fact.withheld):
                keys.setdefault(self._places.place(key, self._cwd), []).append(key)
        return keys

    @cached_property
    def _links(self) -> dict[str, str]:
        keys = filter(self._places.is_link, self._facts)
        return {self._places.place(key, self._cwd): self._facts[key].resolved or "" for key in keys}

    def text(self, place: str) -> str:
        return next((text for key in self._keys.get(place, ()) if (text := self._facts[key].text)), "")

    def stays(self, place: str, folder: str, *, is_python: bool) -> bool:
        self.started.add(place)
        self.has_javascript |= not is_python
        waiting, is_test = [place], False
        aliases: set[str] = set()
        taken: set[str] = set()
        try:
            for each in waiting:
                file, text = self._read(each)
                reach = (python if is_python else javascript).reach(text, file)
                self._check(reach.reads, folder, writes=False)
                self._check(reach.writes, folder, writes=True)
                is_test |= each == place and reach.is_test and bool(_TEST.fullmatch(posixpath.basename(place)))
                aliases |= {f"{_module_name(each)}.{name}".casefold() for name in reach.aliases}
                taken |= {name.casefold() for name in reach.taken}
                # Python looks beside the script that was started, whichever file imports.
                own = self._modules(place, reach.imports, is_test) if is_python else self._files(each, reach.imports)
                waiting += [found for found in dict.fromkeys(own) if found not in waiting]
        except Unrecognised:
            return False
        # What one file imports is not known for what it is when another takes it from there.
        return aliases.isdisjoint(taken) and not (is_python and self._hides_module(posixpath.dirname(place)))

    def _hides_module(self, folder: str) -> bool:
        beside = (each.removesuffix("/__init__.py") for each in (*self._keys, *self.written) if each.endswith(".py"))
        names = (_module_name(each) for each in beside if posixpath.dirname(each) == folder)
        return any(map(imports.is_installed_module, names))

    def _read(self, place: str) -> tuple[str, str]:
        keys = [key for key in self._keys.get(place, ()) if self._facts[key].text is not None]
        if len(keys) != 1 or self._places.is_link(keys[0]) or not self._places.is_own(keys[0]):
            raise Unrecognised
        fact = self._facts[keys[0]]
        self._room -= 256 + len(fact.text or "")
        if self._room < 0:
            raise Unrecognised
        self.sources.add(place)
        return fact.resolved or "", fact.text or ""

    def _check(self, paths: list[str], folder: str, *, writes: bool) -> None:
        for path in dict.fromkeys(paths):
            place = self._places.place(path, folder)
            # To a shell, which `Places` expects, these would mean more than they do here.
            is_literal = not is_glob(path) and not path.startswith("~")
            names = {place, self._links.get(place, place).casefold()}
            if not is_literal or any(map(is_secret_path, names)) or not self._places.may_write(path, (folder,)):
                raise Unrecognised
            if writes and any(map(known.KEEPS_DATA.search, names)):
                raise Unrecognised
            self.written |= names if writes else set()

    def _modules(self, script: str, names: list[str], is_test: bool) -> Iterator[str]:
        for name in names:
            top = name.partition(".")[0].casefold()
            packages = [key for each in imports.python_packages(script, top) for key in self._keys.get(each, ())]
            if any(map(self._places.is_own, packages)):
                # A test's runner passes with the project's packages unread, and so does a test by itself.
                if not is_test or python.is_standard(top):
                    raise Unrecognised
            elif (module := imports.python_module(script, top)) in self._keys:
                yield module
            elif not python.is_known_module(name):
                raise Unrecognised

    def _files(self, script: str, names: list[str]) -> Iterator[str]:
        for name in names:
            found = [each for each in imports.javascript_modules(script, name.casefold()) if each in self._keys]
            if not found or imports.manifest(joined(posixpath.dirname(script), name.casefold())) in found:
                raise Unrecognised
            for data in (each for each in found if each.endswith(".json")):
                if is_secret_path(data) or not all(map(self._places.is_own, self._keys[data])):
                    raise Unrecognised
            yield from (each for each in found if not each.endswith(".json"))


def _module_name(place: str) -> str:
    return posixpath.basename(place).removesuffix(".py")
