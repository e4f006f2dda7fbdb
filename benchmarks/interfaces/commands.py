"""Each `nodgate` command, from its start to its end, or to its being ready if it stays."""

import asyncio
import contextlib
import json
import signal
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

import aiohttp
import yaml

from benchmarks.inputs import Inputs
from benchmarks.interfaces.rules import two_hundred_rules
from benchmarks.rig.api import ARGUMENTS, SCRIPT, Api, Json, dangerous, read_only
from benchmarks.rig.chats import Chat, open_chat
from benchmarks.rig.processes import NODGATE_SCRIPT, importing, output_of, printing_rows, start
from benchmarks.rig.services import BARE, ROOT, on_own_redis, running
from benchmarks.rig.stores import STORE, Store, each_store, put_rows
from benchmarks.timing import Bench, Case, Sample, Sizes
from tests.loopback.model import Model
from tests.loopback.redis_server import RedisServer
from tests.loopback.service import APPROVER_TOKEN, Service
from tests.loopback.stage import settings_for
from tests.loopback.telegram import Telegram

TOKENS = Sizes("{} API token{s}", small=1, usual=10)
CASES = Sizes("{} call{s}", small=1, usual=20)
# What each kind of command cannot do without.
REMOTE = "click, json, socket"
CONFIGURED = "click, dotenv, pydantic.main, yaml"
JUDGING = f"{CONFIGURED}, tree_sitter, tree_sitter_bash"
STORING = f"{CONFIGURED}, redis.asyncio, structlog"
SERVING = f"{STORING}, aiohttp, fastapi, telegram, tree_sitter, tree_sitter_bash, uvicorn, uvloop"
_READY_POLL_SECONDS = 0.005


class Use(NamedTuple):
    service: Service
    words: list[str]
    # Its output must hold this.
    shows: str
    stdin: str = ""
    # Where the floor fetches the rows that the command lists.
    rows_at: str | None = None
    # For a command that sums its rows up: what the floor's output must hold.
    floor_shows: str | None = None


async def to_its_end(use: Use, token: str = APPROVER_TOKEN) -> str:
    return await output_of([NODGATE_SCRIPT, *use.words], use.service, use.stdin, NODGATE_TOKEN=token)


class Commands:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._staying = bench, list[asyncio.subprocess.Process]()

    async def compare(
        self,
        name: str,
        modules: str,
        sizes: Sizes,
        use: Callable[[Inputs, int], Use | Awaitable[Use]],
        run: Callable[[Use], Awaitable[str]] = to_its_end,
    ) -> None:
        async def fresh(inputs: Inputs, size: int) -> Sample:
            made = use(inputs, size)
            return Sample(made if isinstance(made, Use) else await made, "")

        async def wrong_output(use: Use) -> str:
            output = await run(use)
            return "" if use.shows in output else f"{output} (with no {use.shows})"

        async def floor(use: Use) -> str:
            if not use.rows_at:
                return await output_of(importing(modules), use.service)
            output = await output_of(printing_rows(modules, use.rows_at), use.service)
            return "" if (use.floor_shows or use.shows) in output else output

        listed = ", and printing the ids of just those rows from a bare server" if sizes is STORE else ""
        case = Case(f"nodgate {name}", sizes, fresh, wrong_output, floor, f"Importing {modules}{listed}", self.stop)
        await self._bench.compare(case)

    async def until_shown(self, use: Use) -> str:
        process = await self._start(use)
        process.stdin.write(use.stdin.encode())
        try:
            return (await process.stdout.readuntil(use.shows.encode())).decode()
        except asyncio.IncompleteReadError as ended:
            return ended.partial.decode()

    async def until_ready(self, use: Use) -> str:
        process = await self._start(use)
        async with Api(use.service) as api:
            while process.returncode is None:
                with contextlib.suppress(aiohttp.ClientError):
                    return (await api.request("GET", "/readyz")).decode()
                await asyncio.sleep(_READY_POLL_SECONDS)
        return (await process.stdout.read()).decode()

    async def stop(self) -> None:
        while self._staying:
            process = self._staying.pop()
            with contextlib.suppress(ProcessLookupError):
                process.send_signal(signal.SIGTERM)
            await process.communicate(b"")

    async def _start(self, use: Use) -> asyncio.subprocess.Process:
        self._staying.append(await start([NODGATE_SCRIPT, *use.words], use.service, {}))
        return self._staying[-1]


def configured(service: Service, *words: str, shows: str) -> Callable[[Inputs, int], Use]:
    def use(inputs: Inputs, count: int) -> Use:
        tokens = {inputs.word(): {"token": inputs.randbytes(16).hex(), "scopes": ["calls"]} for _ in range(count)}
        service.settings["api"]["tokens"] = tokens
        service.configure()
        service.config_file.chmod(0o600)
        return Use(service, list(words), shows)

    return use


async def with_no_service(commands: Commands, folder: str, telegram: Telegram, model: Model) -> None:
    compare, home = commands.compare, Service(Path(folder, "home"), **settings_for(telegram))

    def explain(inputs: Inputs, size: int) -> Use:
        return Use(home, ["explain", "-c", inputs.reading_script(size)], "it runs, and nobody is asked")

    def init(inputs: Inputs, _: int) -> Use:
        newcomer = Service(Path(folder, inputs.word()))
        newcomer.config_file.unlink()
        bot = ["--telegram-token", telegram.token, "--telegram-api-base", telegram.server.url]
        return Use(
            newcomer, ["init", *bot, "--owner", f"telegram:{telegram.owner}", "--no-test-card"], telegram.username
        )

    def token(inputs: Inputs, _: int) -> Use:
        return Use(home, ["token", "new", inputs.word(), "--scope", "calls"], "token_sha256")

    def chat(inputs: Inputs, _: int) -> Use:
        model.will(reply := inputs.word())
        return Use(talker, ["chat"], reply, f"{inputs.prose(40)}\n")

    def rules_test(inputs: Inputs, count: int) -> Use:
        cases = [read_only(inputs.arguments(40)) | {"expect": {"action": "allow"}} for _ in range(count)]
        (ruled.home / "cases.yaml").write_text(yaml.safe_dump(cases))
        return Use(ruled, ["rules", "test", "cases.yaml"], "as expected")

    ruled = Service(Path(folder, "ruled"), rules=two_hundred_rules()[::10])
    talker = Service(Path(folder, "talker"), assistant=model.settings())
    await compare("--help", "click", Sizes(), lambda *_: Use(home, ["--help"], "Commands:"))
    await compare("token new", "click, hashlib, secrets", Sizes(), token)
    await compare("config schema", CONFIGURED, Sizes(), lambda *_: Use(home, ["config", "schema"], '"properties"'))
    await compare("config check", CONFIGURED, TOKENS, configured(home, "config", "check", shows="is valid"))
    await compare("rules test", f"{JUDGING}, cel_expr_python.cel", CASES, rules_test)
    await compare("explain", JUDGING, SCRIPT, explain)
    await compare(
        "init, until it finds the bot", f"{CONFIGURED}, aiohttp, telegram", Sizes(), init, commands.until_shown
    )
    await compare("run, until ready", SERVING, TOKENS, configured(home, "run", shows="ready"), commands.until_ready)
    doctor = configured(home, "doctor", "--watch=0", "--no-send", "--json", shows='"ok": true')
    await compare("doctor", f"{STORING}, aiohttp, telegram", TOKENS, doctor)
    await compare("restore", STORING, Sizes(), lambda *_: Use(home, ["restore"], "Restored."))
    demo, tour_modules = Use(home, ["demo"], "Run cd infra"), f"{JUDGING}, redis.asyncio, structlog"
    await compare("demo, until its first card", tour_modules, Sizes(), lambda *_: demo, commands.until_shown)
    chat_modules = f"{STORING}, openai, pydantic_ai, tree_sitter, tree_sitter_bash"
    await compare("chat, until its first reply", chat_modules, Sizes(), chat, commands.until_shown)


async def as_a_caller(commands: Commands, chat: Chat) -> None:
    service, server = chat.api.service, ROOT / "tests/gate/mcp/recording_server.py"

    async def echo(inputs: Inputs, size: int) -> Use:
        await chat.forget()
        return Use(service, ["exec", "--quiet", "--", "echo", text := inputs.prose(size)], text)

    def approved(use: Use) -> Awaitable[str]:
        return chat.while_approving(to_its_end(use, service.client_env["NODGATE_TOKEN"]))

    def proxy(inputs: Inputs, _: int) -> Use:
        ping = json.dumps({"jsonrpc": "2.0", "method": "ping", "id": inputs.number()})
        return Use(service, ["mcp", "--", sys.executable, "-S", str(server), "record"], '"result"', f"{ping}\n")

    await commands.compare(
        "exec, approved in Telegram", "argparse, json, socket, subprocess", ARGUMENTS, echo, approved
    )
    await commands.compare("mcp, until its first reply", "asyncio, click, json", Sizes(), proxy, commands.until_shown)


async def as_an_approver(commands: Commands, stores: dict[int, Store], bare: Api, redis: RedisServer) -> None:
    api = stores[STORE.small].api

    def with_rows(size: int, words: list[str], shows: str, rows: list[Json]) -> Use:
        put_rows(redis, rows)
        return Use(stores[size].api.service, words, shows, rows_at=f"{bare.service.url}/rows/all")

    def pending(_: Inputs, size: int) -> Use:
        return with_rows(size, ["pending"], stores[size].cards[-1]["id"], stores[size].cards)

    def audit(inputs: Inputs, size: int) -> Use:
        card = inputs.choice(stores[size].cards)
        events = [each for each in stores[size].events if each["payload"].get("tool") == card["tool"]]
        return with_rows(size, ["audit", "--tool", card["tool"]], card["id"], events)

    def report(_: Inputs, size: int) -> Use:
        decisions = stores[size].decisions
        return with_rows(size, ["report", "--month", time.strftime("%Y-%m")], decisions[-1]["card_id"], decisions)

    def replay(inputs: Inputs, size: int) -> Use:
        store = stores[size]
        allowed = inputs.choice([each for each in store.events if each["outcome"] == "allow"])
        trial = store.api.service.home / "trial.yaml"
        rule = {"name": "trial", "tool": allowed["payload"]["tool"], "then": "deny"}
        trial.write_text(yaml.safe_dump({"rules": [rule]}))
        use = with_rows(size, ["rules", "replay", "--config", str(trial)], "WOULD BE", store.events)
        return use._replace(floor_shows=allowed["card_id"])

    def answer(word: str, shows: str) -> Callable[[Inputs, int], Awaitable[Use]]:
        async def use(inputs: Inputs, size: int) -> Use:
            return Use(api.service, [word, await api.raise_card(dangerous(inputs.arguments(size)))], shows)

        return use

    await commands.compare("pending", REMOTE, STORE, pending)
    await commands.compare("audit --tool", REMOTE, STORE, audit)
    await commands.compare("report", REMOTE, STORE, report)
    await commands.compare("rules replay", f"{JUDGING}, json, socket", STORE, replay)
    await commands.compare("approve", REMOTE, ARGUMENTS, answer("approve", "pproved"))
    await commands.compare("deny", REMOTE, ARGUMENTS, answer("deny", "enied"))
    await commands.compare("allow", REMOTE, Sizes(), lambda *_: Use(api.service, ["allow"], "no grants"))
    await commands.compare("stop", REMOTE, Sizes(), lambda *_: Use(api.service, ["stop"], "is ON"))


async def as_an_operator(commands: Commands, service: Service) -> None:
    def reload(inputs: Inputs, count: int) -> Use:
        service.configure(rules=inputs.sample(two_hundred_rules(), count))
        return Use(service, ["reload"], "rules")

    async def connect(*_: object) -> Use:
        if (service.home / ".claude").exists():
            await to_its_end(Use(service, ["connect", "claude-code", "--remove"], ""))
        return Use(service, ["connect", "claude-code"], "A test call went through")

    await commands.compare("connect", f"{CONFIGURED}, ruamel.yaml, subprocess", Sizes(), connect)
    await commands.compare("reload", CONFIGURED, Sizes("{} rules", small=2, usual=20), reload)


async def measure(bench: Bench) -> None:
    commands = Commands(bench)
    async with contextlib.AsyncExitStack() as held:
        folder = held.enter_context(tempfile.TemporaryDirectory())
        telegram, model = await held.enter_async_context(Telegram()), await held.enter_async_context(Model())
        held.push_async_callback(commands.stop)
        await with_no_service(commands, folder, telegram, model)
        await as_a_caller(commands, await held.enter_async_context(open_chat()))
        stores = await held.enter_async_context(each_store(bench.inputs("store")))
        await as_an_approver(commands, stores, *await held.enter_async_context(on_own_redis(BARE)))
        await as_an_operator(commands, (await held.enter_async_context(running())).service)
