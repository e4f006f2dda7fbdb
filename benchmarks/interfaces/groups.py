"""Group operations, from the command through the approval until the group is told."""

import asyncio
from collections.abc import Awaitable
from functools import partial

from benchmarks.inputs import Inputs
from benchmarks.rig.chats import Chat, Rivals, open_rivals
from benchmarks.timing import Bench, Case, Sample, Sizes
from tests.loopback.platform import Platform, Shown
from tests.loopback.stage import BINDINGS

PEOPLE = Sizes("{} member{s}", small=1, usual=10)
MESSAGES = Sizes("{} messages", small=2, usual=10)
SPAM = Sizes("{} characters", small=40, usual=200)


def outcome_told(chat: Chat, outcome: str) -> Awaitable[None]:
    """From now on. An outcome may join the post of the one before."""
    platform, post, edits = chat.platform, chat.last_outcome, chat.last_outcome and chat.last_outcome.edits

    async def told() -> None:
        [chat.last_outcome] = await chat.until(
            lambda: platform.messages(platform.group, outcome) or (post and post.edits != edits and [post])
        )

    return told()


async def targets(chat: Chat, command: str, outcome: str, **options: str) -> set[str]:
    platform, told = chat.platform, outcome_told(chat, outcome)
    await platform.command(platform.trusted, platform.group, command, **options)
    await chat.while_approving(told)
    return {done.target for done in platform.done if done.verb == command}


def people(rivals: Rivals, inputs: Inputs, count: int) -> Sample:
    users = [str(inputs.number()) for _ in range(count)]
    for platform in (chat.platform for chat in rivals.both):
        names = (platform.directory if platform.name == "telegram" else platform.world).names
        names.update({user: inputs.word() for user in users})
    return Sample(" ".join(users), set(users))


def ban(library: str, rivals: Rivals) -> Case:
    fresh = partial(people, rivals)
    return rivals.case(f"{library}: /ban", PEOPLE, fresh, lambda chat, ids: targets(chat, "ban", "Banned", users=ids))


def timed_ban(library: str, rivals: Rivals) -> Case:
    """Its end is not timed: Telegram sees to that, and on Discord it is looked for twice a minute."""

    def has_an_end(platform: Platform, user: str) -> bool:
        if platform.name == "telegram":
            return bool(platform.chats[platform.group].members[user].get("until_date"))
        return "(2d)" in platform.world.servers[platform.served_id].bans[user]

    async def banned(chat: Chat, ids: str) -> set[str]:
        users = await targets(chat, "ban", "Banned", users=ids, duration="2d")
        return {user for user in users if has_an_end(chat.platform, user)}

    return rivals.case(f"{library}: /ban for a time", PEOPLE, partial(people, rivals), banned)


def undo(library: str, rivals: Rivals) -> Case:
    """From the press until the group is told. The floor's one press is on a card that is there already."""
    ours, bare = rivals.both

    async def fresh(inputs: Inputs, count: int) -> Sample:
        ids, users = people(rivals, inputs, count)
        for chat in rivals.both:
            await targets(chat, "ban", "Banned", users=ids)
        [settled] = await ours.until(lambda: [each for each in ours.platform.shown if "Undo" in each.buttons])
        await rivals.forget()
        await bare.platform.command(bare.platform.trusted, bare.platform.group, "unban", users=ids)
        [asked] = await bare.until(bare.cards)
        await rivals.forget()
        return Sample({ours: (settled, "Undo", count), bare: (asked, "Approve", count)}, users)

    async def unbanned(chat: Chat, given: dict[Chat, tuple[Shown, str, int]]) -> set[str]:
        platform, (card, label, count) = chat.platform, given[chat]
        told = outcome_told(chat, "Unbanned")
        await chat.press(card, label)
        if label == "Undo" and count > 1:
            await chat.press(await chat.told(platform.owner, "for whom?"), f"Everyone ({count})")
        await told
        return {done.target for done in platform.done if done.verb == "unban"}

    return rivals.case(f"{library}: Undo", PEOPLE, fresh, unbanned)


def purge(library: str, rivals: Rivals) -> Case:
    async def fresh(inputs: Inputs, count: int) -> Sample:
        texts, spam = [inputs.prose(80) for _ in range(count)], {}
        for chat in rivals.both:
            spam[chat] = {await chat.platform.say(chat.platform.spammer, chat.platform.group, each) for each in texts}
        await rivals.forget()
        return Sample(spam, set())

    async def mistaken(chat: Chat, spam: dict[Chat, set[str]]) -> set[str]:
        return spam[chat] ^ await targets(chat, "purge", "Deleted", count=str(len(spam[chat])))

    return rivals.case(f"{library}: /purge", MESSAGES, fresh, mistaken)


def report(library: str, rivals: Rivals) -> Case:
    async def fresh(inputs: Inputs, length: int) -> Sample:
        spammer, reporter, text, spam = str(inputs.number()), str(inputs.number()), inputs.prose(length), {}
        for chat in rivals.both:
            for user in (spammer, reporter):
                await chat.platform.join(user, chat.platform.group)
            spam[chat] = await chat.platform.say(spammer, chat.platform.group, text)
        # nodgate looks at reports ten times a second at most, and twice after a card. A cooldown outlasts that.
        await asyncio.sleep(0.3)
        await rivals.forget()
        return Sample((reporter, spam), {("ban", spammer), ("purge", True)})

    async def done(chat: Chat, given: tuple[str, dict[Chat, str]]) -> set[tuple[str, str | bool]]:
        platform, reporter, message = chat.platform, given[0], given[1][chat]
        await platform.report(reporter, platform.group, message)
        await chat.while_approving(chat.until(lambda: len(platform.done) >= 2))
        return {(each.verb, each.target == message or each.target) for each in platform.done}

    return rivals.case(f"{library}: /report", SPAM, fresh, done)


async def measure(bench: Bench) -> None:
    for library in BINDINGS:
        async with open_rivals(library) as rivals:
            await bench.compare(ban(library, rivals))
            await bench.compare(timed_ban(library, rivals))
            await bench.compare(undo(library, rivals))
            await bench.compare(purge(library, rivals))
            await bench.compare(report(library, rivals))
