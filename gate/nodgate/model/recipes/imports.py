"""The files beside a Python script that Python would import in place of an installed module."""

import sys

# The script's Python may be older or newer than this one. Up to 3.11, `copy` tries to import `org`.
_OTHERS = ("yaml", "_yaml", "org", "annotationlib", "compression", "_colorize", "_py_warnings", "_sha2", "_sha256")


def hides_module(name: str) -> bool:
    """By a file's or a package's name. Another module may import it, even if the script does not."""
    module = name.casefold().partition(".")[0]
    return module in sys.stdlib_module_names or module in _OTHERS


def is_module(name: str) -> bool:
    return name.casefold().endswith((".py", ".pyc", ".so", ".pyd"))
