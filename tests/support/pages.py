"""Reading evalgate's HTML pages without a browser, and serving them for one."""

import json
import signal
import subprocess
from contextlib import contextmanager

from lxml import html

from support.project import EVALGATE

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


def page_data(source):
    return json.loads(html.fromstring(source).get_element_by_id("data").text)


def page_trials(source):
    chunks = html.fromstring(source).find_class("details")
    return [json.loads(line)[1] for chunk in chunks for line in chunk.text.split("\n") if line]


@contextmanager
def serving(project):
    """The real `evalgate serve`, on a free port. Yields its address."""
    command = [*EVALGATE, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=project.path, env=project.env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(word for word in server.stdout.readline().split() if word.startswith("http://"))
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
