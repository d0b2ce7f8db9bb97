"""The state behind the loopback GitHub, and the things that people do to a repository."""

import difflib
import hashlib
import io
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count

NAME = "acme/shop"
ID = 42
FORK_ID = 99


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@dataclass
class Commit:
    sha: str
    parents: list
    files: dict  # path: bytes


@dataclass
class WorkflowRun:
    id: int
    created_at: str
    event: str
    payload: dict
    sha: str  # what the job checks out
    ref: str
    head_sha: str
    head_branch: str
    head_repository: int = ID
    attempt: int = 1
    actor: str = "author"
    workflow_id: int = 1
    conclusion: str | None = None


@dataclass
class Artifact:
    id: int
    name: str
    run: WorkflowRun
    zip: bytes
    digest: str
    expired: bool = False

    @property
    def files(self):
        with zipfile.ZipFile(io.BytesIO(self.zip)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}


@dataclass
class PullRequest:
    number: int
    created_at: str
    branch: str
    base: str
    base_sha: str
    head_repository: int
    author: str
    head: str = ""
    changes: dict = field(default_factory=dict)
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    merged_as: str | None = None

    def json(self):
        return {
            "number": self.number,
            "created_at": self.created_at,
            "user": {"login": self.author},
            "labels": [{"name": name} for name in self.labels],
            "head": {"ref": self.branch, "sha": self.head, "repo": {"id": self.head_repository}},
            "base": {"ref": self.base, "sha": self.base_sha, "repo": {"id": ID}},
            "closed_at": self.merged_as and self.created_at,
            "merged_at": self.merged_as and self.created_at,
            "merge_commit_sha": self.merged_as,
        }


class Repository:
    """A method that would start a workflow returns its run. `changes` maps paths to text, or to None to delete."""

    def __init__(self):
        self.commits = {}
        self.branches = {}
        self.pulls = {}
        self.queue = {}  # a pull request's number: its branch in the merge queue, first in line first
        self.runs = []
        self.artifacts = []
        self.permissions = {"maintainer": "write", "owner": "admin", "triager": "read"}
        self.ids = count(1001)
        self.time = datetime(2026, 8, 1, tzinfo=UTC)
        self.pace = timedelta(minutes=5)

    def now(self):
        self.time += self.pace
        return self.time.strftime("%Y-%m-%dT%H:%M:%SZ")

    def commit(self, parents, changes):
        files = {**(self.commits[parents[0]].files if parents else {}), **changes}
        files = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        sha = hashlib.sha1(str(next(self.ids)).encode()).hexdigest()
        self.commits[sha] = Commit(sha, parents, {path: data for path, data in files.items() if data is not None})
        return sha

    def log(self, sha):
        """The commit and its ancestors, newest first."""
        reached = {sha}
        for commit in reversed(self.commits.values()):
            if commit.sha in reached:
                reached.update(commit.parents)
                yield commit.sha

    def push(self, changes=None, branch="main"):
        parent = self.branches.get(branch) or self.branches.get("main")
        return self._advance(branch, self.commit([parent] if parent else [], changes or {}))

    def trigger(self, event, branch="main"):
        """A scheduled or manual run."""
        sha = self.branches[branch]
        run = self._start(event, {}, sha, f"refs/heads/{branch}", sha, branch)
        if event == "schedule":
            run.payload = {"schedule": "0 3 * * *"}
        return run

    def open(self, changes=None, *, branch=None, base="main", fork=False, author="author"):
        number, tip = len(self.pulls) + 1, self.branches[base]
        pull = PullRequest(number, self.now(), branch or f"topic-{number}", base, tip, FORK_ID if fork else ID, author)
        self.pulls[number] = pull
        pull.changes, pull.head = dict(changes or {}), self.commit([tip], changes or {})
        return pull, self._test_merge(pull, "opened", author)

    def diff(self, pull):
        old, new = (self.commits[sha].files for sha in (pull.base_sha, pull.head))
        lines = []
        for path in pull.changes:
            sides = (files.get(path, b"").splitlines(keepends=True) for files in (old, new))
            lines += difflib.diff_bytes(difflib.unified_diff, *sides, f"a/{path}".encode(), f"b/{path}".encode())
        return b"".join(lines)

    def update(self, pull, changes=None):
        pull.changes.update(changes or {})
        pull.head = self.commit([pull.head], changes or {})
        return self._test_merge(pull, "synchronize")

    def force_push(self, pull, sha):
        pull.head = sha
        pull.events.append({"event": "head_ref_force_pushed", "created_at": self.now()})
        return self._test_merge(pull, "synchronize")

    def label(self, pull, name="evalgate:accept", by="maintainer"):
        pull.labels = [*(label for label in pull.labels if label != name), name]
        event = {"event": "labeled", "label": {"name": name}, "actor": by and {"login": by}}
        pull.events.append({**event, "created_at": self.now()})
        return self._test_merge(pull, "labeled", by or "ghost")

    def unlabel(self, pull, name="evalgate:accept", by="maintainer"):
        pull.labels.remove(name)
        return self._test_merge(pull, "unlabeled", by)

    def retarget(self, pull, base):
        """It now also brings what its former base had changed."""
        shared = next(sha for sha in self.log(pull.head) if sha in set(self.log(self.branches[base])))
        old, new = self.commits[shared].files, self.commits[pull.head].files
        pull.changes = {path: new.get(path) for path in old | new if old.get(path) != new.get(path)}
        pull.base, pull.base_sha = base, self.branches[base]
        pull.events.append({"event": "base_ref_changed", "created_at": self.now()})
        return self._test_merge(pull, "edited")

    def enqueue(self, pull):
        """An entry is built on the one before it."""
        self.branches.pop(self.queue.pop(pull.number, None), None)
        tip = self.branches[[pull.base, *self.queue.values()][-1]]
        sha, branch = self.commit([tip], pull.changes), f"gh-readonly-queue/{pull.base}/pr-{pull.number}-{tip}"
        self.queue[pull.number], self.branches[branch] = branch, sha
        group = {"base_sha": tip, "base_ref": f"refs/heads/{pull.base}", "head_sha": sha}
        return self._start("merge_group", {"merge_group": group}, sha, f"refs/heads/{branch}", sha, branch)

    def merge(self, pull):
        queued = self.branches.pop(self.queue.pop(pull.number, None), None)
        pull.merged_as = queued or self.commit([self.branches[pull.base], pull.head], pull.changes)
        return self._advance(pull.base, pull.merged_as)

    def store(self, run, name, content):
        """An artifact of `run`, from a zip's bytes or a mapping of files."""
        data = content if isinstance(content, bytes) else zipped(content)
        self.artifacts.append(Artifact(next(self.ids), name, run, data, f"sha256:{hashlib.sha256(data).hexdigest()}"))
        return self.artifacts[-1]

    def _advance(self, branch, sha):
        before, self.branches[branch] = self.branches.get(branch, "0" * 40), sha
        return self._start("push", {"before": before, "forced": False}, sha, f"refs/heads/{branch}", sha, branch)

    def _test_merge(self, pull, action, actor="author"):
        sha = self.commit([self.branches[pull.base], pull.head], pull.changes)
        payload = {"action": action, "number": pull.number, "pull_request": pull.json()}
        ref = f"refs/pull/{pull.number}/merge"
        run = self._start("pull_request", payload, sha, ref, pull.head, pull.branch, pull.head_repository)
        run.actor = actor
        return run

    def _start(self, event, payload, *where):
        payload = {**payload, "repository": {"id": ID, "default_branch": "main"}}
        self.runs.append(WorkflowRun(next(self.ids), self.now(), event, payload, *where))
        return self.runs[-1]
