"""The routes of `evalgate serve`. All of them only read."""

import re
import socket
from collections.abc import Callable
from dataclasses import asdict
from urllib.parse import urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from evalgate.common.errors import EvalgateError, UsageError
from evalgate.common.text import quote
from evalgate.history.clone import describe_commits
from evalgate.history.dashboard import case_grid, case_page, problem_page, trends_page
from evalgate.history.database import reading
from evalgate.history.past import Past
from evalgate.history.queries import History, NotInHistory, Scope
from evalgate.history.standing import branch_standing, case_standing
from evalgate.history.store import NO_RUNS, unread_folders_text
from evalgate.reports.html import Home, render_report

DEFAULT_LIMIT = 50
MAX_LIMIT = 1000
HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Cache-Control": "no-store"}

View = Callable[[Request, History], Response]


def serve(listener: socket.socket, host: str) -> None:
    config = uvicorn.Config(application(host), log_level="warning", lifespan="off", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])


def application(host: str) -> Starlette:
    views: dict[str, View] = {
        "/": _trends,
        "/grid": _grid,
        "/case": _case,
        "/runs/{id:path}": _report,
        "/api/standing": _api_standing,
        "/api/evals": _api_runs,
        "/api/evals/{id:path}": _api_run,
        "/api/cases/{name:path}": _api_case,
    }
    return Starlette(
        routes=[Route(path, _endpoint(view, host)) for path, view in views.items()],
        exception_handlers={404: lambda request, _: _endpoint(_nowhere, host)(request)},
    )


def _endpoint(view: View, host: str) -> Callable[[Request], Response]:
    # Refuse other host names, since a web page could point its own at this machine (DNS rebinding).
    own_name = re.compile(rf"(localhost|{re.escape(host)}|[\d.]+|\[[\da-f:]+\])(:\d+)?", re.IGNORECASE)

    def respond(request: Request) -> Response:
        try:
            if not own_name.fullmatch(request.headers.get("host", "")):
                raise UsageError("expected this server to be called by its address, `localhost` or its --host")
            with reading() as database:
                response = _answer(view, request, History(database))
        except EvalgateError as error:
            response = _problem(request, str(error), 400 if isinstance(error, UsageError) else 500)
        response.headers.update(HEADERS)
        return response

    return respond


def _answer(view: View, request: Request, history: History) -> Response:
    try:
        return view(request, history)
    except NotInHistory as error:
        suite = request.query_params.get("suite")
        message = "\n".join(filter(None, [str(error), unread_folders_text(history)]))
        return _problem(request, message, 404, suite if suite in history.suites() else None)


def _problem(request: Request, message: str, status: int, suite: str | None = None) -> Response:
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": message}, status)
    title = "Not in the history" if status == 404 else "This page cannot be shown"
    return HTMLResponse(problem_page(title, message, Scope(suite=suite)), status)


def _nowhere(request: Request, history: History) -> Response:
    raise NotInHistory(f"there is no page at {quote(request.url.path, 60)}")


def _trends(request: Request, history: History) -> Response:
    return HTMLResponse(trends_page(history, _scope(request, trends=True), request.query_params.get("search", "")))


def _grid(request: Request, history: History) -> Response:
    return JSONResponse(case_grid(history, _scope(request, trends=True), request.query_params.get("search", "")))


def _case(request: Request, history: History) -> Response:
    return HTMLResponse(case_page(history, request.query_params.get("name", ""), _scope(request, trends=True)))


def _report(request: Request, history: History) -> Response:
    """Render the report from the record, since a pulled artifact's `report.html` could hold anything."""
    run_id = request.path_params["id"]
    indexed = history.run(run_id)
    home = Scope(suite=indexed.summary["suite"], branch=request.query_params.get("branch"))
    if (folder := indexed.folder) and (run := folder.read_run()).id == run_id:
        link = "/?" + urlencode({key: value for key, value in vars(home).items() if value})
        return StreamingResponse(render_report(run, folder, Home(link, run.suite)), media_type="text/html")
    message = (
        f"The folder of run {run_id} was removed or written over. The history still has its results, and "
        "`evalgate pull` fetches a run from GitHub again for as long as its artifact is kept."
    )
    return HTMLResponse(problem_page("This run's transcripts are gone", message, home), 404)


def _api_standing(request: Request, history: History) -> Response:
    if past := Past.of(history, _scope(request)):
        return JSONResponse(branch_standing(past))
    return _problem(request, unread_folders_text(history) or NO_RUNS, 404)


def _api_runs(request: Request, history: History) -> Response:
    runs, older = history.page(_scope(request), _limit(request))
    describe_commits(runs)
    following = older and f"/api/evals?{request.url.include_query_params(before=older).query}"
    return JSONResponse({"runs": [run.summary for run in runs], "next": following})


def _api_run(request: Request, history: History) -> Response:
    run = history.run(request.path_params["id"])
    describe_commits([run])
    return JSONResponse(run.summary | {"cases": [asdict(result) for result in history.results(run)]})


def _api_case(request: Request, history: History) -> Response:
    name = request.path_params["name"]
    return JSONResponse(case_standing(history, name, _scope(request, trends=True), _limit(request)))


def _scope(request: Request, *, trends: bool = False) -> Scope:
    suite, branch, before = (request.query_params.get(key) or None for key in ("suite", "branch", "before"))
    return Scope(suite=suite, branch=branch, before=before, trends=trends)


def _limit(request: Request) -> int:
    text = request.query_params.get("limit", str(DEFAULT_LIMIT))
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_LIMIT):
        raise UsageError(f"expected a `limit` from 1 to {MAX_LIMIT}, got {quote(text, 20)}")
    return int(text)
