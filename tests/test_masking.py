import html
import json
import re
from base64 import b64encode, urlsafe_b64encode
from hashlib import sha256
from urllib.parse import quote, quote_plus

import pytest

from evalgate.common.masking import Masker, find_secrets
from evalgate.common.secrets import find_env_files

SECRET = 'p@ss "wörd"/0123'


@pytest.mark.parametrize(
    "name",
    [
        "SHOP_TOKEN",
        "ACCESS_TOKENS",
        "client_secret",
        "OPENAI_API_KEYS",
        "PRIVATEKEY",
        "MYSQL_PWD",
        "SHOP_AUTH",
        "GH_PAT",
    ],
)
def test_a_secret_is_masked_in_each_spelling(name):
    text = " ".join([SECRET, json.dumps(SECRET), repr(SECRET), quote(SECRET, safe="")])
    assert Masker.from_environment({name: SECRET}).text(text) == """*** "***" '***' ***"""


@pytest.mark.parametrize(
    "name", ["PATH", "PWD", "OLDPWD", "SSH_AUTH_SOCK", "MAX_OUTPUT_TOKENS", "TOKENIZERS_DIR", "KEYBOARD"]
)
def test_other_variables_are_not(name):
    assert Masker.from_environment({name: SECRET}).text(SECRET) == SECRET


def test_short_values_are_not():
    assert Masker.from_environment({"TOKEN": "1234567"}).text("1234567") == "1234567"


def test_each_line_of_a_key_and_the_password_in_a_url():
    masker = Masker.from_environment(
        {"SSH_KEY": "first-line\nsecond-line\n", "DATABASE_URL": "postgres://app:hunter2222@db/x"}
    )
    assert masker.text("second-line hunter2222 app") == "*** *** app"


SPELLINGS = {
    "a path": quote,
    "a form": quote_plus,
    "a URL in a URL": lambda secret: quote_plus(quote_plus(secret)),
    "lower-case hex": lambda secret: re.sub("%..", lambda escape: escape[0].lower(), quote_plus(secret)),
    "JSON with its slashes escaped": lambda secret: json.dumps(secret)[1:-1].replace("/", "\\/"),
    "JSON that is not ASCII": lambda secret: json.dumps(secret, ensure_ascii=False)[1:-1],
    "JSON that is safe in HTML": lambda secret: json.dumps(secret)[1:-1].replace("+", "\\u002B"),
    "JSON in JSON": lambda secret: json.dumps(json.dumps(secret)[1:-1])[1:-1],
    "bytes": lambda secret: repr(secret.encode())[2:-1],
    "ascii": lambda secret: ascii(secret)[1:-1],
    "HTML": html.escape,
    "base64": lambda secret: urlsafe_b64encode(secret.encode()).decode().rstrip("="),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("secret", ["wJalr/K7MD+bPxRfi==", SECRET, "<it's>\t\\\\&🔑 ~???", "!@#$%^&*()"])
def test_a_secret_is_masked_however_it_was_escaped(secret, spell):
    assert Masker([secret]).text(f"a {spell(secret)} z") == "a *** z"


@pytest.mark.parametrize("user", ["", "a", "ab"])
def test_a_password_is_masked_in_basic_authentication(user):
    header = b64encode(f"{user}:{SECRET}".encode()).decode()
    assert re.fullmatch(r".{2,4}\*\*\*.{0,3}", Masker([SECRET]).text(header))


def test_the_password_in_a_url_is_masked_as_the_driver_reads_it():
    masker = Masker.from_environment({"DATABASE_URL": "postgres://app:hunter%402222@db/x"})
    assert masker.text("hunter@2222, hunter%402222, hunter-2222") == "***, ***, hunter-2222"


TOKEN = "q7Zr4Lx9Tb2Wm8Kd5Hv3"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SLACK_WEBHOOK_URL", "https://hooks.slack.example/services/T01/B02/{}"),
        ("ALERTS", "https://discord.example/api/webhooks/123/{}"),
        ("SENTRY_DSN", "https://{}@o1.ingest.sentry.example/42"),
        ("REMOTE", "https://{}:x-oauth-basic@git.example/a.git"),
        ("REDIS_URL", "rediss://:{}@cache:6380/0"),
        ("FEED", "https://feed.example/v1?format=json&api_key={}"),
        ("BLOB", "https://blob.example/a?sv=2024&sig={}"),
        ("JDBC", "jdbc:sqlserver://db;user=app;password={};encrypt=true"),
        ("STORAGE", "AccountName=shop;AccountKey={};EndpointSuffix=core.example"),
        ("PG", "host=db user=app password={} dbname=shop"),
        ("MYSQL_DSN", "app:{}@tcp(db:3306)/shop"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "team=shop,Authorization=Bearer%20{}"),
        ("ANTHROPIC_CUSTOM_HEADERS", "x-team: shop\nx-gateway-key: {}"),
        ("ACCOUNT", '{{"type": "service_account", "private_key": "{}"}}'),
        ("SHOP_AUTH", "Bearer {}"),
        ("AUTH_HEADER", "Bearer {}"),
    ],
)
def test_the_secret_part_of_an_address_or_a_connection_string(name, value):
    masker = Masker.from_environment({name: value.format(TOKEN)})
    assert (masker.text(f"a {TOKEN} z"), masker.text("shop json")) == ("a *** z", "shop json")


def test_a_dsn_whose_secret_does_not_look_like_one():
    masker = Masker.from_environment({"SENTRY_DSN": "https://abc@sentry.example/1", "DB": "pg://app:p@ss/wo#rd@db/x"})
    assert masker.text("https://abc@sentry.example/1 p@ss/wo#rd") == "*** ***"


def masker_of(root, *programs):
    return Masker(find_secrets({}, (), find_env_files(root, programs)))


@pytest.mark.parametrize("file", [".env", ".env.production", "../.env.local", "config/app.env", "src/shop/bot/.env"])
def test_an_env_file_is_read_where_a_loader_would_find_it(project, file):
    project.write(
        f"root/{file}", f'a line that is no variable\nexport PART="{TOKEN}" # ours\nA_KEY=${{PART}}-b\nA_KEY='
    )
    assert masker_of(project.path / "root", "src/shop/bot/agent").text(f"{TOKEN} {TOKEN}-b") == "*** ***"


def test_templates_and_settings_are_no_secrets(project):
    settings = {
        "MODEL": "claude-sonnet-4-5-20250929",
        "FALLBACK": "meta-llama/Llama-3.1-405B-Instruct",
        "AWS_REGION": "ap-southeast-2",
        "DB": "shop.c9akciq32rdt.eu-west-1.rds.example.com",
        "OPENAI_BASE_URL": "https://gateway.example/v1/0f8fad5bd9cb469fa16570867728950e/shop",
        "ASSISTANT_ID": "asst_9fK2mQ7xL4pR8sT1vW6yZ3bC",
        "TOKEN_URL": "https://login.example/oauth/token",
        "KEY_VAULT_NAME": "shop-production",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/shop/account.json",
        "SORT_KEY": "created_at",
        "USE_TOKEN": "true",
    }
    project.write(".env", "\n".join(map("=".join, settings.items())))
    project.write(".env.example", f"API_KEY={TOKEN}")
    data = {**settings, "API_KEY": TOKEN, "parts": ["0f8fad5bd9cb469fa16570867728950e"]}
    assert masker_of(project.path).data(data) is data


@pytest.mark.parametrize("word", ["password", "postgres", "changeme", "development", "admin", "12345678"])
def test_an_ordinary_word_is_masked_only_where_it_stands_as_a_credential(word):
    masker = Masker([word])
    places = ["db://app:{}@db", "Bearer {}", "DB_PASSWORD={}", "x-api-key: {}", '{{"token": "{}"}}', "/a?key={}&b"]
    places += ["[('authorization', b'{}')]", r"{{\"apiKey\":\"{}\"}}", "Authorization: Token {}"]
    assert [masker.text(place.format(word)) for place in places] == [place.format("***") for place in places]
    prose = f"Basic {word} rules: your {word}, mode={word}, key: {word}, db://{word}@db, token={word}s"
    assert masker.text(prose) is prose
    assert masker.data({"secret": word, "key": word, "env": word}) == {"secret": "***", "key": word, "env": word}


def test_thousands_of_secrets_are_all_masked():
    tokens = [f"eyJ{sha256(bytes(number)).hexdigest()}" for number in range(2000)]
    masker = Masker()
    masker.learn(tokens)
    assert masker.text(" ".join(tokens[::40])) == " ".join(["***"] * 50)


def test_short_keys_in_lists_headers_signed_urls_and_yaml_style_env_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("E_TOKEN: Zq5colonStyle\n")
    environ = {
        "API_KEYS": "Zq0firstAAAbb, Zq1secondAAbb",
        "BLOB_URL": "https://blobs.example/c?sp=r&sig=Zq2signedAAbb",
        "OPENAI_CUSTOM_HEADERS": "X-Api-Key:Zq3headerAAbb",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-honeycomb-team=Zq4teamAAAAbb,x-dataset=production",
    }
    text = "Zq1secondAAbb Zq2signedAAbb Zq3headerAAbb Zq4teamAAAAbb Zq5colonStyle production"
    assert Masker.from_environment(environ).text(text) == "*** *** *** *** *** production"
