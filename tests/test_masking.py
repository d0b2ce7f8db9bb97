import json
from urllib.parse import quote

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
