"""Code and names show, and what a program is handed does not. The commands are text to mask. None is ever run.

Each case is one text, with « » around what is hidden.
"""

import re
import shlex

import pytest

from nodgate.masking import MASK, Masker
from tests.gate.rig import call


def plain(case):
    return re.sub("[«»]", "", case)


def masked(case):
    return re.sub("«.*?»", MASK, case)


def cases(table):
    return [line.replace("⏎", "\n") for line in table.strip().splitlines()]


CODE = r"""
password: hashedPassword
password: req.body.password
user.password = await bcrypt.hash(password, 10);
const login = { token: jwt, password: input, apiKey: cfg?.keys.main };
token = get_token()
token = b64decode(raw)
token = next_token_value
Client(api_key=os.environ["X"], password=pw2, token=self._token)
connect(⏎    password=db_password,⏎)
def login(password: str, token: Optional[str] = None, secret: SecretStr): ...
fn login(password: &str, token: Token) {
token := os.Getenv("TOKEN")
Password: cfg.DB.Password,
$password = $_POST['password'];
'password' => $request->password,
self.password=password
url = base + "?token="+token+"&x=1"
token = f"user_{name}"
if token == other_token:
fetch(url, { credentials: "include" })
errors = { password: "Password is required" }
labels = { api_key: "API key", token: "end of file" }
connect(password=Name1)
connect('it\'s', password=pw2prod, token=load2prod())
Xk3jQ9vLm2Zp8wRt = read_keys()⏎post(url, token=Xk3jQ9vLm2Zp8wRt)
headers = { authorization: await sign(), Authorization: bearer as string }
UPDATE users SET⏎  name='x', password=email⏎WHERE id=1
connect("Server=db,password=«Name1»,port=1")
connect(api_key="«correct horse battery»", token="«abcd efgh ijkl mnop»")
SECRET_KEY = '«+JMmf6ewFotbe1IjwdwbdwSmGQktEIfV+O/I2LAq+A==»'
token = "«/Jm/f6ewFotbe1Ijwdw//wSmGQktEIfV+OxI2LAq+A==»"
UPDATE users SET password=email WHERE id=1
sed -i 's/password: hashedPassword/password: req.body.password/' auth.js
password = "«hunter2xyz»"
password = "«correct horse battery»"
password: str = "«swordfish»"
const apiKey: string = '«swordfish»';
var password string = "«swordfish»"
char password[] = "«swordfish»";
#define API_KEY "«swordfish»"
SECRET_KEY = b"«swordfish»"
password = os.getenv("DB_PASSWORD", "«hunter2xyz»")
const token = process.env.TOKEN || "«hunter2xyz»";
if password == "«hunter2xyz»":
$password = '«swordfish»';
args = ["redis-server", "--requirepass", "«swordfish»"]
auth = HTTPBasicAuth("sam", "«swordfish»")
source.setPassword("«swordfish»");
url = "Server=db;Uid=sam;Pwd=«swordfish»;"
dsn := "sam:«swordfish»@tcp(db:3306)/app"
subprocess.run(["gh", "secret", "set", "DB", "--body", "«swordfish»"])
subprocess.run(["gh", "secret", "set", "DB", "--body", value])
"""


@pytest.mark.parametrize("case", cases(CODE))
@pytest.mark.parametrize("path", ["src/app.ts", None])
def test_code_shows_and_its_secret_literals_do_not(case, path):
    assert Masker().value({"file_path": path, "new": plain(case)}) == {"file_path": path, "new": masked(case)}


@pytest.mark.parametrize(
    ("path", "case"),
    [
        ("a.py", "password = backdoor\ntoken=hunter2xyz\nrun('PGPASSWORD=«swordfish» psql')\npin_password = «123456»"),
        ("a.py", 'PASSWORD = (\n  "«hunter2xyz»"\n)\ntoken = SecretStr("«hunter2xyz»")\ntokens = ["the", "cat"]'),
        ("a.py", '"""Logs in.\n  password: the one to try\n"""'),
        ("a.yaml", "password: |\n  «hunter2xyz»"),
        ("a.js", "const token = `«hunter2xyz»`, secret = `${a}`"),
        (".env.local", "DB_PASSWORD=«hashedPassword»\nSECRET=«my.pass.word»\nTOKEN=${OTHER}\nPASS=«Tr0ub»&«4dor!X»"),
        (
            "a.yaml",
            "password: «hashedPassword»\nsecret: «two words»\nsecretName: db\nexistingSecret: db\nid-token: write",
        ),
        ("a.yaml", "- name: DB_PASSWORD\n  value: «swordfish»"),
        (
            "a.yaml",
            "password: !Ref DbPassword\ntoken: ${{ secrets.TOKEN }}\nsecrets: inherit",
        ),
        ("a.ini", "password = «my_old_password»"),
        ("package.json", '"auth": "deploy production",\n"secret": "s3push",\n"token": "«Xk3jQ9vLm2Zp8wRt»"'),
        ("package.json", '{"scripts": {"a": "b", "secret": "deploy"}, "config": {"password": "«swordfish»"}}'),
        ("Makefile", "secret: deploy\n\tPASSWORD=«swordfish» ./run"),
        ("a.py", '"""It\'s so."""\nconnect(password="«k9&Lm;pq(Zx»")\nb = {"password": \'«k9|Lm»\'}'),
        ("a.py", 'password = "«one»;reboot"\nsecret = "«one»&admin=1"\napi_key = "«one»;wipe()"'),
        ("a.rb", 'a = "\npassword=";deploy;" "'),
        ("a.json", '{"a": ["b"],\n"password": "«k9&Lm;pq»",'),
        ("ci.yaml", 'run: |\n  tool "\n  password: "«one»;deploy;" "'),
        ("pom.xml", "<password>«swordfish»</password>"),
    ],
)
def test_the_kind_of_file_says_what_a_bare_word_is(path, case):
    def ways_to_write(text):
        added = "".join(f"+{line}\n" for line in text.split("\n"))
        return [
            {"file_path": path, "edits": [{"new_string": text}]},
            {"patch": f"--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n{added}"},
            {"command": f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"},
            {"command": f"cat > {path} <<'EOF'\n{text}\nEOF\nls"},
        ]

    assert list(map(Masker().value, ways_to_write(plain(case)))) == ways_to_write(masked(case))


def test_a_quoted_setting_is_hidden_whole():
    path, case = "compose.yaml", 'ports: ["80"]\ndb:\n  password: "«k9&Lm;pq(Zx»"\n'
    assert Masker().value({"path": path, "new": plain(case)}) == {"path": path, "new": masked(case)}


COMMANDS = r"""
gcloud secrets versions destroy 3 --secret=prod-db
gcloud secrets versions access latest --secret proddb2024
gcloud run deploy app --set-secrets=DB=prod-db:latest
kubectl delete secret x
aws secretsmanager delete-secret --secret-id prod/db
aws iam delete-access-key --access-key-id AKIAFAKEFAKEFAKEFAKE
tool login --secret «correct-horse-battery»
tool login --password '«two words»' production
terraform apply -var db_password=«swordfish»
gcloud run deploy app --update-secrets API_KEY=stripe-key:2
docker pull shop-auth:v1.2.3
wandb login «swordfish»
lftp -u sam,«swordfish» host
jq -n --arg user sam --arg password «swordfish» .a=1 a.json
jq --arg api_key '«one;two»' .password a.json
tool secrets rotate --secret prod-db --secret-name db --password-file pw.txt --private-key key.pem
docker build --secret id=npm,src=.npmrc .
psql --password production
mysql -u root -p production
sshpass -f file ssh -p 2222 host
docker run --name mysql -p3306:3306 mysql
docker rm vault login production
redis-cli del auth sessions
tool --reset-password alice
aws configure set region eu-west-1
aws ssm put-parameter --name /app/image --type String --value ami-0abc1234
git config user.email sam@example.com
heroku config:set LOG_LEVEL=debug STRIPE_KEY=«swordfish» -a shop
aws configure set aws_secret_access_key «swordfish» --profile prod
aws --profile prod secretsmanager put-secret-value --secret-id db --secret-string «swordfish»
aws secretsmanager create-secret --name db --secret-string '{"user":"«sam»","dsn":"«swordfish»"}'
aws secretsmanager create-secret --name db --secret-string file://db.json
aws ssm put-parameter --name /db --value «swordfish» --type SecureString
aws ssm put-parameter --name /db/password --value «swordfish» --type String
pulumi config set --secret dsn «swordfish»
az keyvault secret set --vault-name shop --name db --value '«two words»'
gh secret set DB --body «swordfish» --repo shop/app
gh secret set DB -b«swordfish»
gh secret set DB --body='«p@ss.w0rd&more»'
gh secret set DB --body 'postgres://sam:«swordfish»@db/app'
npm config set //registry.npmjs.org/:_authToken «swordfish»
yarn config set npmAuthToken «swordfish»
git config --global github.token «swordfish»
poetry config pypi-token.pypi «swordfish»
poetry config http-basic.shop sam «swordfish»
vault kv put -mount=secret db dsn=«swordfish» cert=@cert.pem
vault login «swordfish»
kubectl -n shop create secret generic db --from-literal=dsn=«swordfish» --from-literal user=«sam»
docker login -u sam -p «swordfish» registry.example.com
helm registry login example.com -u sam -p «swordfish»
fly secrets set A=«one» B=«two» --app shop
netlify env:set API_KEY «swordfish»
doppler secrets set DB «swordfish»
dotnet user-secrets set --project app Db:Dsn «swordfish»
docker exec db mysql -uroot -p«swordfish» app
redis-cli -h db AUTH sam «swordfish»
redis-cli -a «swordfish» flushall
sshpass -p «swordfish» ssh -p 2222 host
curl -su sam:«swordfish» -b sid=«abc123def» -F password=«x» https://example.com
openssl rsa -in a.pem -passin pass:«swordfish» -passout env:OUT
openssl req -key server -keyout out
sqlplus sam/«swordfish»@production
git config alias.token '!deploy production'
htpasswd -cb users sam «swordfish»
keytool -list -keystore a.jks -storepass «swordfish»
zip -r -P «swordfish» out.zip src
mysql -e "CREATE USER sam IDENTIFIED WITH caching_sha2_password BY '«swordfish»'"
bash -c 'gh secret set DB -b «swordfish»'
ssh host gh secret set DB -b '«abc»; deploy'
"""


@pytest.mark.parametrize("case", cases(COMMANDS))
def test_a_program_is_handed_a_secret_whose_name_shows(case):
    def spellings(text):
        program, *words = shlex.split(text)
        lines = [text, f"cd app && sudo -u sam env A=1 {text}; ls", text.replace(" -", " \\\n  -", 1)]
        return [*lines, [program, *words], {"command": program, "args": words}]

    assert list(map(Masker().value, spellings(plain(case)))) == spellings(masked(case))


SCRIPTS = r"""
PGPASSWORD='«one;two»' psql && echo done
cd app; export DB_PASSWORD="«it»'«s&more»"; npm start
export DB_PASSWORD='«one»;deploy'; make
PASSWORD='«one»;deploy' env > a; . ./a
PASSWORD='one;deploy' python -c 'import os; os.system(os.environ["PASSWORD"])'
awk 'BEGIN{password="one;deploy"; system(password)}'
retry true --password '«one»;Deploy'
retry true --password '«one»;ec2-nuke'
retry true --password '«one»;bin/wipeAll'
retry true --password '«one»>Makefile'
retry true --password '«one»>2Fa'
retry "tool --password '«one»;deploy'"
docker exec db perl -e 'PASSWORD=«one»;deploy'
docker run --rm node -e 'PASSWORD=«one»;deploy'
docker run --rm -p 80:80 -e A=1 -e 'PASSWORD=«one;two»' app
curl -d password='«one»&isAdmin=1' https://example.com
curl -d 'user=sam&password="«one»&role=admin"' https://example.com
helm install app --set 'db.password=«one»;two,image=other'
PGPASSWORD='«one&a=b»' psql
tool --password='«one»'\''«two»' --host db
tool --password='«one»'"'"'«two»' --host db
tool --password «one»\;«2Two» --host db
tool --password '&«1One»' --host db
tool login --password '«one»;«2Two»&«3hree»' production
retry true --password '«one»;deploy'
retry true --password '&deploy'
retry PASSWORD=«one»\;deploy
retry 'postgres://sam:«one»;deploy;@db'
curl -d '{"password": "«one;two»"}' https://example.com
docker run -e 'DB_PASSWORD=«one&two»' app
psql "postgres://sam:«one»'«two;3Three»@db/app"
ALTER USER sam PASSWORD '«one»''«two»;«3Three»'; DROP TABLE a
mysql -e "CREATE USER sam IDENTIFIED BY '«one;two»'"
curl -d "$(jq -n --arg password «swordfish» '{p: $password}')" https://example.com
$(jq -rn --arg token deploy '$token')
tool --password '«one»;reboot;./deploy'
PASSWORD=«one»;deploy
PASSWORD='«one»';deploy;''
PASSWORD='«one»;deploy'; ssh host tool --password $PASSWORD
tool --password "«one»;$(deploy)"
ssh host tool --password '«one»;deploy'
ssh host \; PASSWORD='«one»;deploy'
ssh host                                          PASSWORD='«one» deploy'
adb shell tool --password '«one»;deploy'
make PASSWORD='«one»;deploy'
retry 'PASSWORD=«one»;deploy'
ruby -e 'PASSWORD=«one»;deploy'
retry "tool --password «one»\;deploy"
tool "password='«one»";deploy;"'"
tool \"a" password="«one»;deploy;"c"
SELECT $$ password='«one$$»;vacuum;--'
SELECT 1 WHERE password='«x»'OR'1'='1'
curl 'https://example.com/?password=«one»&delete=all'
cd app && PGPASSWORD='«two words»' psql
ssh host PASSWORD='«abc» deploy'
sed -i 's/PASSWORD=«one»/PASSWORD=«two»/' .env
sed -i 's/password=hashed/password=plain/' app.py
git commit -m 'auth: refresh the session'
echo «swordfish» | docker login -u sam --password-stdin
echo -n '«two words»' |⏎  gcloud secrets versions add db --data-file=-
printf '%s' "«swordfish»" | npx wrangler secret put DB
echo «swordfish» | some-tool login --password-stdin
vercel env add DB production <<< «swordfish»
gh secret set DB <<EOF⏎«swordfish»⏎EOF⏎ls
echo 'sam:«swordfish»' | sudo chpasswd
RUN echo 'root:«swordfish»' 2>&1 | chpasswd
echo «swordfish» | sudo -S apt update
gh secret set DB # <<EOF⏎deploy production⏎EOF
cat <<A⏎gh secret set DB <<B⏎A⏎deploy production⏎B
echo 'deploy production' >job | gh secret set DB; ./job
gh secret set DB -b 'deploy production'; $_
gh secret set DB -b {x,--repo,other}
gh secret set DB -b "$env:db"
echo deploy | sudo -S sh
echo 'import deploy' | python - --password-stdin
TOKEN=«swordfish»; gh secret set DB --body "$TOKEN"
gh secret set DB --body "$(cat db.txt)"
gh secret set DB --body «abc»$(deploy)
echo "gh secret set DB -b '"; deploy now; echo "'"
PGPASSWORD='«one;cat»' psql
PGPASSWORD='«(salt & pepper)»' pg_dump app | ssh host 'cat >app.sql'
PGUSER="$U" PGPASSWORD='«x9$KLm{2»' psql
if true; then sudo -u sam PGPASSWORD='«one;two»' psql; fi
(env DB_PASSWORD='«one;two;»' npm start)
DB_PASSWORD='«one»;reboot' ./run
DB_PASSWORD='«[9k$1,z»' TOKEN='$OTHER' KEY_PASSWORD='/run/key' ./run
DB_PASSWORD='«k$AB{x,9[z»' ./run
curl -d '{"password": "«x9$KLm2»"}' https://example.com
ssh host PASSWORD='«one»;Wipe2'
PGPASSWORD='${{ secrets.DB }}' psql
PGPASSWORD="«one»;$(deploy)" psql
PGPASSWORD='one;deploy' psql -c "\! $PGPASSWORD"
ssh host ";A='"\' PGPASSWORD='«one»;deploy' psql
DATABASE_URL='postgres://sam:«one;two»@db/app' npm start
echo start; mysql -u sam --password='«one;cat»' app
mysql -p'«one;cat»' app
curl -u 'sam:«one&two»' https://example.com
psql 'postgres://sam:«one;two»@db/app'
sshpass -p '«one;two»' ssh host
mysql -p'«one»'«two»; deploy; ls a'b'
mysql -fe --password='one;deploy'
mysqldump -d -p«swordfish» app
mysql -q -ujoe -p«swordfish» app
7z a -mhe -p«swordfish» a.7z b
mysql -e '-- first⏎CREATE USER sam IDENTIFIED BY "«swordfish»"'
sqlcmd -Q '-P;deploy' -P «swordfish»
curl -A --password other.example -u sam:«swordfish»
curl -sA -u 'a:b@other.example/'
retry --password '«one»;Name1'
ssh host tool --password '«one»;7z'
ruby -e 'login(password: "«one»;#{Name1}")'
password = 'deploy'⏎os.system(password)
token = '«swordfish»'⏎client.run(token)
password = '«swordfish»'⏎subprocess.run(["mysql", "-p" + password])
export PASSWORD='«one»;deploy'; env -0 >a; . ./a
ssh host ${a:-; psql --password='«one»;deploy' }
a=(⏎psql --password='«one»;deploy'⏎); ssh host "${a[@]}"
psql -c "DELETE FROM a WHERE \"password\"=login"
mysql -e "DELETE FROM a WHERE b=1 && password=login XOR token=name"
UPDATE a SET b=1 /* it's */, password=login
token: «hunter22»⏎	at Login.run
curl -d '{⏎  "user": "sam",⏎  "password": "«k9&Lm;pq(Zx<2w»"⏎}' https://example.com
curl -d "{\"password\":\"«k9&Lm;pq»\"}" https://example.com
curl -d "{\"password\":\"«k9»;$(deploy)\"}" https://example.com
ssh host curl -d '{⏎"password": "«one»;deploy"}'
{"users": ["sam"], "password": "«k9&Lm;pq»"}
{"run": "x \"a \"password\":\"«one»;deploy;\" \""}
python -c 'connect(password="«k9&Lm;pq»")'
python -c 'connect(password=f"«k9»;{deploy}")'
tool --password '«k9[Lm,/x]pq»'
tool --password '«one»,role=admin'
tool --password '«one»@other.example'
mysql -f -e '-p;deploy'
psql app; retry --password '«one»;deploy'
ssh host psql --password='«one»;deploy'
curl --cookie 'sid=«abc123def»; admin=1' https://example.com
CREATE USER sam IDENTIFIED BY '«two words»'
psql -c "ALTER USER sam PASSWORD '«two words»'"
ssh host tool password '«one» deploy'
psql -c "update a set b=1" "host=db password=«swordfish»"
psql -c "select 1 where true" && PGPASSWORD=«swordfish» psql
UPDATE links SET dsn='host=db password=«swordfish»' WHERE id=1
Config(user=sam, password=«Xk3jQ9vLm2Zp8wRt», token=«Falcon12!»)
{user: sam, api_key: «yoJIyRmrEjKgdqnEXTME», port: 1}
db:⏎  password: «summer.river»⏎  api_key: «abcd efgh ijkl mnop»
export API_KEY='«two words»' AUTH_TOKEN='«two words»'
ssh host API_KEY='«abcd» efgh ijkl deploy'
Authorization: Token «abc123def»
Authorization: Bearer «ab12»(expired)
ping() {⏎  curl -H 'Authorization: Basic «dXNlcjpwYXNz»' https://example.com⏎}
tool 'x⏎gh secret set DB -b '«a» production b'⏎'
"""


@pytest.mark.parametrize("case", cases(SCRIPTS))
def test_input_is_hidden_unless_it_may_run(case):
    assert Masker().text(plain(case)) == masked(case)


@pytest.mark.parametrize(
    ("tool", "key", "shown"),
    [
        ("delete_secret", "secret", "prod-db"),
        ("mcp__vault__getSecretVersion", "secret", "prod-db"),
        ("get_secret", "client_secret", MASK),
        ("create_webhook", "secret", MASK),
        ("set_secret", "secret", MASK),
        ("set_secret", "value", MASK),
        ("set_label", "value", "prod-db"),
    ],
)
def test_the_tool_says_whether_an_argument_is_a_secret_or_its_name(tool, key, shown):
    assert Masker().card([{key: "prod-db"}], tool) == [{key: shown}]


async def test_a_card_shows_whether_an_edit_changes_a_secret(rig):
    def edit(one, two):
        old, new = f'password: hashed, token: "{one}"', f'password: req.body.password, token: "{two}"'
        return {"arguments": {"file_path": "a.js", "old": old, "new": new}, "note": f"It was TOKEN={one}"}

    verdict = await rig.ask(call(**edit("swordfish", "marlin")))
    question = (await rig.store.cards.get(verdict.card_id)).question
    assert {"arguments": question.arguments, "note": question.note} == edit("[masked 1]", "[masked 2]")
