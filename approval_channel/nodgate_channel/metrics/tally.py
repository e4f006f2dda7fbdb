"""Counts what this replica's own steps in the store did, so that a sum over replicas has each thing once."""

import bisect
import json
from collections import Counter
from typing import Any

from nodgate.store.scripts import AUDITED, Scripts

# In seconds. The last is the default life of an unattended card.
ANSWER_BUCKETS = (1, 5, 15, 30, 60, 120, 300, 900, 3600, 86_400)


class Tally:
    def __init__(self, scripts: Scripts) -> None:
        # One more than there are buckets, for the answers that took longer than the last.
        self.answers, self.answer_seconds = [0] * (len(ANSWER_BUCKETS) + 1), 0.0
        # By outcome, and by platform.
        self.cards, self.failed_deliveries = Counter[str](), Counter[str]()
        scripts.listen(AUDITED, self._count)

    def _count(self, audited: tuple[list[dict[str, Any]], list[tuple[str, Any]]]) -> None:
        events, news = audited
        for event in events:
            if event["kind"] == "tool_approval":
                self.cards[event["outcome"]] += 1
                if event["outcome"] in ("approved", "denied"):
                    self._time_answer(event["card_id"], news)
            elif event["kind"] == "delivery" and event["outcome"] == "failed":
                self.failed_deliveries[_destination(event)] += 1

    def _time_answer(self, card_id: str, news: list[tuple[str, Any]]) -> None:
        card = next(body for topic, body in news if topic == "card" and body["id"] == card_id)
        seconds = max(0, card["settlement"]["at_ms"] - card["created_ms"]) / 1000
        self.answers[bisect.bisect_left(ANSWER_BUCKETS, seconds)] += 1
        self.answer_seconds += seconds


def _destination(event: dict[str, Any]) -> str:
    """A card's event is about the scene that asked, which is its caller's claim. A notice's is about its chat."""
    chat: str = event["extra"].get("to") or json.loads(event["about"])["platform"]
    return chat.partition(":")[0]
