"""The files beside a Python script that Python would import in place of an installed module."""

import sys


def hides_module(name: str) -> bool:
    """By a file's or a package's name. Another module may import it, even if the script does not."""
    module = name.casefold().partition(".")[0]
    return module in sys.stdlib_module_names or module in ("yaml", "_yaml")


def is_module(name: str) -> bool:
    return name.casefold().endswith((".py", ".pyc", ".so", ".pyd"))
