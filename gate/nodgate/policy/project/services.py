"""The commands that only read a service."""

import re

from nodgate.model.arguments import MAX_PATH
from nodgate.policy.arguments import is_public
from nodgate.policy.project import known
from nodgate.policy.shell.command import Invocation

_QUERY = re.compile(r"query=\s*(?:query\b|\{)")
_CHANGES = re.compile(r"mutation|subscription", re.IGNORECASE)
_FIELDS = ("-f", "-F", "--field", "--raw-field")


def only_gets(url: str) -> bool:
    return len(url) <= MAX_PATH and is_public(url) and not known.ACTING_URL.search(url)


def files_fetched(call: Invocation) -> list[str] | None:
    """Where a GET of public pages puts them. None for any other command."""
    if call.program != "curl":
        return None
    urls, files, rest = [], [], iter(call.arguments)
    for word in rest:
        if word in ("-o", "--output"):
            files.append(next(rest, ""))
        elif word in known.CURL_VALUES:
            if not re.fullmatch(known.CURL_VALUES[word], next(rest, "")):
                return None
        elif not known.CURL_FLAGS.fullmatch(word):
            urls.append(word)
    # `#1` in a file's name comes from the address.
    return files if urls and all(map(only_gets, urls)) and not any("#" in file for file in files) else None


def only_queries(call: Invocation) -> bool:
    """A GraphQL query of GitHub's, which is a POST."""
    if call.program != "gh" or call.arguments[:2] != ["api", "graphql"]:
        return False
    fields, rest = [], iter(call.arguments[2:])
    for word in rest:
        if word in _FIELDS:
            fields.append(next(rest, ""))
        elif word in ("-q", "--jq"):
            if re.search(r"(?<![.\w])(?:env|ENV)\b", next(rest, "")):
                return False
        elif word not in ("--paginate", "--slurp"):
            return False
    queries = [field for field in fields if field.startswith("query")]
    is_query = len(queries) == 1 and bool(_QUERY.match(queries[0])) and not _CHANGES.search(queries[0])
    return is_query and not any("=@" in field for field in fields)
