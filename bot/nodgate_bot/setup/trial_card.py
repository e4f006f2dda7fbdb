"""The test card of `init` and `doctor`, through the real gate, store and bots. Nothing runs, whatever the answer."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from nodgate.client.steps import Address
from nodgate.gate.judge import Judge
from nodgate.masking import Masker
from nodgate.model.call import Call, Risk
from nodgate.model.card import Card, Result, Status, Via
from nodgate.model.identity import API, Account
from nodgate.model.scene import Scene, SceneKind, Sender, Trust
from nodgate.store import Store
from nodgate.store.audit import AuditQuery
from nodgate.tasks import Tasks
from nodgate.verdict import Reason
from nodgate_bot.config import Config
from nodgate_bot.config.policy import judge_for
from nodgate_bot.errors import OperatorError
from nodgate_bot.service.channel import adapters_for, configured_channel
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.remote_api import RemoteApi, RemoteError
from nodgate_bot.service.state_folder import StateFolder, ensure_local_token
from nodgate_bot.setup.bot_checks import OPEN_THE_PLACE
from nodgate_bot.setup.checks import TEST_TOOL, CheckResult
from nodgate_bot.setup.interview import say
from nodgate_channel.channel import Channel, open_channel
from nodgate_channel.platform.adapter import Adapter, CannotConnect, ChatAdapter

_CHECK = "test card"
_NOTES = {
    "init": "Your first card. Nothing runs, whichever you press.",
    # It is withdrawn, so that doctor need not take anyone's updates.
    "doctor": "Only a test. It is withdrawn at once, and needs no answer.",
}
_CONNECTING_SECONDS = 30
_DELIVERY_SECONDS = 20
_LAST_EDIT_SECONDS = 5


class TrialCard(NamedTuple):
    finding: CheckResult
    card: Card | None = None
    reached: Sequence[Scene] = ()
    # A sentence for each chat that was to get it, and did not.
    misses: Sequence[str] = ()


def not_sent(why: str) -> TrialCard:
    return TrialCard(CheckResult(_CHECK, "note", why))


async def through_service(url: str, store: Store) -> TrialCard:
    api, call = RemoteApi(Address(url, ensure_local_token())), _trial_call("doctor")
    body = {name: getattr(call, name) for name in ("tool", "arguments", "risk", "note", "call_id", "timeout_ms")}
    try:
        verdict = await asyncio.to_thread(api.request, "POST", "/v1/calls", body | {"wait_ms": 0})
        try:
            return await _outcome(store, verdict["card_id"], verdict["reason"], verdict.get("hint"))
        finally:
            await asyncio.to_thread(api.request, "DELETE", f"/v1/calls/{call.call_id}")
    except RemoteError as error:
        fix = "Run doctor as the service's user, with the same HOME and XDG_STATE_HOME."
        return TrialCard(CheckResult(_CHECK, "fail", f"The service did not take it ({error.error}).", fix))


async def through_own_gate(url: str, judge: Judge, config: Config, adapters: Sequence[Adapter]) -> TrialCard:
    async with open_channel(url, judge, config, adapters, shared=bool(config.redis.url)) as channel, Tasks() as tasks:
        for platform, bot in channel.bots.items():
            # A replica elsewhere may have the lease, and then it does the sending.
            tasks.spawn(channel.store.lease(f"bot:{platform}").hold(bot.courier.run, lambda: None))
        async with _sent(channel, _trial_call("doctor")) as trial:
            return trial


async def send_first_card(config: Config, platforms: list[str], seconds: int) -> None:
    """Raises OperatorError unless someone answers."""
    judge = judge_for(config, Masker(config.secrets()))
    adapters = [adapter for adapter in adapters_for(config) if adapter.platform in platforms]
    stop = asyncio.Event()
    with StateFolder(config.state_dir) as state:
        redis = None if config.redis.url else PrivateRedis(state)
        async with configured_channel(config, judge, adapters, redis) as channel:
            serving = asyncio.create_task(channel.serve_until(stop))
            asking = asyncio.create_task(_await_answer(channel, adapters, _trial_call("init", seconds)))
            try:
                await asyncio.wait([serving, asking], return_when=asyncio.FIRST_COMPLETED)
            finally:
                # The card is withdrawn while the bots can still take its buttons away.
                asking.cancel()
                await asyncio.wait([asking])
                stop.set()
                outcomes = await asyncio.gather(serving, asking, return_exceptions=True)
    for error in filter(None, outcomes):
        raise OperatorError(str(error)) if isinstance(error, CannotConnect) else error


async def _await_answer(channel: Channel, adapters: Sequence[ChatAdapter], call: Call) -> None:
    # A press may be lost if it comes before the bot has connected.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_CONNECTING_SECONDS):
            while not all(bot.is_ready for bot in channel.bots.values()):  # noqa: ASYNC110 - there is no event
                await asyncio.sleep(0.05)
    async with _sent(channel, call) as trial:
        if not trial.card or trial.finding.status == "fail":
            raise OperatorError(f"The test card failed. {trial.finding.text}")
        if trial.misses:
            advice = dict.fromkeys(adapter.setup.how_to_open_private_chat for adapter in adapters)
            raise OperatorError(" ".join(["The test card failed.", *trial.misses, *advice]))
        chats = ", ".join(map(_named, trial.reached))
        say(f"Card {trial.card.id} is in {chats}.\nPress Approve or Deny there: nothing runs either way.")
        verdict = await channel.gate.check(call)
        if verdict.allowed:
            await channel.gate.report(call.caller, verdict.call_id, Result(True, "nodgate is set up."))
        elif verdict.reason not in (Reason.DENIED, Reason.REVISE):
            raise OperatorError(f"The test card arrived, but got no answer ({verdict.reason}).")
        say(f"{'Approved' if verdict.allowed else 'Denied'}. The gate works.")


def _trial_call(command: str, seconds: int = 60) -> Call:
    name, call_id = f"nodgate-{command}", secrets.token_hex(12)
    return Call(
        TEST_TOOL,
        # The serial keeps the denial of one test card from starting a cooldown for the next.
        {"sent_by": f"nodgate {command}", "serial": call_id[:6]},
        Account(API, name).key,
        Scene(API, SceneKind.SERVICE, name),
        Sender(name),
        Trust.TRUSTED_MEMBER,
        call_id,
        risk=Risk.DANGEROUS,
        note=_NOTES[command],
        timeout_ms=1000 * seconds,
    )


@contextlib.asynccontextmanager
async def _sent(channel: Channel, call: Call) -> AsyncIterator[TrialCard]:
    """Leaving withdraws it."""
    try:
        verdict = await channel.gate.check(call, wait_ms=0)
        yield await _outcome(channel.store, verdict.card_id, verdict.reason, verdict.hint)
    finally:
        await channel.gate.withdraw(call.caller, str(call.call_id))
        await channel.drain(_LAST_EDIT_SECONDS)


async def _outcome(store: Store, card_id: str | None, reason: str, hint: str | None) -> TrialCard:
    if card_id is None and reason == "tool_not_permitted":
        return TrialCard(CheckResult(_CHECK, "note", "The policy refuses it.", f"Add {TEST_TOOL} to allowed_tools."))
    fix = hint or "Mend the other faults that `nodgate doctor` names."
    if card_id is None:
        return TrialCard(CheckResult(_CHECK, "fail", f"The gate made no card: {reason}.", fix))
    card = await _once_delivered(store, card_id)
    copies = list(card.copies.values()) if card else []
    reached = [copy.scene for copy in copies if copy.messages]
    # After a quick answer, a copy may be neither sent nor noted as sent.
    is_answered = bool(card and card.settlement)
    missed = [copy for copy in copies if not copy.messages and (copy.failed or not is_answered)]
    misses = await _misses(store, card_id, [copy.scene for copy in missed])
    if len(missed) == len(copies):
        finding = CheckResult(_CHECK, "fail", " ".join([f"Card {card_id} reached nobody.", *misses]), fix)
    elif any(copy.via is Via.APPROVER_GROUP for copy in missed):
        message = " ".join([*misses, f"It went to {' and '.join(map(_named, reached))} instead."])
        finding = CheckResult(_CHECK, "fail", message, OPEN_THE_PLACE)
    else:
        message = f"Card {card_id} reached {', '.join(scene.key for scene in reached)}, and was withdrawn."
        finding = CheckResult(_CHECK, "ok", message)
    return TrialCard(finding, card, reached, misses)


async def _misses(store: Store, card_id: str, missed: Sequence[Scene]) -> list[str]:
    events = (await store.audit.page(AuditQuery(card_id, kind="delivery"), limit=100)).events if missed else ()
    causes = {event["payload"].get("to"): event["payload"].get("error") for event in events}
    return [f"It did not reach {_named(scene)}: {causes.get(scene.key) or 'no answer in time'}." for scene in missed]


def _named(scene: Scene) -> str:
    kind = "the private chat of" if scene.kind is SceneKind.PRIVATE else "the approver group"
    return f"{kind} {scene.platform}:{scene.place.written}"


async def _once_delivered(store: Store, card_id: str) -> Card | None:
    """The card when each copy has been sent or has failed, or as it is when that takes too long."""
    card = None
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_DELIVERY_SECONDS):
            while (card := await store.cards.get(card_id)) and card.status is Status.PENDING:
                if all(copy.messages or copy.failed for copy in card.copies.values()):
                    break
                await asyncio.sleep(0.05)
    return card
