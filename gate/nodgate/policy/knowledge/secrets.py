"""Commands that print a secret without saying so in their words, and the programs that could send one away."""

import re

from nodgate.policy.knowledge.programs import DOWNLOADERS, words

PRINTS_SECRET = """
op read|inject; op item|document get; op get item|document; vault|bao read|unwrap; vault|bao kv get
bw get|export; bw list items; rbw get|code; lpass show|export; keepassxc-cli show|export; secret-tool lookup|search
pass|gopass|passage show|grep|otp|cat; pass|gopass|passage */* $; keyring get; chamber read|export|env; credstash get*
infisical export; berglas access; bws secret list; envchain --list -v; aws-vault export; teller show|env|export
sops|age|gpg|gpg2|rage -d !-o|--output; sops decrypt; ansible-vault view; systemd-creds cat|decrypt; dotenvx get
git credential|credential-* fill|get; kubectl|oc config view --raw|--flatten; oc whoami -t; gh|glab auth status -t
kubectl|oc create token; oc extract; heroku config $; heroku config:get|pg:credentials:url; railway variables $
netlify env:list|env:get; terraform|tofu output -raw|-json|--raw|--json; terraform|tofu state pull; wg showconf
aws sts assume-role*; aws configure get *key*|*token*; aws iam create-access-key; az ... keys|credential list
az ... show-connection-string|list-keys|generate-sas; az ... appsettings|connection-string list; rclone config show|dump
npm|pnpm|yarn ... get *auth*|*token*|*password*; nmcli -s; security dump-keychain; helm get values|all|manifest
getent shadow|gshadow
"""
# Their names for it say `secret` or `credentials`, and they print none.
PRINTS_NO_SECRET = """
gcloud|az ... get-credentials; docker|podman secret; kubectl|oc|helm|git|npm|yarn|pnpm|make|go|cargo; aws ... wait
"""
# These print a credential if the caller's side has found one in an address among git's settings, or anywhere in them.
SHOWS_GIT_REMOTES = """
git remote -v|--verbose; git remote get-url|show; git ls-remote $; git ls-remote --get-url
git config ... remote.*.url $
"""
SHOWS_GIT_SETTINGS = "git config; git var -l"
_PLAIN_SETTING = """user.name|user.email|user.signingkey|core.editor|core.hookspath|core.autocrlf|core.bare|
    core.filemode|core.ignorecase|core.excludesfile|init.*|pull.*|push.*|commit.*|color.*|extensions.*|remote.*.url|
    remote.*.fetch|branch.*.merge"""
_SCOPES = "-C|--global|--local|--system|--worktree|--bool|--type|--show-origin|--show-scope"
SHOWS_NO_GIT_SECRET = f"""
git config {_PLAIN_SETTING} $ ={_SCOPES}|--get|--get-all; git config get {_PLAIN_SETTING} $ ={_SCOPES}|--all
git config *.* * $ ={_SCOPES}|--add|--replace-all; git config set|unset ={_SCOPES}|--all
git config --unset|--unset-all|--name-only ={_SCOPES}|--unset|--unset-all|--name-only|-l|--list
"""
BRIEF_OUTPUTS = words("name wide")
SENDERS = DOWNLOADERS | words("socat ssh scp telnet mail sendmail dig nslookup host ping grpcurl websocat")
PRINTERS = words("echo printf print printenv cat base64 xxd")
READS_COOKIES = re.compile(r"document\.cookie|\.cookies\(\)|cookieStore\.get")
