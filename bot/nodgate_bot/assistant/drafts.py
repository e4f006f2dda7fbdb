"""What the assistant knows of self-change's tool, also in a turn that is not offered it."""

from nodgate.store.audit import Audit, event
from nodgate_bot.assistant.turn import Turn

CHANGE_DRAFT, DRAFT_FORBIDDEN = "change_draft", "change_draft_forbidden"


def audit_refusal(audit: Audit, turn: Turn, reason: str) -> None:
    """As a routine event, since anyone can cause one."""
    audit.add(event("self_change", "refused", reason, scene=turn.scene, routine=True) | {"actor_id": turn.caller})
