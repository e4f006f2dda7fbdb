"""What is known so far. Each answer is a setting, and is checked as any other source of settings is."""

from pathlib import Path

from nodgate_bot.config import Config
from nodgate_bot.config.environment import Variables
from nodgate_bot.config.loading import config_from


class Answers:
    """They lie over the environment, and over the `.env` that may be there from an earlier time."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._given: Variables = {}
        self._left_out: set[str] = set()
        self.config: Config = config_from(file, "", {})

    @property
    def platforms(self) -> list[str]:
        """Those with a token that was not skipped."""
        return [each for each in self.config.bot_tokens if each not in self._left_out]

    def leave_out(self, platform: str) -> None:
        self._left_out.add(platform)

    def give(self, source: str, settings: dict[str, str]) -> None:
        """Takes settings by their dotted names. Raises ConfigError, which names `source`, and then changes nothing."""
        named = {f"NODGATE_{name.replace('.', '__').upper()}": (source, text) for name, text in settings.items()}
        self.config = config_from(self.file, "", self._given | named)
        self._given |= named

    def give_approver_group(self, source: str, platform: str, group_id: str) -> None:
        self.give(
            source, {f"im_approval.approver_group_id.{platform}": group_id, "im_approval.delivery": "approver_group"}
        )
