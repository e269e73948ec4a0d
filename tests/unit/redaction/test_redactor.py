"""What is hidden, and what must stay readable."""

import base64
import html
import json
import random
import string
import textwrap
import urllib.parse

import pytest

from nightrig.kube import evidence, manifests, objects
from nightrig.redaction import REDACTED, Redactor, names, without_login
from nightrig.reports.record import Status, Step
from tests.support.folders import CHECKOUT


def knowing(*values):
    redactor = Redactor()
    data = {str(number): base64.b64encode(each.encode()).decode() for number, each in enumerate(values)}
    redactor.learn({"kind": "Secret", "metadata": {"name": "login"}, "data": data})
    return redactor


def encoded(text):
    return base64.b64encode(text.encode()).decode()


SPELLINGS = {
    "plain": str,
    "json": json.dumps,
    "json twice": lambda value: json.dumps(json.dumps({"a": value})),
    "repr": lambda value: repr([value]),
    "bytes": lambda value: repr(value.encode()),
    "html": html.escape,
    "url": urllib.parse.quote_plus,
    "base64": encoded,
    "base64 with a newline": lambda value: encoded(value + "\n"),
    "base64 in a longer text": lambda value: encoded(f"u:{value}") + " " + encoded(f"me:x{value}!"),
    "wrapped base64": lambda value: base64.encodebytes(f"{'x' * 50}{value}\n".encode()).decode(),
    "wrapped base64 in JSON": lambda value: json.dumps(base64.encodebytes(value.encode()).decode()),
    "cut at the end": lambda value: objects.shortened(value, len(value) - 2),
    "cut in the middle": lambda value: evidence.shorten_middle(value, len(value) - 2),
    "cut JSON": lambda value: objects.brief(value, len(value) - 2),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_no_piece_of_a_secrets_value_is_left(spelling):
    rng = random.Random(spelling)
    for length in range(14, 150, 9):
        value = "".join(rng.choices(string.ascii_letters * 2 + string.punctuation + "é", k=length))
        written = SPELLINGS[spelling](value)
        hidden = knowing(value).hide(f"it said: {written} (sic)")
        assert hidden.startswith("it said: ")
        assert hidden.endswith("(sic)")
        left = hidden.removeprefix("it said: ").removesuffix("(sic)").replace(REDACTED, "").replace("…", "")
        assert sum(map(str.isalnum, left)) <= 2, (value, hidden)


@pytest.mark.parametrize(
    "value",
    [
        "first line\nMarked99\nlast line",
        "postgres://app:Marked99@db/x",
        "postgres://app:Marked%399@db/x",
        '{"user": "u", "password": "Marked99"}',
        '{"auths":{"r":{"auth":"x","password":"Marked\\u00399"}}}',
        "host=db password=Marked99 port=1",
        "Bearer Marked99",
        "Server=db;Password=Marked99;User Id=app",
    ],
)
def test_a_part_of_a_secrets_value_is_hidden(value):
    assert knowing(value).hide("refused Marked99.") == f"refused {REDACTED}."


@pytest.mark.parametrize(
    "password", ["plain", "a/b", "a#b?c", "p@ss/w@rd", "a:b", "12/34", "1234", "1,2", 'a"b', "a b", "a://b", "ü%zz[]"]
)
def test_a_urls_password_may_have_any_characters(password):
    url = f"sftp://me:{password}@files.test:22/x"
    assert Redactor().hide(url) == f"sftp://me:{REDACTED}@files.test:22/x"
    assert without_login(url) == "sftp://files.test:22/x"


@pytest.mark.parametrize(
    "source",
    [
        {"env": [{"name": "PGPASSWORD", "value": "Marked99"}]},
        {"args": ["--password=Marked99"]},
        {"args": ["--api-key", "Marked99"]},
        {"command": ["sh", "-c", "login --token Marked99 && HF_TOKEN=$OTHER run"]},
        {"command": ["sh", "-c", "export DB_PASSWORD='Marked99'; run"]},
        {"db": {"credentials": {"main": ["Marked99"]}}},
        {"data": {"app.yaml": "db:\n  password: Marked99\n"}},
        {"data": {"app.ini": "[db]\npassword = Marked99\n"}},
        [{"op": "add", "path": "/data/password", "value": "Marked99"}],
        "env:\n- name: API_TOKEN\n  value: Marked99\n",
        '[{"name":"API_TOKEN","value":"Marked99"}]',
        "['run', '--password', 'Marked99']",
        "https://api.test/v1?access_token=Marked99&page=2",
        "INFO using token: Marked99, retrying",
        "config {user:bob password:Marked99 port:1}",
        "password: |\n  Marked99\n",
        "password = Marked99 # rotated",
        "<password>Marked99</password>",
        "https://store.test/model?X-Amz-Signature=Marked99&page=2",
        "curl -H 'Authorization: Bearer Marked99'",
    ],
    ids=str,
)
def test_a_value_under_a_credentials_name_is_hidden_there_and_elsewhere(source):
    redactor = Redactor()
    assert json.dumps(redactor.hide(source)) == json.dumps(source).replace("Marked99", REDACTED)
    redactor.learn(source)
    assert redactor.hide("got Marked99") == f"got {REDACTED}"


def test_names():
    credentials = """DB_PASSWORD apiKey hf-token AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID WANDB_KEY db.pass TOKEN_GITHUB
        CACHE_PASSWORD PRIMARY_PASSWORD PULL_TOKEN OBJECT_SECRET API_KEYS API_TOKENS VAULT_SECRET_ID openai_key
        GITHUB_PAT jwt REDISPASS"""
    others = """secretName secretKeyRef automountServiceAccountToken max_tokens tokenizer imagePullSecrets TOKEN_FILE
        eos_token key topologyKey SORT_KEY passed bypass author password_length token_accuracy signal DATA_PATH
        AIRFLOW__SECRETS__BACKEND"""
    assert [each for each in credentials.split() if not names.is_credential(each)] == []
    assert [each for each in others.split() if names.is_credential(each)] == []


def test_ordinary_text_stays():
    text = textwrap.dedent("""
        invalid token: expired
        secret "pi-ssh" not found, max_tokens=200000 tokenizer=bert-base use_token=true PWD=/home/me
        echo PASSWORD=$PASSWORD --token $(TOKEN) --password --verbose
        token = tokens[0]
        --- PASS: TestSave2Disk (0.01s)
        secret: serving-tls-v1 is gone, pulled external-secrets:v0.10.12 again
        PWD=/workspace GOOGLE_APPLICATION_CREDENTIALS=/Users/Ada/key.json
        arn:aws:secretsmanager:eu-west-1 secret: not found after 3 tries
        docker://registry:5000/app@sha256:abc docker://app:1.2@sha256:abc https://a.test:8443/x?to=me@b.test
        {"url":"http://store:80/x","owner":"me@b.test"} http://store:80 is run by me@b.test
        Pod/pi-worker-0 is 1 of 2
        Job/read-secret: Complete=True
        secret-reader-0: Succeeded
    """)
    redactor = knowing("worker", "1")
    redactor.learn({"kind": "Pod", "metadata": {"name": "pi-worker-0"}})
    redactor.keep("secret-reader-0")
    assert redactor.hide(text) == text
    assert redactor.hide({"secret-reader-0": "its log"}) == {"secret-reader-0": "its log"}


def test_the_working_directory_is_no_password(monkeypatch):
    monkeypatch.setenv("PWD", "/Projects/Checks")
    assert Redactor.from_environment().hide("/Projects/Checks/report.html") == "/Projects/Checks/report.html"


def test_a_very_long_value_is_hidden_as_a_whole():
    assert Redactor().hide("token=" + "a1,token=" * 5000 + " end") == f"token={REDACTED} end"


def test_the_bundled_manifests_and_programs_stay():
    folder = CHECKOUT / "include"
    sources = [each.body for file in sorted(folder.glob("manifests/*/*.yaml")) for each in manifests.load(file)]
    sources += [
        file.read_text() for file in (*folder.rglob("*.py"), *CHECKOUT.glob("plugins/nightrig/search/pod/*.py"))
    ]
    assert sources
    assert [Redactor().hide(each) for each in sources] == sources


def test_a_step_keeps_what_identifies_it():
    step = Step(task_id="failed", status=Status.FAILED, summary="failed", manifests={"Secret/token": "0123abcdef"})
    assert knowing("failed").hide(step) == step.model_copy(update={"summary": REDACTED})


def test_a_password_that_starts_like_a_port_and_a_numeric_one_are_hidden():
    params = {"database": "postgres://john.doe:12#34abcd@db/x", "db_password": "12345", "token_retries": 3}
    hidden = {"database": "postgres://john.doe:<redacted>@db/x", "db_password": "<redacted>", "token_retries": 3}
    assert Redactor().hide(params) == hidden
