"""Says so when a model is configured and the libraries that run it are not installed."""

from importlib.util import find_spec

from nodgate.extras import install_command
from nodgate_bot.errors import OperatorError

_LIBRARIES = ("pydantic_ai", "cronsim", "markdown_it", "prompt_toolkit", "mcp", "psutil", "ruamel")
INSTALL = install_command("assistant")


def is_installed() -> bool:
    return all(map(find_spec, _LIBRARIES))


def require_extra() -> None:
    if not is_installed():
        raise OperatorError(f"A model is set under `assistant`, and that needs the assistant extra: {INSTALL}")
