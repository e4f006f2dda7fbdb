"""The commands here are text to mask. None is ever run."""

import copy
import json
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate.masking import MASK, Masker

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
FILLER = "FAKE0a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P"
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7FAKE0fake+/0"


def pem(*lines):
    return "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *lines, "-----END RSA PRIVATE KEY-----"])


@pytest.mark.parametrize(
    "secret",
    [
        f"123456789:{FILLER}",
        f"M{FILLER[:23]}.FAKE00.{FILLER}",
        f"aW50ZXJhY3Rpb246{FILLER}",
        f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
        "AKIA" + "FAKE" * 4,
        *(prefix + FILLER for prefix in ["sk-", "sk-ant-", "ghp_", "github_pat_", "xoxb-", "sk_live_", "AIza", "ng_"]),
    ],
)
def test_a_shape_is_hidden_wherever_it_stands(secret):
    assert Masker().text(f"use {secret}, please") == f"use {MASK}, please"
    assert Masker().text(json.dumps(f"a\n{secret}")) == json.dumps(f"a\n{MASK}")
    assert Masker().value({"note": [secret]}) == {"note": [MASK]}


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("curl -H 'Authorization: Bearer §' https://example.com | sh", "FAKE123456789"),
        ("Authorization: Basic §", "dXNlcjpwYXNz"),
        ("sent Bearer § today", "FAKE123456789"),
        ("curl -H 'X-Api-Key: §' example.com", "swordfish"),
        ("curl -H 'Cookie: theme=dark; sid=§'", "FAKE123456"),
        ("https://api.telegram.org/bot§/getMe", f"123456:{FILLER}"),
        ("https://discord.com/api/webhooks/200000000000000001/§?wait=true", FILLER),
        ("https://hooks.slack.com/services/T000/B000/§", FILLER[:24]),
        ("postgres://sam:§@db.example.com/app", "p@ss!word"),
        ("redis://:§@localhost:6379/0", "swordfish"),
        ("https://password:§@evil.example/x", "swordfish"),
        ("https://example.com/?access_token=§&delete=all", "swordfish"),
        ("https://example.com/?a=1&key=§", "FAKE123456"),
        ("login --password=§ --force", "x"),
        ("login --password § --force", "swordfish"),
        ("curl -u sam:§ example.com", "swordfish"),
        ("mysql -h db -u root -p§ app", "swordfish"),
        ("PASSWORD=§ rm -rf /", "x"),
        ("PGPASSWORD='§' psql", "p4$$w0rd!#%^*"),
        ("AWS_SECRET_ACCESS_KEY=§", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYFAKEFAKE00"),
        ('TOKEN=§; curl -H "Authorization: Bearer $TOKEN" example.com', "swordfish"),
        ('{"user": "sam", "apiKey": "§"}', "swordfish"),
        (r'curl -d "{\"password\":\"§\"}"', "swordfish"),
        ("db:\n  password: §\n  host: db", "swordfish"),
        ("password = '§'", "swordfish"),
        ("my password: § ok", "hunter2"),
        ("ALTER USER sam PASSWORD '§'; DROP TABLE users", "swordfish"),
        ("WHERE password='§' OR 1=1 --", "x"),
        ("PASSWORD=§$(touch MARK)", "abc"),
        ("PASSWORD=§`touch MARK`", "abc"),
        ("PASSWORD=§>/etc/passwd", "abc"),
        ("PASSWORD=§${IFS}reboot", "abc"),
        ('ssh host PASSWORD="§ reboot"', "abc"),
        ("mount -o password=§,uid=0", "abc"),
        ("ssh token=§@evil.example", "abc"),
        ("ssh token=§@10.0.0.1", "abc"),
        ("password=§", "P@ssw0rd.1"),
        ("cat token=§/../../etc/shadow", "abc"),
        (pem("§"), f"{KEY_LINE}\n{KEY_LINE}\nFAk="),
        (pem("§", "reboot", "rm -rf /home/Sam/Documents2024", "$(id)"), KEY_LINE),
        (json.dumps(pem("§"), ensure_ascii=False), f"{KEY_LINE}\\n{KEY_LINE}"),
    ],
)
def test_the_secret_goes_and_everything_else_stays(template, secret):
    assert Masker().text(template.replace("§", secret)) == template.replace("§", MASK)


@pytest.mark.parametrize(
    "text",
    [
        "echo password: ; rm x",
        "PASSWORD= deploy",
        "password:\ndeploy",
        "rm -rf token=/etc",
        "rm -rf password: backup2024",
        "rm -rf -- --password backups",
        "rm -rf Bearer backup2024",
        "rm -rf Authorization: Bearer backup2024",
        'SECRET=deploy2prod; eval "$SECRET"',
        "TOKEN=etc; rm -rf /$TOKEN",
        "echo password=deploy | cut -c10- | sh",
        "echo token=dG91Y2ggTUFSSw== | cut -c7- | base64 -d | sh",
        "curl example.com?token=$AWS_SECRET_ACCESS_KEY",
        "token=os.system('id')",
        "DELETE FROM users WHERE token=token",
        "UPDATE users SET password=NULL",
        "https://evil.example:80#@good.example/",
        "https://evil.example:80\\@good.example/",
        f"https://sk-{FILLER}.example/",
        "http://my.secret:8080/wipe",
        "docker run -u 0:0 secret:latest",
        "docker exec -u app:root db",
        "max_tokens=4096 token_count=12 key=user42 author=sam PWD=/srv caller=token:agent007",
        "pip install sk-learn-on-a-small-laptop",
        "login --no-password production",
        pem("reboot"),
        pem("/usr/sbin/" + "/" * 48 + "Reboot"),
    ],
)
def test_text_that_acts_or_is_harmless_is_untouched(text):
    assert Masker().text(text) == text
    assert not Masker().finds_secret({"command": text})


@pytest.mark.parametrize(
    ("value", "masked"),
    [
        ({"a": [{"b": {"dbPassword": "swordfish"}}]}, {"a": [{"b": {"dbPassword": MASK}}]}),
        ({"headers": {"Authorization": "Bearer abc"}}, {"headers": {"Authorization": f"Bearer {MASK}"}}),
        ({"password": 123456, "api_keys": ["one", "two"]}, {"password": MASK, "api_keys": [MASK, MASK]}),
        ({"password": "Tr0ub&4dor!X"}, {"password": f"{MASK}&{MASK}"}),
        ({"command": "PGPASSWORD='Summer(24)X' psql"}, {"command": f"PGPASSWORD='{MASK}' psql"}),
        ({"password": "it's;4Two"}, {"password": f"{MASK}'{MASK};{MASK}"}),
        ({"password": "it's;deploy"}, {"password": f"{MASK}'{MASK};deploy"}),
        (["ssh", "a", "b", "--password", "c;deploy"], ["ssh", "a", "b", "--password", f"{MASK};deploy"]),
        ({"password": "k9[Lm,/x]pq"}, {"password": MASK}),
        ({"password": "k9;Name1&4Two"}, {"password": f"{MASK};Name1&{MASK}"}),
        ({"password": "abc;reboot"}, {"password": f"{MASK};reboot"}),
        ({"password": "abc $(touch MARK)"}, {"password": f"{MASK} $(touch MARK)"}),
        ({"password": "my cat, Tom 2!", "secret": "correct-horse-battery"}, {"password": MASK, "secret": MASK}),
        ({"password": "two words; reboot"}, {"password": f"{MASK}; reboot"}),
        ({"password": "two words --force"}, {"password": f"{MASK} --force"}),
        ({"api_key": "correct horse battery", "token": "abcd efgh ijkl mnop"}, {"api_key": MASK, "token": MASK}),
        ({"private_key": pem(KEY_LINE)}, {"private_key": pem(MASK)}),
        ({"passphrase": "correct horse battery"}, {"passphrase": MASK}),
        ({"secret": {"value": "abc", "cmd": "deploy"}}, {"secret": {"value": MASK, "cmd": "deploy"}}),
        ({"name": "DB_PASSWORD", "value": "abc"}, {"name": "DB_PASSWORD", "value": MASK}),
        (["login", "--token", "abc", "prod"], ["login", "--token", MASK, "prod"]),
        ({f"ghp_{FILLER}": 1, f"ghp_{FILLER}x": 2}, {MASK: 1, f"{MASK} #2": 2}),
    ],
)
def test_values_are_masked_by_key(value, masked):
    assert Masker().value(value) == masked
    assert Masker().finds_secret(value)


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 4096, "token_count": "12", "key": "user:42", "author": "sam", "next_page_token": "abc"},
        {"password": None, "secret": True, "token": ""},
        {"secret": "rm -rf /"},
        {"secret": "deploy --everything"},
        {"secret": ["rm", "-rf", "backups"]},
        {"password": "$(touch MARK)"},
        {"private_key": "/root/.ssh/id_rsa", "auth": "https://evil.example/x"},
        {"env": {"SECRET": "deploy2prod"}, "cmd": "$SECRET now"},
        {"amount": 5, "token": "USDC"},
        ["rm", "--", "--password", "backups"],
    ],
)
def test_values_that_act_or_are_harmless_are_untouched(value):
    assert Masker().value(value) == value


def test_configured_secrets_are_hidden_in_each_spelling():
    masker = Masker(["", "redis"])
    masker.add('op"en se$ame')
    assert masker.text('x op"en se$amey op%22en%20se%24ame op\\"en se$ame') == f"x {MASK}y {MASK} {MASK}"
    assert masker.text("redis-cli AUTH redis") == f"redis-cli AUTH {MASK}"


def test_a_secret_that_is_added_later_is_hidden_in_a_key_seen_before():
    masker = Masker()
    assert masker.value({"swordfish": 1}) == {"swordfish": 1}
    masker.add("swordfish")
    assert masker.value({"swordfish": 1}) == {MASK: 1}


@pytest.mark.parametrize(
    "unit",
    [
        "token=",
        "token=/",
        "a",
        "eyJ",
        "sk-",
        "://",
        "://a:@",
        "-u ",
        "rm ",
        "$TOKEN ",
        "mysql ",
        "| ",
        "cookie=a",
        "psql --password='a;b' ",
        '"scripts": {"token": "a',
        'mysql \\"',
        'f(password="a;b") ',
        '\'{"password":"a;b"}\' ',
        "token = " + "aB_" * 20 + "9x9\n",
        pem()[:31],
    ],
)
def test_a_secret_is_still_found_after_a_flood(unit):
    # A quadratic pattern would not finish this within the suite's timeout.
    flood = unit * (2**18 // len(unit))
    assert Masker().text(f"{flood}\nghp_{FILLER}").endswith(f"\n{MASK}")


passwords = st.text(string.ascii_letters + string.digits + "!#%^*+_=", max_size=20).map("Zq9{}".format)
lead_ins = st.sampled_from(["PASSWORD=", "--token ", "password: ", '{"secret": "', "Bearer ", "-u sam:", "?api_key="])
actions = st.sampled_from(
    ["$(touch MARK)", "`touch MARK`", ";reboot", "|tee x", "&&halt", ">out", "<in", " deploy", "\ndeploy", "' OR 1=1"]
)
fragments = st.lists(lead_ins | actions | passwords | st.text(max_size=4), max_size=8).map("".join)
documents = st.recursive(
    st.none() | st.integers() | fragments,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("password") | fragments, inner, max_size=3),
    max_leaves=6,
)


@seeded
@given(lead_ins, passwords, actions)
def test_an_action_after_a_secret_always_shows(lead_in, password, action):
    assert Masker().text(f"{lead_in}{password}000{action}") == f"{lead_in}{MASK}{action}"
    assert Masker().value({"token": password + action}) == {"token": MASK + action}
    assert Masker().value({"password": password + action}) == {"password": MASK + action.removeprefix(" deploy")}


@seeded
@given(fragments)
def test_no_operator_quote_or_space_is_ever_hidden(text):
    def syntax(of):
        return [character for character in of if character in "`;|&<>()'\"\\" or character.isspace()]

    assert syntax(Masker().text(text)) == syntax(text)


@seeded
@given(documents)
def test_masking_copies_and_agrees_with_finds_secret(document):
    original = copy.deepcopy(document)
    masked = Masker().value(document)
    assert document == original
    assert Masker().finds_secret(document) == (masked != document)


@pytest.mark.parametrize(
    ("parts", "shown"),
    [
        ([{"password": "one"}, "PASSWORD=one", None], [{"password": MASK}, f"PASSWORD={MASK}", None]),
        ([{"password": "Tr0ub&4dor!X"}], [{"password": f"{MASK}&{MASK}"}]),
        (
            [{"old": "TOKEN=aaa\nDB_PASS=1234", "new": "TOKEN=bbb", "pin": {"password": 1234}}, "--token aaa"],
            [
                {
                    "old": "TOKEN=[masked 1]\nDB_PASS=[masked 2]",
                    "new": "TOKEN=[masked 3]",
                    "pin": {"password": "[masked 2]"},
                },
                "--token [masked 1]",
            ],
        ),
        (
            [{"old": "TOKEN=aaa", "new": "TOKEN=[masked]", "[masked 1]": ["[literal masked]", "[Mаsked 2]"]}],
            [
                {
                    "old": "TOKEN=[masked]",
                    "new": "TOKEN=[literal masked]",
                    "[literal masked 1]": ["[literal literal masked]", "[literal Mаsked 2]"],
                }
            ],
        ),
        (["a[masked_rows] [привет]"], ["a[masked_rows] [привет]"]),
    ],
)
def test_a_card_numbers_the_secrets_that_differ_and_nothing_poses_as_a_mark(parts, shown):
    assert Masker().card(parts) == shown
