"""The tool `change_draft`: who gets it, the caps, and a draft's way to its card."""

import asyncio
import functools
from collections.abc import Sequence

from nodgate.model.call import Risk
from nodgate.model.card import new_id
from nodgate.model.identity import Account
from nodgate.model.scene import Sender
from nodgate.store import StoreUnavailable
from nodgate.verdict import Reason
from nodgate_bot.assistant.self_change.applying import Applier
from nodgate_bot.assistant.self_change.asking import Asker
from nodgate_bot.assistant.self_change.change import Change, ChangeRefused, ChangeStatus, Code, digest, write_failed
from nodgate_bot.assistant.self_change.proposal import FileEdit, Proposal, edits_of, impact_of, preview_of
from nodgate_bot.assistant.self_change.trial import FORBIDDEN_IMPORTS, Trial
from nodgate_bot.assistant.self_change.writing import HARMLESS_PATHS, config_text
from nodgate_bot.assistant.tools.offers import Offer, typed_tool
from nodgate_bot.assistant.tools.toolbox import Tools
from nodgate_bot.assistant.turn import CHANGE_DRAFT, DRAFT_FORBIDDEN, Intent, ToolRefused, Turn, audit_refusal

_MOST_WAITING, _MOST_STAGED_BYTES = 3, 50_000_000
_DESCRIPTION = f"""\
Propose a change to this bot's own commands, tools, skills, AGENTS.md or settings. It is tried in a sandbox, and then \
people are asked. It takes effect only once they approve, and the chat is told then.
commands/NAME.py adds /NAME, and tools/NAME.py a tool. Each sets RISK = "read_only", "ordinary" or "dangerous", and \
defines run(), with a docstring, which returns the result. A command's run may take text: str, and a tool's any typed \
parameters. FOR_MEMBERS = True opens it to everyone. Its pytest file is commands/tests/test_NAME.py, with \
`from commands.NAME import run`. Hold no secrets, and import none of: {", ".join(FORBIDDEN_IMPORTS)}.
A skill is skills/NAME/SKILL.md. config_patch can set only: {", ".join(HARMLESS_PATHS)}."""


class ChangeDrafter:
    def __init__(self, applier: Applier, asker: Asker, tools: Tools, one_at_a_time: asyncio.Lock) -> None:
        self._applier, self._asker, self._one_at_a_time = applier, asker, one_at_a_time
        self._channel, self._config, self._staging = applier.channel, applier.config, applier.staging
        self._trial = Trial(self._config, self._staging.trial_folder, tools.is_taken)
        self._offer = Offer(typed_tool(CHANGE_DRAFT, _DESCRIPTION, Proposal, self._prepare))

    def offers(self, turn: Turn) -> list[Offer]:
        return [self._offer] if self._author(turn) else []

    def _author(self, turn: Turn) -> Sender | None:
        """In a turn that others have spoken in, there is no telling whose wish a draft is."""
        senders, platform = {line.sender for line in turn.lines}, turn.scene.platform
        if platform not in self._channel.roster.settings.platforms or turn.unattended or len(senders) != 1:
            return None
        return next((each for each in senders if self._channel.roster.is_approver(Account(platform, each.id))), None)

    async def _prepare(self, turn: Turn, proposal: Proposal) -> Intent:
        # A draft changes nothing that is live, so its one card is the change's own. The audit gets no contents.
        touches = [each.path for each in proposal.files] + [each.path for each in proposal.config_patch]
        arguments = {"summary": proposal.summary, "touches": touches}
        return Intent(arguments, functools.partial(self._run, turn, proposal), Risk.READ_ONLY)

    async def _run(self, turn: Turn, proposal: Proposal) -> str:
        turn.has_acted = True
        try:
            async with self._one_at_a_time:
                change = await self._draft(turn, proposal)
        except ChangeRefused as refusal:
            audit_refusal(self._channel.store.audit, turn, refusal.reason)
            raise ToolRefused(self._channel.gate.masker.text(f"No card was raised. {refusal}")) from None
        except StoreUnavailable:
            raise ToolRefused(f"No card was raised. {Reason.STORE_UNAVAILABLE}: Redis did not answer.") from None
        return (
            f"Change {change.id} waits for approval, and is not applied yet. "
            f"Impact: {change.impact}. Trial: {', '.join(map(str, change.trial))}."
        )

    async def _draft(self, turn: Turn, proposal: Proposal) -> Change:
        change, edits, diff = await asyncio.to_thread(self._compose, turn, proposal)
        # A turn that is taken up after a restart drafts again.
        for waiting in self._staging.having(ChangeStatus.PENDING):
            if (waiting.hash, waiting.caller, waiting.scene) == (change.hash, change.caller, change.scene):
                return waiting
        await self._applier.require_possible(change)
        await self._make_room(change, proposal.change_id, sum(len(edit.new or b"") for edit in edits) + len(diff))
        try:
            self._staging.advance(change, ChangeStatus.DRAFT)
            await asyncio.to_thread(self._staging.stage, change, [edit.new for edit in edits], diff)
            await self._try(change, edits)
            self._staging.advance(change, ChangeStatus.PENDING)
        except OSError as error:
            self._staging.end(change, ChangeStatus.TRIAL_FAILED, why := write_failed(error))
            raise why from None
        except BaseException as error:
            reason = error.reason if isinstance(error, ChangeRefused) else Code.INTERRUPTED
            self._staging.advance(change, ChangeStatus.TRIAL_FAILED, reason)
            raise
        await self._asker.ask(change)
        return change

    def _compose(self, turn: Turn, proposal: Proposal) -> tuple[Change, list[FileEdit], str]:
        if not (author := self._author(turn)):
            raise ChangeRefused(DRAFT_FORBIDDEN, "only an owner or an approver may ask for that")
        masker, config_revision = self._channel.gate.masker, digest(config_text(self._config))
        edits = edits_of(proposal, self._config, masker)
        diff, summary = preview_of(edits, proposal.summary.encode(errors="replace").decode(), masker)
        change = Change(
            id=proposal.change_id or new_id(),
            revision=1,
            summary=summary,
            scene=turn.scene,
            author=author,
            trust=turn.trust,
            files=[edit.file for edit in edits],
            settings=[each.path for each in proposal.config_patch],
            config_revision=config_revision,
            diff_digest=digest(diff.encode()),
            impact=impact_of(edits),
        )
        return change, edits, diff

    async def _make_room(self, change: Change, revised_id: str | None, size: int) -> None:
        """Checks the caps, and takes the place of the revision before."""
        staged_bytes = await asyncio.to_thread(self._staging.size, change.id)
        earlier = self._revised(change) if revised_id else None
        others = [each for each in self._staging.changes.values() if each.is_open and each is not earlier]
        if here := next((each for each in others if each.scene.key == change.scene.key), None):
            raise ChangeRefused(
                Code.PENDING_CAP, f"change {here.id} waits in this chat. Its author can revise it by its id"
            )
        if len(others) >= _MOST_WAITING:
            raise ChangeRefused(Code.PENDING_CAP, f"{_MOST_WAITING} changes are waiting already")
        if staged_bytes + size > _MOST_STAGED_BYTES:
            raise ChangeRefused(Code.OVER_QUOTA, f"staged changes may take {_MOST_STAGED_BYTES // 10**6} MB in all")
        if earlier:
            if earlier.is_open:
                await self._asker.withdraw(earlier)
            change.revision, change.steps = earlier.revision + 1, list(earlier.steps)
            change.audited_steps = earlier.audited_steps

    def _revised(self, change: Change) -> Change:
        earlier = self._staging.changes.get(change.id)
        if earlier and earlier.caller != change.caller:
            raise ChangeRefused(DRAFT_FORBIDDEN, "only its author revises a draft")
        if not (earlier and earlier.status in (ChangeStatus.PENDING, ChangeStatus.TRIAL_FAILED)):
            raise ChangeRefused(Code.INVALID, "there is no such draft to revise: leave change_id out")
        return earlier

    async def _try(self, change: Change, edits: Sequence[FileEdit]) -> None:
        self._staging.advance(change, ChangeStatus.TRIALING)
        change.trial = await self._trial.run(edits)
        if (last := change.trial[-1]).verdict == "failed":
            # It quotes the draft, which the record must not.
            fault, last.why = last.why, ""
            raise ChangeRefused(
                Code.TRIAL_FAILED, f"{last}. Mend it, and draft again with change_id {change.id}.\n{fault}"
            )
        self._staging.advance(change, ChangeStatus.READY)
