"""A loopback GitHub: the REST API and the artifact service on one port, blob storage on a second.

    with GitHubServer() as github:
        run = github.repo.push({"evalgate.yaml": "..."})  # see github_repository.py for pull requests and more
        environ = github.environ(run, folder)  # the runner's variables; its event and command files go in `folder`
        ...  # start the action, with INPUT_GITHUB-TOKEN set to github.token
        github.repo.artifacts[0].files, read_outputs(folder / "output")

`GitHubServer(blob_url=lambda name: signed_url)` sends uploads to another blob store, and reads each back from that
URL when it is finalized. `github.fail(...)` scripts a fault, and `github.requests` holds all that was asked.
"""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit
from urllib.request import urlopen

from support.github_repository import ID, NAME, Repository

SIGNATURE = "c2lnbmVkLXVybA"
NOT_FOUND = 404, {"message": "Not Found"}
_REPO = "/repos/[^/]+/[^/]+"
_SERVICE = "/twirp/github.actions.results.api.v1.ArtifactService"
_ROUTES = []


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def read_outputs(file):
    """A GITHUB_OUTPUT file as the runner reads it: the last value of each name."""
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


def route(method, pattern):
    def register(handler):
        _ROUTES.append((method, pattern, handler))
        return handler

    return register


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        url, length = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, self.rfile.read(length))
        status, body, headers = (*self.server.answer(request), {})[:3]
        if status is None:
            return  # the connection is dropped
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *args):
        pass


class GitHubServer:
    token = "ghs_loopback0123456789"

    def __init__(self, blob_url=None):
        self.repo = Repository()
        self.requests = []
        self.login = "github-actions[bot]"  # whose token it is
        self.tree_limit = 100_000
        self.indexed_runs = None  # how many a filtered list knows of, if it is stale
        self.reserved = set()  # (run id, artifact name)
        self._blob_url = blob_url
        self._uploads, self._blocks, self._blobs, self._faults = {}, {}, {}, []
        self._lock = threading.Lock()
        self._servers = [ThreadingHTTPServer(("127.0.0.1", 0), _Handler) for _ in range(2)]
        self.url, self.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)

    def __enter__(self):
        for server in self._servers:
            server.answer = self._answer
            threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *error):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def environ(self, run, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "event.json").write_text(json.dumps(run.payload))
        for name in ("output", "summary"):
            (folder / name).write_text("")
        claims = json.dumps({"scp": f"Actions.Example Actions.Results:{run.id}:job"}).encode()
        pull = run.payload.get("pull_request")
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTOR": run.actor,
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": "https://github.com",  # only ever written into links
            "GITHUB_REPOSITORY": NAME,
            "GITHUB_REPOSITORY_ID": str(ID),
            "GITHUB_EVENT_NAME": run.event,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_OUTPUT": str(folder / "output"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
            "GITHUB_SHA": run.sha,
            "GITHUB_REF": run.ref,
            "GITHUB_REF_NAME": run.ref.split("/", 2)[2],
            "GITHUB_BASE_REF": pull["base"]["ref"] if pull else "",
            "GITHUB_HEAD_REF": pull["head"]["ref"] if pull else "",
            "GITHUB_RUN_ID": str(run.id),
            "GITHUB_RUN_ATTEMPT": str(run.attempt),
            "GITHUB_RETENTION_DAYS": "90",
            "ACTIONS_RESULTS_URL": f"{self.url}/a/path/to/discard/",
            "ACTIONS_RUNTIME_TOKEN": f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.unsigned",
        }

    def fail(self, pattern, status, body=None, headers=None, *, times=1000, done=False):
        """Answer so to requests whose `METHOD path` matches. No status drops the connection; `done` obeys first."""
        reply = status, {"message": "scripted fault"} if body is None else body, headers or {}
        self._faults.append({"pattern": pattern, "reply": reply, "times": times, "done": done})

    def asked(self, pattern):
        return [request for request in self.requests if re.search(pattern, f"{request.method} {request.path}")]

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self._faults:
                if fault["times"] and re.search(fault["pattern"], f"{request.method} {request.path}"):
                    fault["times"] -= 1
                    if fault["done"]:
                        self._dispatch(request)
                    return fault["reply"]
            return self._dispatch(request)

    def _dispatch(self, request):
        authorization = request.headers["Authorization"]
        if request.path.startswith("/blobs/"):
            if authorization or request.query.get("sig") != SIGNATURE:
                return 403, b"<Error><Code>AuthenticationFailed</Code></Error>"
        elif not request.path.startswith(_SERVICE) and authorization != f"Bearer {self.token}":
            return 401, {"message": "Bad credentials"}
        for method, pattern, handler in _ROUTES:
            if method == request.method and (match := re.fullmatch(pattern, request.path)):
                try:
                    return handler(self, request, *map(unquote, match.groups()))
                except (KeyError, StopIteration):
                    break
        return NOT_FOUND

    def _page(self, request, items, key=None):
        page, size = int(request.query.get("page", 1)), min(int(request.query.get("per_page", 30)), 100)
        link = f'<{self.url}{request.path}?{urlencode({**request.query, "page": page + 1})}>; rel="next"'
        shown = items[(page - 1) * size : page * size]
        body = {"total_count": len(items), key: shown} if key else shown
        return 200, body, {"Link": link} if len(items) > page * size else {}

    # The artifact service and blob storage

    @route("POST", f"{_SERVICE}/CreateArtifact")
    def _create_artifact(self, request):
        key = int(request.json["workflow_run_backend_id"]), request.json["name"]
        if key in self.reserved or any((artifact.run.id, artifact.name) == key for artifact in self.repo.artifacts):
            return 409, {"msg": "an artifact with this name already exists on the workflow run"}
        self.reserved.add(key)
        blob = f"upload-{next(self.repo.ids)}"
        self._uploads[key] = blob, self._blob_url(blob) if self._blob_url else self._signed(blob)
        return 200, {"ok": True, "signed_upload_url": self._uploads[key][1]}

    @route("POST", f"{_SERVICE}/FinalizeArtifact")
    def _finalize_artifact(self, request):
        run, name = self._run(request.json["workflow_run_backend_id"]), request.json["name"]
        blob, url = self._uploads[run.id, name]
        if self._blob_url:
            with urlopen(url) as stored:
                self._blobs[blob] = stored.read()
        data = self._blobs[blob]
        if [request.json["size"], request.json["hash"]] != [
            str(len(data)),
            f"sha256:{hashlib.sha256(data).hexdigest()}",
        ]:
            return 400, {"msg": "the size or hash is not the blob's"}
        return 200, {"ok": True, "artifact_id": str(self.repo.store(run, name, data).id)}

    @route("PUT", "/blobs/(.+)")
    def _put_blob(self, request, blob):
        if request.query["comp"] == "block":
            self._blocks[blob, request.query["blockid"]] = request.body
        else:
            blocks = re.findall("<Latest>(.*?)</Latest>", request.body.decode())
            self._blobs[blob] = b"".join(self._blocks[blob, block] for block in blocks)
        return 201, b""

    @route("GET", "/blobs/(.+)")
    def _get_blob(self, request, blob):
        return 200, self._blobs[blob]

    def _signed(self, blob):
        return f"{self.storage_url}/blobs/{blob}?sv=2026-04-06&sig={SIGNATURE}"

    # Workflow runs and their artifacts

    @route("GET", rf"{_REPO}/actions(?:/runs/\d+)?/artifacts")
    def _artifacts(self, request):
        run = re.search(r"/runs/(\d+)", request.path)
        found = [
            {
                "id": artifact.id,
                "name": artifact.name,
                "size_in_bytes": len(artifact.zip),
                "expired": artifact.expired,
                "digest": artifact.digest,
                "workflow_run": {
                    "id": artifact.run.id,
                    "repository_id": ID,
                    "head_repository_id": artifact.run.head_repository,
                    "head_branch": artifact.run.head_branch,
                    "head_sha": artifact.run.head_sha,
                },
            }
            for artifact in reversed(self.repo.artifacts)
            if request.query.get("name", artifact.name) == artifact.name and (not run or int(run[1]) == artifact.run.id)
        ]
        return self._page(request, found, "artifacts")

    @route("GET", rf"{_REPO}/actions/artifacts/(\d+)/zip")
    def _download(self, request, number):
        artifact = next(artifact for artifact in self.repo.artifacts if artifact.id == int(number))
        if artifact.expired:
            return 410, {"message": "Artifact has expired"}
        self._blobs[number] = artifact.zip
        return 302, b"", {"Location": self._signed(number)}

    @route("GET", f"{_REPO}/actions/runs")
    def _runs(self, request):
        runs = self.repo.runs
        if "branch" in request.query:
            wanted = request.query["event"], request.query["branch"]
            runs = [run for run in runs[: self.indexed_runs] if (run.event, run.head_branch) == wanted]
        return self._page(request, list(map(_run_json, reversed(runs))), "workflow_runs")

    @route("GET", rf"{_REPO}/actions/runs/(\d+)")
    def _one_run(self, request, number):
        return 200, _run_json(self._run(number))

    def _run(self, number):
        return next(run for run in self.repo.runs if run.id == int(number))

    # Commits and files

    @route("GET", rf"{_REPO}/git/commits/(\w+)")
    def _commit(self, request, sha):
        commit = self.repo.commits[sha]
        tree = hashlib.sha1(repr(sorted(commit.files.items())).encode()).hexdigest()
        return 200, {"sha": sha, "tree": {"sha": tree}, "parents": [{"sha": parent} for parent in commit.parents]}

    @route("GET", f"{_REPO}/git/matching-refs/heads/(.+)")
    def _refs(self, request, prefix):
        found = sorted((name, sha) for name, sha in self.repo.branches.items() if name.startswith(prefix))
        return 200, [{"ref": f"refs/heads/{name}", "object": {"sha": sha}} for name, sha in found]

    @route("GET", rf"{_REPO}/compare/(.+)\.\.\.(\w+)")
    def _compare(self, request, branch, sha):
        return 200, {"ahead_by": len(set(self.repo.log(sha)) - set(self.repo.log(self.repo.branches[branch])))}

    @route("GET", f"{_REPO}/commits")
    def _log(self, request):
        commits = [{"sha": sha} for sha in self.repo.log(request.query["sha"])]
        return self._page(request, commits) if commits else NOT_FOUND

    @route("GET", rf"{_REPO}/git/trees/([0-9a-f]{{40}})([0-9a-f]*)")
    def _tree(self, request, sha, folder):
        """A folder's id here is its commit's, followed by its path in hex."""
        prefix, entries = bytes.fromhex(folder).decode(), {}
        for file, data in self.repo.commits[sha].files.items():
            if file.startswith(prefix):
                path = file.removeprefix(prefix)
                for slash in re.finditer("/", path):
                    entries[path[: slash.start()]] = "tree", sha + (prefix + path[: slash.end()]).encode().hex()
                entries[path] = "blob", hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
        tree = [
            {"path": path, "type": kind, "sha": name}
            for path, (kind, name) in entries.items()
            if "recursive" in request.query or "/" not in path
        ]
        return 200, {"tree": tree[: self.tree_limit], "truncated": len(tree) > self.tree_limit}

    @route("GET", f"{_REPO}/contents/(.+)")
    def _contents(self, request, path):
        data = self.repo.commits[request.query["ref"]].files[path]
        return 200, data if "raw" in request.headers["Accept"] else {"content": base64.b64encode(data).decode()}

    # Pull requests, labels and comments

    @route("GET", f"{_REPO}/pulls")
    def _pulls(self, request):
        pulls = reversed(self.repo.pulls.values())
        if head := request.query.get("head"):
            own = (p for p in pulls if p.head_repository == ID)
            return self._page(request, [p.json() for p in own if f"{NAME.partition('/')[0]}:{p.branch}" == head])
        return self._page(request, [p.json() for p in pulls if p.merged_as and p.base == request.query["base"]])

    @route("GET", rf"{_REPO}/pulls/(\d+)")
    def _pull(self, request, number):
        pull = self.repo.pulls[int(number)]
        return 200, self.repo.diff(pull) if request.headers["Accept"].endswith(".diff") else pull.json()

    @route("GET", rf"{_REPO}/issues/(\d+)/(events|comments)")
    def _events_or_comments(self, request, number, kind):
        return self._page(request, getattr(self.repo.pulls[int(number)], kind))

    @route("DELETE", rf"{_REPO}/issues/(\d+)/labels/(.+)")
    def _unlabel(self, request, number, name):
        self.repo.pulls[int(number)].labels.remove(name)
        return 200, []

    @route("GET", f"{_REPO}/collaborators/(.+)/permission")
    def _permission(self, request, login):
        return 200, {"permission": self.repo.permissions[login]}

    @route("GET", "/user")
    def _user(self, request):
        if self.login.endswith("[bot]"):
            return 403, {"message": "Resource not accessible by integration"}
        return 200, {"login": self.login}

    @route("POST", rf"{_REPO}/issues/(\d+)/comments")
    def _create_comment(self, request, number):
        if len(request.json["body"]) > 65_536:
            return 422, {"message": "Validation Failed"}
        comment = {"id": next(self.repo.ids), "user": {"login": self.login}, "body": request.json["body"]}
        self.repo.pulls[int(number)].comments.append(comment)
        return 201, comment

    @route("DELETE", rf"{_REPO}/issues/comments/(\d+)")
    @route("PATCH", rf"{_REPO}/issues/comments/(\d+)")
    def _change_comment(self, request, number):
        pull, comment = next((p, c) for p in self.repo.pulls.values() for c in p.comments if c["id"] == int(number))
        if request.method == "DELETE":
            pull.comments.remove(comment)
            return 204, b""
        comment["body"] = request.json["body"]
        return 200, comment


def _run_json(run):
    known = {name: getattr(run, name) for name in ("id", "event", "created_at", "head_sha", "head_branch")}
    known |= {"workflow_id": run.workflow_id, "run_attempt": run.attempt, "conclusion": run.conclusion}
    return {**known, "head_repository": {"id": run.head_repository}}
