"""Seeded inputs that nobody chose: cuts from Python's own source and manual, and commands made of their words."""

import functools
import random
import re
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

_READING_COMMANDS = (
    "git log --oneline -{number} -- {path}",
    "git diff HEAD~{number} -- {path} | head -{number}",
    "grep -rn '{word} {other}' {path} | sort | uniq -c",
    "find {word} -name '*{other}*.py' -size +{number}k",
    "sed -n '1,{number}p' {path}",
    "cat {path} | wc -l",
    "ls -la {word}/{other}",
    'echo "{word} {other} {number}"',
    "tail -n {number} {path} | cut -d: -f1",
)


class Inputs(random.Random):
    def source(self, length: int) -> str:
        return self._cut(_source(), length)

    def prose(self, length: int) -> str:
        return self._cut(_prose(), length)

    def number(self) -> int:
        """Also serves as a person's id."""
        return self.randrange(10**11, 10**12)

    def word(self) -> str:
        """The digits keep it from being a name that the policy guards, such as `credentials`."""
        return f"{self.choice(_words())}{self.randrange(1000)}"

    def arguments(self, length: int) -> dict[str, int | str]:
        return {"album_id": self.number(), "caption": self.source(length)}

    def reading_script(self, commands: int) -> str:
        return "".join(self.choice((" && ", "; ", "\n")) * bool(n) + self._reading_command() for n in range(commands))

    def _reading_command(self) -> str:
        path = f"{self.word()}/{self.word()}.py"
        blanks = {"word": self.word(), "other": self.word(), "path": path, "number": self.randint(1, 500)}
        return self.choice(_READING_COMMANDS).format(**blanks)

    def _cut(self, text: str, length: int) -> str:
        start = self.randrange(len(text) - length)
        return text[start : start + length]


@functools.cache
def _source() -> str:
    return "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))


@functools.cache
def _prose() -> str:
    return " ".join(re.findall(r"[A-Za-z]+[,.]?", " ".join(topics.values())))


@functools.cache
def _words() -> list[str]:
    return sorted(set(re.findall(r"\b[a-z]{4,10}\b", _prose())))
