"""What the model may reach. Whatever leaves the workspace or runs a program is off until it is set."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from nodgate.integrations.mcp.server_names import is_name
from nodgate.masking.names import names_secret
from nodgate.settings import Count, Duration, Names, OneOrMany, Section, about
from nodgate_adapters.addresses import base_url, check_url

_DOMAIN = re.compile(r"(?:[a-z0-9-]+\.)+[a-z][a-z0-9-]+")
_OPAQUE = re.compile(r"(?=.*\d)[\w+=.-]{20,}")


def _off(value: object) -> object:
    """YAML reads a bare `off` as false."""
    return "off" if value is False else value


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


def _domain(name: str) -> str:
    domain = name.lower().removesuffix(".").encode("idna").decode()
    if not _DOMAIN.fullmatch(domain):
        raise ValueError("must be a bare domain, such as example.org, which covers its subdomains too")
    return domain


def _command_start(entry: str) -> str:
    if not shlex.split(entry) or re.search(r"[*?]", entry):
        raise ValueError("must be a command's first words, such as `git status`, with no wildcard")
    return entry


def _server_name(name: str) -> str:
    if not is_name(name):
        raise ValueError("must be letters and digits, with single - or _ between them")
    return name


def _server_url(url: str) -> str:
    check_url(url, "http", "https")
    return url


Values = dict[str, Annotated[SecretStr, BeforeValidator(_as_text, json_schema_input_type=str | int | float | bool)]]


class SearchSettings(Section):
    provider: Annotated[Literal["brave", "searxng"] | None, about("Leave out for no `web_search`.")] = None
    api_key: Annotated[SecretStr | None, about("Brave's key.")] = None
    url: Annotated[Annotated[str, base_url("https")] | None, about("A SearXNG server at a public address.")] = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.provider == "brave" and not self.api_key:
            raise ValueError("needs an api_key for brave")
        if self.provider == "searxng" and not self.url:
            raise ValueError("needs a url for searxng")
        return self


class NetworkSettings(Section):
    enabled: Annotated[bool, about("Offers `web_fetch`, over HTTPS to public addresses.", "common")] = False
    allowed_domains: Annotated[
        tuple[Annotated[str, AfterValidator(_domain)], ...] | None,
        OneOrMany,
        about("When set, the only domains that are fetched, with their subdomains."),
    ] = None
    timeout_ms: Annotated[Duration, about("How long a fetch may take, with its redirects.")] = 20_000
    max_bytes: Annotated[Count, about("How much of a page is downloaded.")] = 2 * 2**20
    search: Annotated[SearchSettings, about("The provider behind `web_search`.")] = SearchSettings()


class SandboxSettings(Section):
    timeout_ms: Annotated[Duration, about("How long a shell command may run.")] = 60_000
    memory_mb: Annotated[Count, Field(ge=16), about("The memory of all its processes.")] = 1024
    disk_mb: Annotated[Count, about("The disk space that it may take.")] = 1024
    max_processes: Annotated[Count, Field(ge=8), about("The processes that it may have at once.")] = 128
    max_output_bytes: Annotated[Count, about("It is stopped once it has printed more.")] = 65_536


class McpServer(Section):
    command: Annotated[Names, about("The program and its arguments, for a server on stdio.")] = ()
    env: Annotated[Values, about("Its environment, beside HOME, PATH and the like.")] = {}
    url: Annotated[Annotated[str, AfterValidator(_server_url)] | None, about("For a server over HTTP.")] = None
    headers: Annotated[Values, about("Sent with each request to it.")] = {}
    ignore_hints: Annotated[bool, about("Drops its read-only hints. Its destructive hints always count.")] = False
    for_members: Annotated[bool, about("Offers group members its tools too, but no file or shell tool.")] = False
    timeout_ms: Annotated[Duration, about("How long one of its tools may take.")] = 60_000

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either a command or a url")
        if (self.env and self.url) or (self.headers and self.command):
            raise ValueError("takes env with a command, and headers with a url")
        return self

    def secrets(self) -> Iterator[str]:
        """Not every value: masking `DEBUG: 1` would hide each 1 from approvers."""
        for name, hidden in (self.env | self.headers).items():
            value = hidden.get_secret_value()
            if names_secret(name) or _OPAQUE.fullmatch(value):
                yield re.sub(r"(?i)^(?:bearer|basic|token) +", "", value)


class ToolSettings(Section):
    """Its part of the `assistant` section."""

    workspace: Annotated[
        Path | None, about("The folder of the file tools and the shell. By default, `workspace` in the project root.")
    ] = None
    exec_security: Annotated[
        Literal["deny", "allowlist", "full"], about("The shell commands that owners and trusted members get.", "common")
    ] = "deny"
    exec_allowlist: Annotated[
        tuple[Annotated[str, AfterValidator(_command_start)], ...],
        OneOrMany,
        about("For `allowlist`: the words that a command may start with."),
    ] = ()
    exec_preset: Annotated[
        Literal["read_only", "development"] | None, about("For `allowlist`: a ready-made list, added to yours.")
    ] = None
    master_shell: Annotated[
        Literal["off", "isolated"],
        BeforeValidator(_off, json_schema_input_type=Literal["off", "isolated", False]),
        about("Gives a full shell in an owner's private chat, whatever exec_security says."),
    ] = "off"
    master_shell_approval_mode: Annotated[
        Literal["ask", "auto", "inherit"],
        about("Who confirms its commands: a person, the reviewer and then a person, or as exec_approval_mode says."),
    ] = "ask"
    sandbox: Annotated[SandboxSettings, about("The limits of a shell command.")] = SandboxSettings()
    network: Annotated[NetworkSettings, about("The web tools.", "common")] = NetworkSettings()
    mcp_servers: Annotated[
        dict[Annotated[str, AfterValidator(_server_name)], McpServer], about("MCP servers, by name.", "common")
    ] = {}
    outbound_check: Annotated[
        Literal["redact", "off"],
        BeforeValidator(_off, json_schema_input_type=Literal["redact", "off", False]),
        about("Masks secrets and lines of the system prompt in replies and outbound arguments."),
    ] = "redact"
    injection_guard: Annotated[bool, about("Marks outside content as data, and has it taint the turn.")] = True

    def tool_secrets(self) -> list[str]:
        key = self.network.search.api_key
        of_servers = [secret for server in self.mcp_servers.values() for secret in server.secrets()]
        return [key.get_secret_value(), *of_servers] if key else of_servers
