"""One-time links, and the sessions that they and API tokens open. Redis holds only the hashes of both."""

import json
import secrets
from collections.abc import Mapping

from starlette.requests import Request

from nodgate.model.identity import CONSOLE, Account
from nodgate.store import Store
from nodgate.store.audit import event
from nodgate_adapters.web.access import READING, Access, Bearer, presented_token
from nodgate_adapters.web.settings import TERMINAL_NAME, Scope, TokenSettings, digest_of
from nodgate_adapters.web.wire import Rejected
from nodgate_channel.people.roster import Roster

LINK_MINUTES, SESSION_HOURS = 10, 12
_LINK_MS, _SESSION_MS = LINK_MINUTES * 60_000, SESSION_HOURS * 3_600_000
_SESSION = "console:session:"
_MAY_ACT: tuple[Scope, ...] = ("ops:approve",)

# Who a link or a session is for: `name` as in `console:<name>`, and `known_as` or a token's `proof`.
_Holder = dict[str, str]


class Sessions:
    def __init__(self, store: Store, roster: Roster, tokens: Mapping[str, TokenSettings]) -> None:
        self._memos, self._audit, self._roster = store.memos, store.audit, roster
        self.access = Access(tokens)

    async def new_code(self, name: str, known_as: str = "") -> str:
        """For the terminal, or for the owner `<platform>:<user id>`."""
        code = secrets.token_hex(20)
        await self._memos.put_urgent(_memo("link", code), json.dumps({"name": name, "known_as": known_as}), _LINK_MS)
        return code

    async def open_with_code(self, code: str) -> str:
        stored = await self._memos.get(_memo("link", code))
        # The mark outlives the link, and only one of those who race for it can set it.
        if not stored or not await self._memos.put_urgent(_memo("used", code), "1", 2 * _LINK_MS, first_only=True):
            raise Rejected(401, "link_unknown", "This link has been used, or has expired.")
        return await self._open(secrets.token_hex(32), json.loads(stored))

    async def open_with_token(self, request: Request) -> str:
        name, secret = self.access.require(request, *READING).name, secrets.token_hex(32)
        return await self._open(secret, {"name": name, "proof": self._proof(secret, name)})

    async def admit(self, request: Request, *any_of: Scope) -> Bearer:
        secret = presented_token(request)
        stored = await self._memos.get(_SESSION + handle_of(secret))
        return self._bearer(secret, json.loads(stored) if stored else None).having(*any_of)

    async def close(self, handle: str) -> None:
        """One that has ended already is no error, so that a browser can ask until it hears that it has."""
        if not (stored := await self._memos.get(_SESSION + handle)):
            return
        await self._memos.put_urgent(_SESSION + handle, "", 1)
        holder, scopes = json.loads(stored), _MAY_ACT
        if "proof" in holder:
            token = self.access.tokens.get(holder["name"])
            scopes = tuple(token.scopes) if token else ()
        self._note("signed_out", Bearer(holder["name"], scopes, known_as=holder.get("known_as", "")))

    async def _open(self, secret: str, holder: _Holder) -> str:
        bearer = self._bearer(secret, holder)
        # Someone who can only read must not be able to fill Redis past its limit.
        put = self._memos.put_urgent if "ops:approve" in bearer.scopes else self._memos.put
        await put(_SESSION + handle_of(secret), json.dumps(holder), _SESSION_MS)
        self._note("signed_in", bearer)
        return secret

    def _bearer(self, secret: str, holder: _Holder | None) -> Bearer:
        """By who the owners and the tokens are now, not when the session began."""
        match holder:
            case {"name": name, "proof": proof}:
                if name in self.access.tokens and secrets.compare_digest(proof, self._proof(secret, name)):
                    return Bearer(name, self.access.tokens[name].scopes)
            case {"name": name, "known_as": known_as} if name == TERMINAL_NAME or self._is_owner(name):
                return Bearer(name, _MAY_ACT, known_as=known_as)
        raise Rejected(401, "session_ended", "This session has ended. Sign in again.")

    def _is_owner(self, name: str) -> bool:
        return self._roster.is_owner(Account.read(Account(CONSOLE, name).key))

    def _proof(self, secret: str, token_name: str) -> str:
        """Ends the session when its token is replaced, and is no help in guessing that token."""
        return digest_of(secret + self.access.tokens[token_name].digest)

    def _note(self, outcome: str, bearer: Bearer) -> None:
        # Someone who can only read must not be able to fill the lasting trail.
        routine = "ops:approve" not in bearer.scopes
        self._audit.add(event("control_change", outcome, "console_session", actor=bearer.actor, routine=routine))


def handle_of(secret: str) -> str:
    """It can end that session, and do nothing else."""
    return digest_of(secret)


def _memo(kind: str, secret: str) -> str:
    return f"console:{kind}:{digest_of(secret)}"
