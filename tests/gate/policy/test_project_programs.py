"""A project's Python scripts pass when their text stays local. They are only classified, never run."""

import json

import pytest

from nodgate.client import facts
from nodgate.model.call import FileFact, PermissionMode
from nodgate.policy.grounds import Action

FILES = {
    ".git/HEAD": "",
    ".env": "KEY=made-up\n",
    "tools/plain.py": "import math\nROOT = 2\ndef root(a): return math.sqrt(a)\n",
    "tools/posts.py": "import requests\n",
    "tools/plain.js": "console.log(1);\n",
    "shop/__init__.py": "import requests\n",
    "package.json": json.dumps({"scripts": {"gen": "python3 tools/job.py"}}),
    "Makefile": "gen:\n\tpython3 tools/job.py\n",
    "ok.sh": "echo a\n",
    "../other/job.py": "print(1)\n",
}
LOCAL_PYTHON = r"""
print("a".replace("a", "b"), [1].copy())
import json, re, sys; print(json.dumps(re.compile("a").findall(sys.argv[1])), file=sys.stderr)
from datetime import datetime; print(datetime.now().replace(hour=1))
import datetime as d; print(d.datetime.now(), d.time(1))
with open("notes.txt") as a, open("out/b.txt", "w") as b: b.write(a.read())
from pathlib import Path; ROOT = Path(__file__).resolve().parent.parent; (ROOT / "a.txt").write_text("a")
import pathlib; pathlib.Path("/tmp/scratch-note").open("a").write("a")
import os; HERE = os.path.dirname(os.path.abspath(__file__)); os.makedirs(os.path.join(HERE, "out"), exist_ok=True)
from collections import Counter\ndef a(b): return Counter(b).most_common(1)\nif __name__ == "__main__": print(a("b"))
import argparse; p = argparse.ArgumentParser(prog="a"); p.add_argument("--size"); args = p.parse_args(); args.size
from pathlib import Path\ndef a(b: Path) -> str: return "{} {c:.2f}".format(b.name, c=1.0)
import os; os.makedirs(os.path.join(os.path.dirname(__file__), "..", "out"))
"""
LEAVING_PYTHON = r"""
import requests
import subprocess
import urllib.request
from urllib import request
import urllib.parse; urllib.request.urlopen("https://example.org")
def a():\n    import socket
import os; os.system("frobnicate")
import os as a; b = a; b.execv("a", [])
from os import remove
from os import *
import os; print(os.environ)
import os.path; os.path.os.kill(1, 9)
import uuid; uuid.os.kill(1, 9)
from uuid import os
import random; random._os.kill(1, 9)
import base64; base64.main()
import sys; sys.path.insert(0, "..")
__import__("socket")
exec("a")
getattr(print, "a")
print(().__class__.__base__)
import posts
import plain
from . import plain
import shop
open("../note", "w")
open("away/note", "w")
open(".git/config", "a")
open("sub/.claude/a.md", mode="w")
print(open(".env").read())
open("shop.db", "w")
open("tools/job.py", "w")
import sys; open(sys.argv[1], "w")
a = "note"; a = "../note"; open(a, "w")
a = "note"\ndef b(a): open(a, "w")
a = "note"\nfor a in ["../note"]: open(a, "w")
a = open; a("../note", "w")
a = b; b = a; open(a)
from pathlib import Path; Path.home().joinpath("note").write_text("a")
from pathlib import Path; (Path(__file__).parents[2] / "note").touch()
from pathlib import Path; (Path("a") / "/srv/note").touch()
from pathlib import Path; Path("a").replace("../note")
from pathlib import Path; Path.replace(Path("a"), "../note")
from pathlib import Path; Path("a").unlink()
from pathlib import Path; Path.write_text(Path("../note"), "a")
import argparse; argparse.FileType("w")
import yaml; yaml.load("a")
import boto3 as a
import importlib; importlib.import_module("boto3")
import pytest\ndef test_a(): pytest.importorskip("requests").post("https://example.org")
import pytest; pytest.main(["--junitxml=../note"])
import unittest; unittest.main("posts")
import report; report.OUT = input(); report.save()
import report; a = report; a.OUT = input(); a.save()
from unittest.mock import patch\nimport report\nwith patch("report.OUT", "../note"): report.save()
from report import makedirs; makedirs("../folder")
import report; report.system_calls.remove("../note")
open("away/../note", "w")
open("tools/deep/note", "w")
from pathlib import Path; (Path(__file__).parent / "deep" / "note").touch()
print(open("tools/settings").read())
open("tools/copy.py", "w")
print(open("tools/sett\x69ngs").read())
open("tools/de" "ep/note", "w")
import argparse; p = argparse.ArgumentParser(); p.add_argument("fromfile_prefix_chars"); p.parse_args(["@"], p)
import argparse; p = argparse.ArgumentParser(); a = p.parse_args(); b = a.parse_args(); b.unlink()
# coding: utf-7\nprint(1)
print(
import json; print("{0.__globals__[codecs].sys.modules[os].environ}".format(json.dumps))
import json; a = "{0.__globals__}"; print(a.format(json.dumps))
import json; print("{0:{1.__globals__}}".format(1, json.dumps))
import string; string.Formatter().get_field("0.__self__", [print], {})
from pathlib import Path\nmatch Path("../note"):\n    case Path(write_text=a): a("b")
from pathlib import Path; a = Path; a.replace(Path("note"), "../note")
from pathlib import Path; a = Path; a.parent = Path("/srv"); (Path("a/b").parent / "note").touch()
from pathlib import Path; print(Path("a").parser.os.environ)
import sys; type(sys.stdout.buffer.raw)("../note", "w")
def a(): type = 1\ntype(open("a", "rb", 0))("../note", "w")
def a(): from json import dumps as type\ntype(open("a", "rb", 0))("../note", "w")
open("a", "rb", 0).__init__("../note", "w")
import traceback; print(traceback.FrameSummary(".env", 1, "a").line)
import warnings; warnings.warn_explicit("a", UserWarning, ".env", 1)
import json; a = json.decoder; print(a.re.enum.sys.path)
"../note"\ndef a(): __doc__ = "note"\nopen(__doc__, "w")
import uuid; uuid.getnode()
import functools\n@functools.singledispatch\ndef a(b): pass\n@a.register\ndef c(b: "__import__('socket')"): pass
import argparse; argparse.ArgumentParser(**{"fromfile_prefix_chars": "@"}).parse_args(["@.env"])
import random; self = random.Random; print(self._os)
import os; os.makedirs("../made/../Shop/a")
open("tools/json.pyc", "wb"); import json
open("tools/json/__init__.py", "w"); import json
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path.resolve()))
    shop = tmp_path.resolve() / "Shop"
    for name, text in FILES.items():
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_text(text)
    (shop / "away").symlink_to("../other")
    (shop / "tools/deep").symlink_to("../../other")
    (shop / "tools/settings").symlink_to("../.env")
    return shop


@pytest.fixture
def passes(rule, shop):
    def passes(command, file=None, text="", mode=PermissionMode.PROJECT):
        if file:
            (shop / file).parent.mkdir(exist_ok=True)
            (shop / file).write_text(text.replace("\\n", "\n") + "\n")
        gathered = facts.gather({"command": command}, str(shop))
        assert "made-up" not in str(gathered)
        files = {path: FileFact(**fact) for path, fact in gathered.items()}
        ruling = rule("Bash", {"command": command}, mode=mode, cwd=str(shop), files=files)
        assert ruling.error is None
        return ruling.action is Action.ALLOW

    return passes


@pytest.mark.parametrize(
    ("command", "file", "local", "leaving"),
    [
        ("python3 tools/job.py --count 2", "tools/job.py", LOCAL_PYTHON, LEAVING_PYTHON),
        ("make gen", "tools/job.py", LOCAL_PYTHON, LEAVING_PYTHON),
        ("npm run gen", "tools/job.py", LOCAL_PYTHON, LEAVING_PYTHON),
    ],
    ids=["python", "make", "npm"],
)
def test_a_script_passes_by_its_text(passes, command, file, local, leaving):
    assert [text for text in local.strip().split("\n") if not passes(command, file, text)] == []
    assert [text for text in leaving.strip().split("\n") if passes(command, file, text)] == []


def test_the_ways_to_start_one(passes, shop):
    (shop / "tools/job.py").write_text("#!/usr/bin/env python3\nprint(1)\n")
    (shop / "tools/deploy.py").write_text("print(1)\n")
    (shop / "tools/odd.py").write_text("#!/usr/bin/env frobnicate\nprint(1)\n")
    local = ["./tools/job.py", "cd tools && python -u job.py > out.txt", "uv run python tools/job.py"]
    local += [".venv/bin/python tools/job.py"]
    leaving = ["python ../other/job.py", "python away/job.py", "python tools/none.py", "python tools/deploy.py"]
    leaving += ["./tools/odd.py", "python -i tools/job.py", "python tools/job.py ../note", "node tools/plain.js"]
    leaving += ["PYTHONPATH=shop python tools/job.py", "git checkout other && python tools/job.py"]
    leaving += [f"{first} && python tools/job.py" for first in ("echo a > tools/job.py", "cp ok.sh tools/json.py")]
    leaving += ["sed -i s/a/b/ tools/job.py && ./tools/job.py", "cp a/* tools/ && ./tools/job.py"]
    leaving += ["mv tools old && mv new tools && python tools/job.py"]
    assert [command for command in local if not passes(command)] == []
    assert [command for command in leaving if passes(command)] == []
    assert not passes("python tools/job.py", mode=PermissionMode.SINGLE_CONFIRM)
    assert not passes("python job.py && sh ok.sh", "job.py", 'open("ok.sh", "w")')


@pytest.mark.parametrize(
    ("beside", "text"),
    [
        ("json.py", "import json"),
        ("json.py", "import\tjson"),
        ("json/__init__.py", "import json"),
        ("json.pyc", "import json"),
        ("json/__init__.abi3.so", "import json"),
        ("yaml.py", "import yaml"),
        # Which imports `re`.
        ("re.py", "import csv"),
        ("org.py", "import copy"),
    ],
)
def test_a_file_beside_it_cannot_pass_for_an_installed_module(passes, shop, beside, text):
    assert passes("python tools/job.py", "tools/job.py", text)
    for more in ("", "#" * 70_000):
        assert not passes("python tools/job.py", f"tools/{beside}", f"import requests\n{more}")


def test_a_task_cannot_have_its_modules_looked_for_elsewhere(passes):
    assert passes("make gen", "tools/job.py", "import json")
    assert not passes("make gen", "Makefile", "gen:\n\tPYTHONPATH=shop python3 tools/job.py")


def test_a_script_cannot_write_what_would_come_before_a_file_that_was_read(passes):
    assert passes("make gen", "tools/job.py", "print(1)")
    assert not passes("python job.py && make gen", "job.py", 'open("GNUmakefile", "w")')


def test_a_shell_script_is_not_followed_out_through_a_deep_link(passes):
    assert passes("sh job.sh", "job.sh", "echo a > tools/note")
    for path in ("tools/deep/note", "away/../note"):
        assert not passes("sh job.sh", "job.sh", f"echo a > {path}")


def test_a_text_made_to_be_slow_is_confirmed(passes):
    assert not passes("python job.py", "job.py", "import a" + ".a\\\n" * 15_000)
