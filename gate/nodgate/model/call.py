"""One thing that a caller wants to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from hashlib import sha256
from typing import Any, Literal, Self

from nodgate.model.arguments import AS_TEXT, read_labels
from nodgate.model.bulk import Bulk
from nodgate.model.scene import Scene, Sender, Trust


class Risk(StrEnum):
    """The class of a call, mildest first."""

    READ_ONLY = "read_only"
    ORDINARY = "ordinary"
    DANGEROUS = "dangerous"
    FORBIDDEN = "forbidden"


class Category(StrEnum):
    MEMBER = "member"
    PUBLISH = "publish"
    FUNDS = "funds"
    IDENTITY = "identity"
    SELF = "self"
    IRREVERSIBLE = "irreversible"
    CUSTOM = "custom"


class PermissionMode(StrEnum):
    SINGLE_CONFIRM = "single-confirm"
    PROJECT = "project"
    ALWAYS_ALLOW = "always-allow"


@dataclass(frozen=True, slots=True)
class FileFact:
    """What the caller's side knows about one path. None means that it did not say."""

    resolved: str | None = None
    exists: bool | None = None
    is_folder: bool | None = None
    is_empty: bool | None = None
    created_in_turn: bool | None = None
    read_in_turn: bool | None = None
    # Of a file that may be started as a script: changes whenever what it holds does.
    content: str | None = None
    # Of a script or a file of tasks that the call starts: what it says, or why that is not given.
    text: str | None = field(default=None, repr=False)
    withheld: Literal["secret", "binary", "too_big", "unreadable"] | None = None
    # Git ignores it, and so do some searches.
    is_ignored: bool | None = None
    # Of a file that the call writes: what it holds now, for the card's diff. No ruling rests on it.
    old_text: str | None = field(default=None, repr=False)

    @property
    def state(self) -> list[str | None]:
        """What an approval of a script is tied to. Stored cards and grants rest on how it is spelt."""
        if self.text is not None and (self.content or "").startswith(AS_TEXT):
            return [self.resolved, sha256(ascii(["", self.text, "text"]).encode()).hexdigest()]
        return [self.resolved, self.content]


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    arguments: Mapping[str, Any]
    # `api:<token name>`, `im:<platform>:<user id>` or `terminal`. Call ids, turns and grants belong to one caller.
    caller: str
    scene: Scene
    requester: Sender
    trust: Trust
    # None has the gate make one.
    call_id: str | None = None
    # The scene or the requester is the caller's own word, not something that a platform told us.
    claimed: bool = False
    mode: PermissionMode = PermissionMode.SINGLE_CONFIRM
    # In place of `exec_approval_mode`. Only an entry point may set it, from a setting.
    approval_mode: Literal["ask", "auto"] | None = None
    # Declarations: they can raise what the policy finds, and never lower it.
    risk: Risk | None = None
    category: Category | None = None
    turn_id: str | None = None
    cwd: str | None = None
    unattended: bool = False
    tainted: bool = False
    # Its host can type into the running command without asking again.
    interactive: bool = False
    # The skill whose run this is. Only an entry point that runs skills itself may set it.
    skill: str | None = None
    # Classes that this call is denied for being, because of what its turn is or has done.
    barred: frozenset[Risk] = frozenset()
    # An earlier call of its turn was denied, and this may be the same deed in other words.
    follows_denial: bool = False
    # False when nobody would make the call again with an approver's edits, as for a chat command.
    takes_edits: bool = True
    # Its requester pressed a button, such as Undo, on a card that they may answer. So they may approve this too.
    is_pressed: bool = False
    # The other senders of a merged turn. None of them can approve the call either.
    co_requesters: tuple[Sender, ...] = ()
    note: str | None = None
    timeout_ms: int | None = None
    # Makes it a self-change. Masked already, bound by a hash in the arguments, and kept out of the audit trail.
    diff: str | None = None
    # Keyed by the path as the arguments spell it.
    files: Mapping[str, FileFact] = field(default_factory=dict)
    # A few short texts by name, such as a customer or a ticket. They are the caller's word, and change no trust.
    labels: Mapping[str, str] = field(default_factory=dict)
    # Only the service's own calls have the rest. In a group, approvers have a cap and a cooldown apart from members'.
    by_approver: bool = False
    # In place of its tool's name, for calls that share a cooldown.
    cooldown_name: str | None = None
    bulk: Bulk | None = None
    # The card on whose list it was chosen, and that choice. It spends that card's approval.
    chosen_on: tuple[str, str] | None = None

    @classmethod
    def as_stated(
        cls,
        stated: Any,
        *,
        caller: str,
        scene: Scene,
        requester: Sender,
        trust: Trust,
        claimed: bool = False,
        mode: PermissionMode = PermissionMode.SINGLE_CONFIRM,
    ) -> Self:
        """`stated` is the caller's word: an HTTP body, or a client's `Asked`. The rest is the entry point's."""
        return cls(
            tool=stated.tool,
            arguments=stated.arguments or {},
            caller=caller,
            scene=scene,
            requester=requester,
            trust=trust,
            call_id=stated.call_id,
            claimed=claimed,
            mode=mode,
            risk=Risk(stated.risk) if stated.risk else None,
            category=Category(stated.category) if stated.category else None,
            turn_id=stated.turn_id,
            cwd=stated.cwd,
            unattended=stated.unattended,
            tainted=stated.tainted,
            interactive=stated.interactive,
            note=stated.note,
            labels=read_labels(stated.labels) if stated.labels else {},
            timeout_ms=stated.timeout_ms,
            files={path: FileFact(**dict(fact)) for path, fact in (stated.files or {}).items()},
        )
