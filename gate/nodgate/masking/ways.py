"""The usual ways to hand a secret to a program, where no option's name gives it away.

Each line is a program and its subcommands, then ` : `, then its places.

    -b, stdin, operands   That option's value, what is piped or typed in, or each operand
    2, last               That operand
    setting               The value of `NAME VALUE` or `NAME=VALUE`, if the name or the value looks like a secret's

A sign after a place narrows it.

    = : % / > , Only what follows that sign, as in `user:password`
    +           Only a value that is joined to its option
    ~           The second of its two values, if the first is named like a secret
    ;           Cookies
    ?           No secret but the name of one, which must show
    !           A switch: the word after it is an operand, which must show
    ^           A query, a script or other text, however much it looks like an option

`if:` and `unless:` name words that must or must not be there. NAMED is any word that is named like a secret.
With `leading`, options end at the first operand.
"""

import itertools
import re
from typing import NamedTuple

_WAYS = """
aws configure set : setting
aws secretsmanager : --secret-string --secret-binary
aws ssm put-parameter : --value unless:String|StringList
aws ssm put-parameter : --value if:NAMED
aws iam : --access-key-id?
az keyvault secret set : --value
az login|acr|sql|mysql|postgres : -p unless:build|task
az webapp|functionapp config : setting
gcloud : --secret? --set-secrets? --update-secrets? --remove-secrets?
gcloud secrets : stdin if:--data-file
gcloud config set : setting
gh secret set : -b --body stdin
gh|glab auth login : stdin
glab variable set|update : setting
glab variable set|update : 2 -v --value stdin if:-m|--masked|--hidden
git|npm|pnpm|yarn|bun|pip|pip3|poetry|conda|composer|bundle|pulumi|ngrok config : setting unless:get|unset|delete|rm
npm|pnpm set : setting
poetry|composer config : 3 if:http-basic
pulumi config set : 1? 2 if:--secret
twine upload : -p
gem|nuget push : -k -ApiKey
dotnet nuget : -k -p
dotnet user-secrets set : 2
cargo login : 1 stdin
vault|bao kv put|patch : operands= stdin
vault|bao write : value secret_id
vault|bao login : 1 stdin unless:-method
vault|bao operator unseal : 1
kubectl|oc create secret : --from-literal= --from-file?
docker|podman|buildah|nerdctl|skopeo|oras|cosign|oc|cf|argocd login : -p stdin
docker|podman secret create : stdin
docker|podman|buildah build|buildx|run|create|service : --secret?
helm registry login : -p stdin
crane auth login : -p stdin
heroku|dokku config:set|config:add : setting
fly|flyctl|supabase secrets set|import : operands= stdin=
vercel env add|update : stdin --value
vercel secret|secrets add : 2
netlify|netlify-cli|ntl env:set : setting
netlify|netlify-cli|ntl env:set : 2 if:--secret
wrangler secret put : stdin
wrangler pages secret put : stdin
doppler|infisical secrets set : 2 operands= stdin
modal secret create : operands=
firebase functions:secrets:set : stdin
railway variables : setting
databricks secrets : --string-value --bytes-value
eas secret:create : --value
wp|rclone config : setting unless:get|delete
dotenv|dotenvx set : setting
ansible-vault encrypt_string : 1 stdin
secret-tool store : stdin
doctl|codecov|vercel|influx : -t
wandb login : 1
snyk auth : 1
ngrok authtoken : 1
sonar-scanner|mvn : -Dsonar.login
nmcli : setting
lftp : -u,
jq|gojq|jaq : --arg~ if:--arg
mysql|mysqlsh|mariadb : -p+ --password! -e^ --execute^ --init-command^ --pager^
mysqldump|mysqladmin|mysqlimport|mysqlcheck|mariadb-dump : -p+ --password!
mysqladmin password : 1
psql|pg_dump|pg_restore|dropdb|createdb : --password!
mongo|mongosh|mongodump|mongorestore|mongoexport|mongoimport|cqlsh|cypher-shell : -p --eval^
sqlcmd : -P -Q^ -q^
bcp|ipmitool|mosquitto_pub|mosquitto_sub|zip|unzip : -P
sqlplus|expdp|impdp : 1/
redis-cli|valkey-cli : -a leading
redis-cli|valkey-cli auth : last
redis-cli|valkey-cli config set : setting
redis-cli|valkey-cli acl setuser : operands>
rabbitmqctl add_user|change_password|authenticate_user : 2
ldapsearch|ldapadd|ldapmodify|ldapdelete|ldapwhoami|ldappasswd : -w
sshpass : -p leading
sudo : stdin if:-S|--stdin leading
ssh-keygen : -N -P
curl : -u: --user: -U: --proxy-user: --oauth2-bearer -b; -E: --cert: -A^ -e^ -H^ -d^ -o^ -w^ --user-agent^
http|xh : -a:
smbclient|rpcclient : -U% --user%
openssl : -passin -passout -pass -password -k -K -hmac
openssl passwd : last stdin
gpg|gpg2 : stdin if:--passphrase-fd
keytool|jarsigner : -storepass -keypass -srcstorepass -deststorepass -srckeypass -destkeypass -new
security add-generic-password|add-internet-password : -w
security unlock-keychain|create-keychain : -p
htpasswd : last if:-b unless:-D
htpasswd : stdin if:-i
mosquitto_passwd : 3 if:-b
chpasswd : stdin:
passwd|smbpasswd|cryptsetup|kinit : stdin
useradd|usermod : -p
7z|7za|7zz|rar|unrar : -p+
net user : 2
mc alias set : 4
ConvertTo-SecureString : 1 -String
setx|setenv|launchctl : setting
--password-stdin|--token-stdin : stdin unless:sh|bash|zsh|python|python3|node|perl|ruby|psql|mysql
"""
_PIECE = re.compile(r"[a-z0-9]+")
_PIECES_APART = bytes(ord(chr(code).lower()) if chr(code).isalnum() and code < 128 else ord(" ") for code in range(256))


class Way(NamedTuple):
    subcommands: list[list[str]]
    # Each with its sign, or with "".
    places: dict[str, str]
    needs: list[str]
    unless: list[str]
    # The places that are no options.
    others: dict[str, str]
    # Where `-key` is an option of its own, it is not `-k ey`.
    joins: bool


def _read() -> tuple[dict[str, list[Way]], dict[bytes, set[frozenset[bytes]]]]:
    ways: dict[str, list[Way]] = {}
    clues: dict[bytes, set[frozenset[bytes]]] = {}
    for line in _WAYS.strip().splitlines():
        head, _, rest = line.partition(" : ")
        programs, *subcommands = (part.split("|") for part in head.split())
        way = Way(subcommands, {}, [], [], {}, joins=not re.search(r"(?<!\S)-\w\w", rest))
        for part in rest.split():
            kind, _, words = part.partition(":")
            if kind in ("if", "unless"):
                (way.needs if kind == "if" else way.unless).extend(words.split("|"))
            else:
                place = part.rstrip("=:%/>,+~;?!^")
                way.places[place] = part[len(place) :]
                if not place.startswith("-"):
                    way.others[place] = way.places[place]
        for program in programs:
            ways.setdefault(program, []).append(way)
        # A long option that it needs is a clue too, which keeps a common program's other uses quick.
        options = [way.needs] if way.needs and all(word.startswith("--") for word in way.needs) else []
        for names in itertools.product(programs, *subcommands, *options):
            pieces = [piece.encode() for piece in _PIECE.findall(" ".join(names).lower())]
            clues.setdefault(max(pieces, key=len), set()).add(frozenset(pieces))
    return ways, clues


WAYS, _CLUES = _read()
_CLUE_WORDS = frozenset(_CLUES)


def clues_in(text: str) -> list[bytes]:
    """One word of each way whose program and subcommands all occur in the text. Most texts have none."""
    if " " not in text:
        return []
    pieces = text.encode("ascii", "replace").translate(_PIECES_APART).split()
    if _CLUE_WORDS.isdisjoint(pieces):
        return []
    present = set(pieces)
    return [word for word in _CLUE_WORDS & present if any(map(present.issuperset, _CLUES[word]))]
