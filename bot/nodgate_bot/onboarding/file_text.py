"""The text of the two files that `init` writes."""

import io
import json
from collections.abc import Iterator

from dotenv.parser import parse_stream

from nodgate_bot.config import Config
from nodgate_bot.config.environment import SHORT_NAMES, TOKEN_VARIABLES
from nodgate_channel.settings import PLATFORMS, PlatformIds

_KEPT_KEYS = ("listen", "api_base", "gateway_url", "library", "pacing", "chat_model", "base_url")
_HEAD = """\
# nodgate's configuration. The bot tokens are in .env, beside this file.
# After an edit, run `nodgate doctor` and restart the service. `nodgate config schema` describes every setting.
"""
_TAIL = """
# Tools of your own that must always be approved. `nodgate explain TOOL` says what a tool gets now.
# tool_hard_gate:
#   dangerous_tools: [wipe_album]
"""


def config_text(config: Config, platforms: list[str]) -> str:
    approval, example = config.im_approval, f"{{{platforms[0]}: [ID, ID]}}"
    lines = [
        _HEAD,
        "# Owners get cards, answer them and run the bot.",
        f"owners: {_ids(config.owners)}\n",
        "im_approval:",
        "  # Where cards go: dm (private chats) or approver_group.",
        f"  delivery: {approval.delivery}",
        *([f"  approver_group_id: {group}"] if (group := _ids(approval.approver_group_id)) else []),
        "  # Who else may answer. Each gets their id by sending the bot /whoami.",
        f"  approver_ids: {ids}" if (ids := _ids(approval.approver_ids)) else f"  # approver_ids: {example}",
        *_addresses(config),
        _TAIL,
    ]
    return "\n".join(lines)


def _ids(ids: PlatformIds) -> str:
    # Quoted, since many tools round a number as long as Discord's.
    listed = [f"{platform}: {json.dumps(ids.on(platform))}" for platform in PLATFORMS if ids.on(platform)]
    return f"{{{', '.join(listed)}}}" if listed else ""


def _addresses(config: Config) -> Iterator[str]:
    """Kept even if they came from the environment: the service must not take these tokens to another server."""
    for name in ("api", *PLATFORMS, "assistant"):
        changed = getattr(config, name).model_dump(mode="json", exclude_defaults=True)
        plain = {key: value for key, value in changed.items() if key in _KEPT_KEYS}
        if plain:
            yield f"\n{name}:"
            yield from (f"  {key}: {json.dumps(value)}" for key, value in plain.items())


def secrets_of(config: Config, platforms: list[str]) -> dict[str, str]:
    tokens = {TOKEN_VARIABLES[each]: config.bot_tokens[each].get_secret_value() for each in platforms}
    if config.assistant.chat_model and config.assistant.api_key:
        tokens["NODGATE_ASSISTANT__API_KEY"] = config.assistant.api_key.get_secret_value()
    return tokens | ({"REDIS_URL": config.redis.url} if config.redis.url else {})


def dotenv_text(earlier: str, secrets: dict[str, str]) -> str:
    """Every line of the earlier file stays, but for those of the secrets, which were either kept or given up."""
    replaced = {*SHORT_NAMES, *SHORT_NAMES.values(), *secrets}
    bindings = parse_stream(io.StringIO(earlier))
    kept = "".join(each.original.string for each in bindings if (each.key or "").upper() not in replaced)
    head = kept.rstrip("\r\n") or "# nodgate's secrets. Keep this file private, and out of version control."
    return "".join(f"{line}\n" for line in [head, *(f"{name}={_quoted(value)}" for name, value in secrets.items())])


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False) if any(each in value for each in " #'\"\\") else value
