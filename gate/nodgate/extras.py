"""How to add an extra to this installation."""

import shlex
import sys


def install_command(extra: str) -> str:
    # Any other pip would not see this nodgate, and would look for a package of that name on PyPI.
    return f"{shlex.quote(sys.executable)} -m pip install 'nodgate[{extra}]'"
