"""One comment for each suite on a pull request, edited in place."""

import re
from typing import Any

from evalgate.github.client import GitHub, GitHubError
from evalgate.record.folder import file_name

_MARKER = re.compile(r"<!-- evalgate:(\S*) (\S+) -->")


class Comment:
    """The suite's comment, found by its author and first line.

    That line names the config too, because a config that fails to load has no suite name.
    """

    def __init__(self, github: GitHub, pull_request: int, config: str, suite: str | None) -> None:
        self._github = github
        self._path = f"issues/{pull_request}/comments"
        self._config = file_name(config)
        self._suite = file_name(suite) if suite else ""

    def post(self, text: str) -> None:
        body = f"<!-- evalgate:{self._suite} {self._config} -->\n{text}"
        author = self._author()
        try:
            self._put(body, author)
        except GitHubError as error:
            if error.status is not None and error.status < 500 and error.status != 404:
                raise
            self._put(body, author)  # it was deleted meanwhile, or may have been created after all

    def _put(self, body: str, author: str) -> None:
        marked = [comment for comment in self._github.items(self._path) if self._is_marked(comment["body"] or "")]
        if own := _by(author, marked):
            kept = self._github.write("PATCH", f"issues/comments/{own[0]['id']}", body=body)
        else:
            kept = self._github.write("POST", self._path, body=body)
            own = _by(kept["user"]["login"], marked)  # an app learns its name only now
        for stale in own:
            if stale["id"] != kept["id"]:
                self._github.write("DELETE", f"issues/comments/{stale['id']}")

    def _is_marked(self, body: str) -> bool:
        marker = _MARKER.match(body)
        if not marker or marker[2] != self._config:
            return False
        return marker[1] == self._suite or not marker[1] or not self._suite

    def _author(self) -> str:
        try:
            return str(self._github.get("/user")["login"])
        except GitHubError as error:
            if error.status not in (403, 404):
                raise
            return "github-actions[bot]"


def _by(author: str, comments: list[Any]) -> list[Any]:
    return [comment for comment in comments if (comment["user"] or {}).get("login") == author]
