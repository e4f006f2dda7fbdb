"""Whether a Python script of the project's stays in the project."""

import posixpath
from collections.abc import Mapping
from functools import cached_property

from nodgate.model.arguments import is_glob
from nodgate.model.call import FileFact
from nodgate.model.recipes import imports
from nodgate.policy.knowledge.secret_paths import is_secret_path
from nodgate.policy.project import known, python
from nodgate.policy.project.places import Places
from nodgate.policy.project.python import Unrecognised

# Of the texts that are parsed for one call.
_MOST_TEXT = 64 * 1024


class Programs:
    def __init__(self, places: Places, facts: Mapping[str, FileFact], cwd: str) -> None:
        self._places, self._facts, self._cwd = places, facts, cwd
        self._room = _MOST_TEXT
        # The places of the scripts that are started, and of the files that they write.
        self.sources: set[str] = set()
        self.written: set[str] = set()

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

    def stays(self, place: str, folder: str) -> bool:
        try:
            file, text = self._read(place)
            reach = python.reach(text, file)
            self._check(reach.reads, folder, writes=False)
            self._check(reach.writes, folder, writes=True)
        except Unrecognised:
            return False
        return not self._hides_module(posixpath.dirname(place))

    def _hides_module(self, folder: str) -> bool:
        modules = (each.partition("/__init__.")[0] for each in self._keys if imports.is_module(each))
        return any(parent == folder and imports.hides_module(name) for parent, name in map(posixpath.split, modules))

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
            if writes and any(known.KEEPS_DATA.search(name) or imports.is_module(name) for name in names):
                raise Unrecognised
            self.written |= names if writes else set()
