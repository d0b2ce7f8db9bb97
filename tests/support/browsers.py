"""A real browser: Chromium, or with EVALGATE_BROWSER=firefox the Firefox on PATH, driven over WebDriver BiDi."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Every request but those to this machine goes to a port where nothing listens.
FIREFOX_OFFLINE = {"network.proxy.type": 1} | {
    f"network.proxy.{scheme}{key}": value
    for scheme in ("http", "ssl")
    for key, value in (("", "127.0.0.1"), ("_port", 9))
}


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"these tests need {' or '.join(names)} on PATH"
    return found


@contextmanager
def launched():
    with sync_playwright() as playwright:
        if os.environ.get("EVALGATE_BROWSER") == "firefox":
            path = program("firefox", "firefox-esr")
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=path, firefox_user_prefs=FIREFOX_OFFLINE
            )
        else:
            path = program("google-chrome", "chromium")
            yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_OFFLINE)
