"""What has been asked of the assistant, as it is stored until its turn has ended."""

from dataclasses import dataclass
from enum import StrEnum

from nodgate.call import PermissionMode
from nodgate.scene import Scene, Sender
from nodgate_channel.events import Picture
from nodgate_channel.groups import Group


@dataclass(frozen=True, slots=True)
class Remark:
    """A `Line`, before its pictures are fetched."""

    sender: Sender
    text: str
    sent_at: float = 0
    message_id: str | None = None
    outside: str | None = None
    quoted_sender: Sender | None = None
    quoted_message_id: str | None = None
    pictures: tuple[Picture, ...] = ()
    is_to_bot: bool = True


class Kind(StrEnum):
    # Only its own sender's messages can join it.
    OWN = "own"
    # Other people's plain messages can join it while its window is open.
    MERGING = "merging"
    LIVE = "live"
    # Nothing joins these.
    SCHEDULED = "scheduled"
    RESUMED = "resumed"


@dataclass(slots=True)
class Ask:
    # Also its turn's.
    id: str
    kind: Kind
    scene: Scene
    remarks: list[Remark]
    asked_at: float
    language: str | None = None
    group: Group | None = None
    mode: PermissionMode = PermissionMode.SINGLE_CONFIRM
    tainted: bool = False
    due_at: float = 0
    # Stored, so that its cards are withdrawn even if the process dies first.
    is_cancelled: bool = False

    @property
    def sender_ids(self) -> set[str]:
        return {remark.sender.id for remark in self.remarks}
