"""`doctor`'s checks in order. Each goes as far as the ones before it allow."""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from nodgate.gate.judge import Judge
from nodgate.masking import Masker
from nodgate.store import Store, StoreUnavailable
from nodgate_adapters.registry import PLATFORMS
from nodgate_bot import errors
from nodgate_bot.agents.agent_hook import AgentHook
from nodgate_bot.agents.hosts import HOSTS
from nodgate_bot.agents.notes import last_heard_from
from nodgate_bot.config import Config, ConfigError, load_config
from nodgate_bot.config.policy import judge_for
from nodgate_bot.errors import OperatorError
from nodgate_bot.service import differences
from nodgate_bot.service.control import ask_service
from nodgate_bot.service.logs import configure_logs
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.state_folder import StateFolder, is_another_users
from nodgate_bot.setup import bot_checks, checks, trial_card
from nodgate_bot.setup.checks import CheckResult, failure
from nodgate_bot.setup.installing import code, steps, units
from nodgate_channel.people.roster import Roster
from nodgate_channel.platform.adapter import CannotConnect, ChatAdapter

Report = Callable[[CheckResult], None]


class Extent(NamedTuple):
    # Whether people may get a test card or a message, and a model a request.
    sends: bool
    watch_seconds: int


async def examine(config_path: Path | None, extent: Extent, report: Report) -> None:
    try:
        config = load_config(config_path)
    except ConfigError as error:
        for problem in str(error).splitlines():
            report(CheckResult("configuration", "fail", problem, "Mend that. No other check can run until then."))
        return
    masker = Masker(config.secrets())
    configure_logs(masker, "critical")

    def report_masked(*findings: CheckResult) -> None:
        for each in findings:
            report(each._replace(message=masker.text(each.message), fix=each.fix and masker.text(each.fix)))

    if not (config.file or config.bot_tokens) and units.SYSTEM_FILE.exists():
        # Otherwise it would find no service and no bot, and advise setting up a second.
        fix = f"Check it with `sudo -Hu {steps.USER} {code.PROGRAM} doctor --config FILE`, as `service install` said."
        report(CheckResult("service", "note", "It is installed for the system, where this user cannot check it.", fix))
        report_masked(*await asyncio.to_thread(check_agents))
        return
    async with contextlib.AsyncExitStack() as held:
        try:
            await _Examination(config, extent, report_masked, held).run(masker)
        except StoreUnavailable as error:
            report_masked(failure("redis", f"Redis stopped answering: {error}", "See its log, and run doctor again."))
    report_masked(*await asyncio.to_thread(check_agents))
    report(checks.ISOLATION)


class _Examination:
    def __init__(
        self, config: Config, extent: Extent, report: Callable[..., None], held: contextlib.AsyncExitStack
    ) -> None:
        self._config = config
        self._extent = extent
        self._report = report
        self._held = held
        self._has_redis = False

    async def run(self, masker: Masker) -> None:
        judge = self._check_files(masker)
        await self._check_models()
        self._seen = await asyncio.to_thread(checks.sight_service, self._config)
        self._report(checks.check_service(self._config, self._seen))
        if self._seen.is_running:
            self._report(await asyncio.to_thread(check_applied, self._config))
        await self._check_store()
        self._roster = Roster(self._config, self._store)
        if not self._config.bot_tokens:
            self._report(
                CheckResult("bots", "warn", "There is none, so no card reaches a chat.", "Run `nodgate init`.")
            )
        working = [adapter for adapter in self._adapters() if await self._check_bot(adapter)]
        if working and self._extent.sends:
            trial = await self._send_card(judge, working)
            for adapter in working:
                self._report(*await bot_checks.check_people(adapter, self._roster, trial.reached))
            self._report(trial.finding)

    def _adapters(self) -> Iterator[ChatAdapter]:
        for platform in map(PLATFORMS.__getitem__, self._config.bot_tokens):
            try:
                yield platform.adapter(self._config.section(platform))
            except CannotConnect as error:
                self._report(failure(f"{platform.name} library", error, "Install it, and run doctor again."))

    def _check_files(self, masker: Masker) -> Judge | None:
        source = self._config.file or "There is no file, and the environment"
        self._report(CheckResult("configuration", "ok", f"{source} is valid."), *checks.check_modes(self._config))
        try:
            judge = judge_for(self._config, masker)
        except OperatorError as error:
            self._report(CheckResult("allow-lists", "fail", str(error), "Mend or remove that line."))
            return None
        self._report(CheckResult("allow-lists", "ok", "Every line is valid."))
        return judge

    async def _check_models(self) -> None:
        if not self._config.uses_a_model:
            return
        if not errors.has_assistant_extra():
            problem = "A model is set, and its extra is not installed."
            self._report(CheckResult("assistant", "fail", problem, errors.INSTALL_ASSISTANT))
        elif not self._extent.sends:
            self._report(CheckResult("assistant", "note", "No model was asked, because of --no-send."))
        else:
            # It needs the extra.
            from nodgate_bot.setup.model_checks import check_models

            self._report(*await check_models(self._config.assistant))

    async def _check_store(self) -> None:
        config = self._config
        self._url, obstacle = checks.redis_url(config), await self._start_private_redis()
        # Not open_store: its sweeps would end cards behind the back of a service that has Redis to itself.
        self._store = Store(self._url, config.audit, shared=False)
        self._held.push_async_callback(self._store.aclose)
        finding = obstacle or await checks.check_redis(config, self._store)
        self._report(finding)
        self._has_redis = not obstacle and finding.status != "fail"
        if self._has_redis:
            self._report(*await checks.check_switches(self._store), *await checks.check_deliveries(self._store))
            self._report(*await check_replicas(config, self._store))

    async def _start_private_redis(self) -> CheckResult | None:
        """If it is needed. Returns what stood in the way."""
        if self._config.redis.url or self._seen.is_running:
            return None
        if is_another_users(self._config.state_dir):
            return CheckResult(
                "redis", "warn", f"{self._config.state_dir} is another user's.", "Run doctor as that user."
            )
        try:
            state = self._held.enter_context(StateFolder(self._config.state_dir))
            self._url = (await self._held.enter_async_context(PrivateRedis(state))).url
        except OperatorError as error:
            return failure("redis", error, "Mend what it names, or set REDIS_URL.")
        return None

    async def _check_bot(self, adapter: ChatAdapter) -> bool:
        self._held.push_async_callback(adapter.close)
        self._report(token := await bot_checks.check_token(adapter))
        if token.status != "ok":
            return False
        self._report(*await bot_checks.check_scopes(adapter))
        is_ours = adapter.platform in (self._seen.readiness or {}) or (
            self._has_redis and await checks.has_listener(self._store, adapter.platform)
        )
        self._report(await bot_checks.check_events(adapter, is_ours, self._extent.watch_seconds))
        self._report(*await bot_checks.check_groups(adapter, self._roster))
        # An owner who claimed the bot is known only to Redis.
        if self._has_redis:
            self._report(*bot_checks.check_owner(adapter.platform, self._roster))
        return True

    async def _send_card(self, judge: Judge | None, adapters: list[ChatAdapter]) -> trial_card.TrialCard:
        if not self._config.im_approval.enabled:
            return trial_card.not_sent("Not sent: im_approval.enabled is false.")
        if self._has_redis and self._seen.is_running and self._seen.readiness:
            return await trial_card.through_service(self._seen.url, self._store)
        if self._has_redis and judge and not self._seen.is_running:
            return await trial_card.through_own_gate(self._url, judge, self._config, adapters)
        return trial_card.not_sent("Not sent, because of a fault above.")


def check_agents() -> list[CheckResult]:
    findings: list[CheckResult] = []
    for agent in HOSTS:
        hook = AgentHook(agent)
        try:
            findings += _check(hook)
        except OperatorError as error:
            # The files of an agent that was never connected are none of our business.
            if hook.record_file.exists():
                findings.append(failure(agent, error))
    return findings


def _check(hook: AgentHook) -> Iterator[CheckResult]:
    agent = hook.host.name
    if not (hook.record or hook.installed()):
        return
    flaws = [
        CheckResult(agent, "fail" if flaw.is_certain else "warn", flaw.problem, flaw.fix)
        for flaw in hook.flaws(Path.cwd())
    ]
    # A service that is not running has a check of its own.
    if hook.record and (cause := hook.try_a_call()) and not hook.found_no_service(cause):
        flaws.append(CheckResult(agent, "fail", f"A test call was blocked. {cause}", f"Run `nodgate connect {agent}`."))
    yield from flaws
    moment = last_heard_from(agent)
    heard = f"Last heard from on {time.strftime('%Y-%m-%d at %H:%M', time.localtime(moment))}." if moment else None
    in_place = "" if flaws else f"The hook is in {hook.file}. "
    yield CheckResult(agent, "ok" if heard and not flaws else "note", in_place + (heard or "Not heard from yet."))


def check_applied(config: Config) -> CheckResult:
    """The service compares, since its environment may not be ours."""
    try:
        found = ask_service(config.state_dir, "compare")
    except OperatorError as error:
        return failure("reload", error)._replace(status="note")
    if found.need_a_restart:
        names = ", ".join(found.need_a_restart)
        return CheckResult("reload", "warn", f"Changed, and needs a restart: {names}.", "Restart the service.")
    if found.error:
        return CheckResult("reload", "fail", f"The service cannot read its settings: {found.error}", "Mend that.")
    if found.changes:
        names = ", ".join(line[2:].partition(": ")[0] for line in found.changes)
        return CheckResult("reload", "warn", f"Changed, and not applied: {names}.", "Run `nodgate reload`.")
    return CheckResult("reload", "ok", f"The service runs with {found.file} as it is now.")


async def check_replicas(config: Config, store: Store) -> list[CheckResult]:
    descriptions = await store.replicas.descriptions()
    return list(_compared(differences.digests(config), descriptions)) if len(descriptions) > 1 else []


def _compared(ours: dict[str, str], descriptions: list[str | None]) -> Iterator[CheckResult]:
    replicas = [json.loads(each) for each in descriptions if each]
    if differing := [name for name in ours if len({each["digests"].get(name) for each in replicas}) > 1]:
        behind = [each["host"] for each in replicas if any(each["digests"].get(x) != ours[x] for x in differing)]
        problem = f"They differ in {', '.join(differing)}. Unlike this file: {', '.join(behind)}."
        yield CheckResult("replicas", "fail", problem, "Give each the same file, and run `nodgate reload` there.")
    elif len(replicas) > 1:
        yield CheckResult("replicas", "ok", f"{len(replicas)} have the same rules, people, tokens and limits.")
    if silent := len(descriptions) - len(replicas):
        problem = f"{silent} could not be compared: a mount, `nodgate chat` or an earlier release."
        yield CheckResult("replicas", "note", problem, "Restart each after a change.")
