"""One execution of a tool: ask, run, report."""

import contextlib
import copy
from collections.abc import Mapping
from typing import Any, Self

from nodgate.guard import BlockingChecker, Checker
from nodgate.guard.asked import failure
from nodgate.guard.options import Options
from nodgate.guard.shown import NotPlain, Unshowable, plain_copy, shown
from nodgate.verdict import Denied, Verdict


class Execution:
    """Use with `async with` or `with`. Inside, run the tool on `arguments`, and set `ok` or `summary` if you wish."""

    verdict: Verdict

    def __init__(self, checker: Checker, tool: str, arguments: Mapping[str, object], options: Options) -> None:
        self._checker, self._tool, self._options = checker, tool, options
        self._given = arguments
        # The copy that was asked about, which the caller cannot change during the wait.
        self.arguments: dict[str, Any] = {}
        self.ok: bool | None = True
        self.summary = ""

    async def __aenter__(self) -> Self:
        self._take_snapshot()
        return self._admit(await self._checker.check(self._tool, self.arguments, **self._options))

    async def __aexit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        await self._checker.report(self.verdict, *self._result(error))

    def __enter__(self) -> Self:
        self._take_snapshot()
        return self._admit(self._blocking.check_sync(self._tool, self.arguments, **self._options))

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._blocking.report_sync(self.verdict, *self._result(error))

    @property
    def _blocking(self) -> BlockingChecker:
        if not isinstance(self._checker, BlockingChecker):
            raise TypeError("This gate is async only: use `async with`.")
        return self._checker

    def _take_snapshot(self) -> None:
        self.ok, self.summary = True, ""
        try:
            self.arguments = {name: _copied(name, value) for name, value in self._given.items()}
        except Exception as error:
            raise Denied(failure(error)) from error

    def _admit(self, verdict: Verdict) -> Self:
        self.verdict = verdict
        if not verdict.allowed:
            raise Denied(verdict)
        return self

    def _result(self, error: BaseException | None) -> tuple[bool | None, str]:
        if error is None:
            return self.ok, self.summary
        if isinstance(error, Exception):
            return False, f"{type(error).__name__}: {error}"
        return None, f"Interrupted by {type(error).__name__}."


def _copied(name: str, value: object) -> object:
    with contextlib.suppress(NotPlain):
        return plain_copy(value)
    # Refused first, because copying something like a connection can itself have effects.
    shown(value, name)
    try:
        return copy.deepcopy(value)
    except Exception as error:
        raise Unshowable(name, f"it could change during the wait, and cannot be copied ({error})") from error
