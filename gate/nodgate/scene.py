"""Where something was asked, by whom, and how far they are trusted."""

from dataclasses import field
from enum import StrEnum

from nodgate.record import record


class SceneKind(StrEnum):
    PRIVATE = "private"
    GROUP = "group"
    CHANNEL = "channel"
    LIVE = "live"
    SERVICE = "service"


class Trust(StrEnum):
    OWNER = "owner"
    TRUSTED_MEMBER = "trusted_member"
    GROUP_MEMBER = "group_member"


@record
class Scene:
    """A private scene's id is the person's. A thread or topic has its parent group's id, and its own in `thread_id`."""

    platform: str
    kind: SceneKind
    id: str
    thread_id: str | None = None
    name: str = field(default="", compare=False)

    @property
    def key(self) -> str:
        """What caps, cooldowns, lists and switches count by."""
        return f"{self.platform}:{self.id}"


@record
class Sender:
    id: str
    name: str = field(default="", compare=False)
