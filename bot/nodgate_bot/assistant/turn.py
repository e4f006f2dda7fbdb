"""One run of the assistant, from what was said to its reply."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Protocol

from nodgate.client.facts import Facts
from nodgate.model.call import Category, FileFact, PermissionMode, Risk
from nodgate.model.scene import Scene, Sender, Trust
from nodgate.store.audit import Audit, event
from nodgate_channel.platform.groups import Group

CHANGE_DRAFT, DRAFT_FORBIDDEN = "change_draft", "change_draft_forbidden"


class Image(NamedTuple):
    media_type: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Line:
    """What one person said."""

    sender: Sender
    text: str
    message_id: str | None = None
    # Forwarded or quoted text, which is outside content, and who wrote what was quoted.
    outside: str | None = None
    quoted_sender: Sender | None = None
    quoted_message_id: str | None = None
    images: tuple[Image, ...] = ()


@dataclass(slots=True)
class Turn:
    # The same when a turn is taken up again after a restart, so that none of its actions is repeated.
    id: str
    caller: str
    scene: Scene
    # Several when messages were merged. Each sender counts as a requester of the turn's one card.
    lines: tuple[Line, ...]
    # The least among the senders.
    trust: Trust
    mode: PermissionMode
    # The served group that it was said in.
    group: Group | None = None
    unattended: bool = False
    # An owner's private chat, or the terminal.
    interactive: bool = False
    # Its caller chose its id, and after a broken connection asks again by it.
    may_be_asked_again: bool = False
    # Given by a caller that keeps its own history. The scene's is then neither read nor written.
    earlier: Sequence[tuple[Literal["system", "user", "assistant"], str]] | None = None

    # From here on, what the turn has done so far. A sub-agent shares it.
    tainted: bool = False
    # The history that it sees has a turn that was tainted. Kept apart, so that this ends when that turn leaves it.
    inherits_taint: bool = False
    # Set as its first call that is not read-only goes to the gate. From then on it cannot be started over.
    has_acted: bool = False
    # While above 0 it waits for a person, and that time does not count.
    cards_waiting: int = 0
    skill: str | None = None
    files_read: set[str] = field(default_factory=set)
    files_created: set[str] = field(default_factory=set)

    @property
    def sees_outside_content(self) -> bool:
        return self.tainted or self.inherits_taint


def place_of(scene: Scene) -> str:
    """Where one turn runs at a time. Each thread, topic and channel is a conversation of its own."""
    return f"{scene.key}:{scene.thread_id or ''}"


class Ending(StrEnum):
    ANSWERED = "answered"
    # A confirmation ran out unanswered, so the task is kept.
    PAUSED = "paused"
    STOPPED = "stopped"
    OUT_OF_BUDGET = "out_of_budget"
    STALLED = "stalled"
    OVER_QUOTA = "over_quota"
    PROVIDER_BUSY = "provider_busy"
    PROVIDER_FAILED = "provider_failed"
    # Unlike the two above, these do not pass by themselves.
    PROVIDER_UNPAID = "provider_unpaid"
    PROVIDER_REFUSED = "provider_refused"
    STORE_UNAVAILABLE = "store_unavailable"


class Progress(NamedTuple):
    """The model has started on a tool."""

    tool: str


class Delta(NamedTuple):
    """More of the reply, masked already."""

    text: str


class Reply(NamedTuple):
    ending: Ending
    # Markdown, masked already. It may be empty: the entry point words every ending but ANSWERED.
    text: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


class Thinker(Protocol):
    def take(self, turn: Turn, *, stream: bool = False) -> AsyncIterator[Progress | Delta | Reply]:
        """Ends with one Reply, whatever fails. Deltas come only with `stream`.

        Being cancelled leaves the turn's cards pending, for it to be taken up again: `abandon` withdraws them.
        """

    async def abandon(self, turn: Turn) -> None: ...

    async def start_anew(self, scene: Scene) -> None:
        """Later turns see none of the scene's history so far. Raises StoreUnavailable."""


@dataclass(frozen=True, slots=True)
class Intent:
    """A tool call as the gate is to be asked about it, and the one way to carry it out."""

    arguments: Mapping[str, Any]
    run: Callable[[], Awaitable[Any]]
    risk: Risk | None = None
    category: Category | None = None
    cwd: str | None = None
    files: Mapping[str, FileFact] = field(default_factory=dict)
    # In place of the turn's, where a setting says how this tool is confirmed.
    mode: PermissionMode | None = None
    # For `Call.approval_mode`.
    approval_mode: Literal["ask", "auto"] | None = None
    # Gathers `files` anew, for a tool that may start scripts. Blocks.
    gather: Callable[[], Facts] | None = None
    # Waits for other calls on those files to end, and keeps new ones off.
    alone: Callable[[], AbstractAsyncContextManager[None]] = nullcontext
    # For `Result.undo_id`: before it has run, what a run that is cut short would have.
    undo_id: Callable[[], str | None] = lambda: None


class ToolRefused(Exception):
    """The tool did not do it. The text is for the model."""


class OutcomeUnknown(ToolRefused):
    """It was sent and not answered, so it may have been done."""


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    # JSON Schema.
    parameters: Mapping[str, Any]
    # Checks the model's arguments and changes nothing. It and `Intent.run` may raise ToolRefused.
    prepare: Callable[[Turn, Mapping[str, Any]], Awaitable[Intent]]


class Toolbox(Protocol):
    def tools(self, turn: Turn) -> Sequence[Tool]:
        """Only what this turn's trust and scene may be offered. None asks the gate: the thinker does."""

    def instructions(self, turn: Turn) -> str:
        """AGENTS.md, and the skills that there are."""


def audit_refusal(audit: Audit, turn: Turn, reason: str) -> None:
    """As a routine event, since anyone can cause one."""
    audit.add(event("self_change", "refused", reason, scene=turn.scene, routine=True) | {"actor_id": turn.caller})


class Ended(Exception):
    def __init__(self, ending: Ending) -> None:
        super().__init__(ending)
        self.ending = ending
