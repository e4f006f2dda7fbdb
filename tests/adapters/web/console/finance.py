"""A team of two, and a rule that needs both of them."""

TEAM = {
    "people": {"al": {"console": ["alice"], "telegram": 1776}, "bo": {"telegram": 1777}},
    "im_approval": {"approver_ids": {"telegram": [1776]}},
    "teams": {"finance": {"members": ["al", "bo"]}},
}
LARGE_ACCOUNTS = {
    "name": "large",
    "tool": "close_account",
    "when": "args.size > 5",
    "then": "approve",
    "team": "finance",
    "quorum": 2,
}
