"""Tells a secret from a setting, by its name, its place or its look, and finds the `.env` files that hold some."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from io import StringIO
from pathlib import Path
from urllib.parse import unquote

SHORTEST_SECRET = 8  # a shorter one may be in any text by chance

_SECRET_VARIABLE = re.compile(
    r"^(?!.*(MAX_\w*TOKENS|TOKENIZER)).*TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(API|PRIVATE)KEY"
    r"|(^|[_-])(KEYS?|PASS|PAT)($|[_-])|_(PWD?|SALT|AUTH|AUTHORIZATION|COOKIE|JWT|BEARER)$",
    re.IGNORECASE,
)
# These three read a name as `_snake_case` gives it.
_CREDENTIAL = re.compile(
    r"(_(auth|authorization|authentication|bearer|cookie|credentials?|jwt|pat|pwd)"
    r"|token|secrets?|passw(or)?d|passphrase|(api|access|account|auth|private|secret|subscription)_?keys?)(_value|_?\d)?$"
)
_MAYBE_A_CREDENTIAL = re.compile(r"_(key|pass|sig|signature)$|^_code$")
_SETTING = re.compile(
    r"_(url|uri|endpoint|host|domain|file|path|dir|name|region|model|deployment|version|type|mode|method|scope"
    r"|limit|budget|length|count|ttl|expiry|prefix|algorithm|email)s?$"
    r"|_(cache|idempotency|sort|partition|foreign|object|websocket)_key$"
    r"|_(page|next|continuation|sync|stop|eos|bos|pad|max)_token$"
)
_IDENTIFIER = re.compile(r"_(id|sha|commit|revision|bucket|project|org|organization|tenant|index|arn)s?$")
_HOST_OR_PATH = re.compile(r"([\w.@-]+\.[a-z]{2,12}(:\d+)?|[.~]*(/[\w.@-]+)+/?|\w+://.*)")
_ISSUED = re.compile(r"(sk|rk|xox.|gh[pousr]|glpat|hf|whsec)[-_]\S{12}")
_URL = re.compile(r"://(?:(?P<user>[^\s:/@\"]*)(?::(?P<password>[^\s/\"]*))?@)?(?P<rest>[^\s\"'<>\\,]*)")
_PASSWORD_IN_DSN = re.compile(r"(?:[\w+:]+://[^\s:/@]*:(?!\d+[/?])|[\w.-]+:(?=\S+@(?:tcp|unix)\())(\S+)@")
_WEBHOOK = re.compile(
    r"(?<![a-z])(web)?hooks?(?![a-z])|webhook|/bot\d+:|_rpc_|_secret_ur[il]_|_dsn_ http", re.IGNORECASE
)
_PAIR = re.compile(
    r"(?<![\w-])(?P<name>[\w-]+)(?:=|\"\s*:\s*(?=\")|(?P<colon>: ))(?:(?:Bearer|Basic)(?: |%20))?"
    r"(?:\"(?P<quoted>[^\"]*)\"|'(?P<single>[^']*)'|(?P<bare>[^\s;&,?\"']+(?<!:)))"
)
_PARAMETER = re.compile(r"(?<=[?&;#])([^=?&;#]+)=([^&;#]+)")


def secrets_of_variable(name: str, value: str, *, is_named: bool = False, in_env_file: bool = False) -> Iterator[str]:
    """The secrets in a variable. It `is_named` if the config sends it as a credential."""
    words, value = _snake_case(name), value.strip()
    is_secret = is_named or (_SECRET_VARIABLE.search(name) and not _is_setting(words, value))
    if is_secret:
        yield from (value, *value.splitlines())  # a log may hold only some of a key's lines
        yield from (key for key in map(str.strip, value.split(",")) if not is_ordinary(key) and " " not in key)
    elif in_env_file and not (_SETTING.search(words) or _IDENTIFIER.search(words) or _HOST_OR_PATH.fullmatch(value)):
        yield from [value] if " " not in value and (looks_random(value) or _ISSUED.match(value)) else ()
    if "://" in value:
        yield from credentials_in_urls(value)
        if _WEBHOOK.search(f"{words}_ {value}"):  # its address is all that guards it
            yield from (value, *tokens_in_paths(value, SHORTEST_SECRET))
        elif in_env_file or _SECRET_VARIABLE.search(name):
            yield from tokens_in_paths(value) if "_base" not in words and "_endpoint" not in words else ()
    if words.endswith("_headers"):  # any of their values may be a key, whatever the header's name
        ends = (re.split("[:=]", header, maxsplit=1)[-1].split()[-1:] for header in re.split("[,\n]", value))
        yield from (each for last in ends for each in last if not is_ordinary(each) and re.search(r"\d", each))
    if dsn := _PASSWORD_IN_DSN.match(value):  # drivers take one with a `/` or `#` that is not escaped
        yield dsn[1]
    yield from re.findall(r"^(?:Bearer|Basic) (\S+)$", value) if is_secret or "_auth" in words else ()
    for pair in _PAIR.finditer(value):  # of a connection string, a list of headers or a JSON object
        given = pair["quoted"] or pair["single"] or pair["bare"] or ""
        is_prose = pair["colon"] and "-" not in pair["name"] and pair["name"].lower() != "authorization"
        if not is_prose and is_credential(pair["name"], given):
            yield from (given, unquote(given), given.replace("\\n", "\n"), *given.split("\\n"))


def _is_setting(words: str, value: str) -> bool:
    """`TOKEN_URL` and `KEY_FILE` say where a secret is, unless the value looks like one itself."""
    if _HOST_OR_PATH.fullmatch(value) and (_SETTING.search(words) or value.endswith((".json", ".pem"))):
        return True
    return bool(_SETTING.search(words)) and not looks_random(value) and "\n" not in value


def is_credential(name: str, value: str) -> bool:
    """Whether a field or parameter holds a credential. A name such as `key` leaves it to the value."""
    if name.lower() == "sig":
        return not is_ordinary(value)
    return names_a_credential(name) or (_may_name_a_credential(name) and is_opaque(value))


@lru_cache(1024)
def names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(words := _snake_case(name))) and not _SETTING.search(words)


@lru_cache(1024)
def _may_name_a_credential(name: str) -> bool:
    return bool(_MAYBE_A_CREDENTIAL.search(words := _snake_case(name))) and not _SETTING.search(words)


@lru_cache(1024)
def suggests_a_credential(name: str) -> bool:
    """For a header or a variable, where one such word is enough."""
    words = _snake_case(name)
    is_one = names_a_credential(name) or re.search(r"_(auth|key|pass|secret|token|sig|signature)(_|$)", words)
    return bool(is_one) and not _SETTING.search(words)


def credentials_in_urls(text: str) -> dict[str, str]:
    """The credentials in a text's URLs, as written and as a server reads them. Each has its parameter's name."""
    found = {}
    for url in _URL.finditer(text):
        user, password = url["user"] or "", url["password"] or ""
        is_web = text.endswith(("http", "https"), 0, url.start())
        if looks_random(user) or (is_web and password in ("", "x", "x-oauth-basic") and not is_ordinary(user)):
            found[user] = "user"
        found[password] = "password"
        found |= {value: name for name, value in _PARAMETER.findall(url["rest"]) if is_credential(name, value)}
    return {form: name for value, name in found.items() if value for form in (value, unquote(value))}


def tokens_in_paths(text: str, shortest: int = 20) -> list[str]:
    paths = (re.split("[?#]", url["rest"])[0] for url in _URL.finditer(text))
    steps = (step for path in paths for step in re.split("[/:]", path.partition("/")[2]))
    return [step for step in steps if len(step) >= shortest and (looks_random(step) or len(step) >= 20 > shortest)]


def is_opaque(value: str) -> bool:
    """Whether it could be a key that a service has issued, rather than a name that someone chose."""
    return len(value) >= 16 and " " not in value and (looks_random(value) or bool(re.search(r"\d{5}", value)))


def looks_random(value: str) -> bool:
    """Whether a stretch of it goes back and forth between letters and digits, or cases, as no name does."""
    for stretch in re.findall(r"[A-Za-z0-9]{8,}", value):
        runs = len(re.findall(r"\d+|\D+", stretch))
        if runs >= 4 or (len(stretch) >= 16 and (runs >= 2 or len(re.findall("[A-Z]+", stretch)) * 5 > len(stretch))):
            return True
    return False


def is_ordinary(secret: str) -> bool:
    """Whether a text may hold it by chance, as it may `password`, `postgres` or `12345678`."""
    if len(secret) < SHORTEST_SECRET or secret in "01234567890":
        return True
    is_one_word = secret.isalpha() and len(secret) < 16 and (secret[1:].islower() or secret.isupper())
    consonants = re.split("[aeiouy]", secret.lower())
    return is_one_word and (len(consonants) - 1) * 5 >= len(secret) and max(map(len, consonants)) < 6


def _snake_case(name: str) -> str:
    """Each word in lower case, after an underscore."""
    return "_" + re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")


_ENV_FILE = re.compile(r"\.env([.-].+)?|.+\.env")
_AS_IN_YAML = re.compile(r"^(\w+): +", re.MULTILINE)  # which Node's and Ruby's loaders take
_TEMPLATE = re.compile(r"(^|[._-])(example|sample|template|tmpl|tpl|dist|schema)($|[._-])", re.IGNORECASE)


def find_env_files(root: Path, programs: Iterable[str] = ()) -> list[Path]:
    """Loaders search upwards from the working directory or from the code, and some are pointed at a subfolder.

    `programs` are the paths that the agent may be started from, relative to `root`.
    """
    starts = [Path.cwd(), root.absolute(), *(root.absolute() / program for program in programs)]
    folders = {folder for start in starts for folder in (start, *start.parents)}
    folders.update(root.absolute() / name for name in _names_in(root) if not name.startswith("."))
    files = (folder / name for folder in folders for name in _names_in(folder) if _ENV_FILE.fullmatch(name))
    return sorted(file for file in files if not _TEMPLATE.search(file.name))


def read_env_files(files: Iterable[Path], environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each variable that has a value. One that is set twice comes twice, as loaders differ on which stands."""
    known = dict(environ)
    for text in filter(None, map(_text_of, files)):
        # `dotenv_values` would keep only the last value, and print a warning for each line that it cannot parse.
        from dotenv.parser import parse_stream
        from dotenv.variables import parse_variables

        for name, written, *_ in parse_stream(StringIO(_AS_IN_YAML.sub(r"\1=", text))):
            if name and written and (value := "".join(atom.resolve(known) for atom in parse_variables(written))):
                known[name] = value
                yield name, value


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return os.listdir(folder)  # noqa: PTH208 (a path for each entry would slow the start)
    return []


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():  # a password manager may put a pipe there, which only the agent should read
            return file.read_text("utf-8-sig", "replace")
    return ""
