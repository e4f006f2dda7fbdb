"""Finds the Redis server, or says how to install it. The Makefile runs the same command."""

import os
import shutil

from nodgate_bot.errors import OperatorError

_SERVERS = ("redis-server", "valkey-server")
_INSTALL_STEPS = {
    "apt-get": ("apt-get update", "apt-get install -y redis-server"),
    "dnf": ("dnf install -y valkey",),
    "apk": ("apk add redis",),
    "pacman": ("pacman -S --noconfirm valkey",),
    "zypper": ("zypper install -y redis",),
    "brew": ("brew install redis",),
}


class RedisUnavailable(OperatorError):
    """The private Redis cannot run."""


def find_server() -> str:
    for name in _SERVERS:
        if path := shutil.which(name):
            return os.path.abspath(path)  # noqa: PTH100 - redis-server is often a link, and acts by its name
    command = install_command()
    remedy = f"Install it with:\n\n    {command}\n\n" if command else "Install it from your system's packages. "
    raise RedisUnavailable(
        f"nodgate needs Redis 7 or later, or Valkey, and neither redis-server nor valkey-server is on PATH. {remedy}"
        "Or set REDIS_URL to a server that you already run."
    )


def install_command() -> str | None:
    for installer, steps in _INSTALL_STEPS.items():
        if shutil.which(installer):
            sudo = "" if os.geteuid() == 0 or installer == "brew" else "sudo "
            return " && ".join(sudo + step for step in steps)
    return None
