import html
import json
import re
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import pytest

from evalgate.common.masking import Masker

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
