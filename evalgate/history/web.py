"""The routes of `evalgate serve`. All of them only read."""

import re
import socket
from collections.abc import Callable
from dataclasses import asdict

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from evalgate.common.errors import EvalgateError, UsageError
from evalgate.common.text import quote
from evalgate.history.blame import case_history
from evalgate.history.dashboard import case_page, trends_page
from evalgate.history.database import reading
from evalgate.history.queries import History, NotInHistory, Scope
from evalgate.reports.html import render_report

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
        "/case": _case,
        "/runs/{id:path}": _report,
        "/api/evals": _api_runs,
        "/api/evals/{id:path}": _api_run,
        "/api/cases/{name:path}": _api_case,
    }
    return Starlette(routes=[Route(path, _endpoint(view, host)) for path, view in views.items()])


def _endpoint(view: View, host: str) -> Callable[[Request], Response]:
    # Any other name may be a web page's own, pointed at this machine (DNS rebinding). An address cannot be.
    own_name = re.compile(rf"(localhost|{re.escape(host)}|[\d.]+|\[[\da-f:]+\])(:\d+)?", re.IGNORECASE)

    def respond(request: Request) -> Response:
        try:
            if not own_name.fullmatch(request.headers.get("host", "")):
                raise UsageError("expected this server to be called by its address, `localhost` or its --host")
            with reading() as database:
                response = view(request, History(database))
        except EvalgateError as error:
            status = 404 if isinstance(error, NotInHistory) else 400 if isinstance(error, UsageError) else 500
            api = request.url.path.startswith("/api/")
            response = JSONResponse({"error": str(error)}, status) if api else PlainTextResponse(str(error), status)
        response.headers.update(HEADERS)
        return response

    return respond


def _trends(request: Request, history: History) -> Response:
    return HTMLResponse(trends_page(history, _scope(request, trends=True), request.query_params.get("search", "")))


def _case(request: Request, history: History) -> Response:
    return HTMLResponse(case_page(history, request.query_params.get("name", ""), _scope(request, trends=True)))


def _report(request: Request, history: History) -> Response:
    """Drawn anew from the record: the `report.html` of a pulled artifact is whatever its pull request made it."""
    run_id = request.path_params["id"]
    stored = history.run(run_id)
    if stored.folder and stored.has_files and (run := stored.folder.read_run()).id == run_id:
        return StreamingResponse(render_report(run, stored.folder, home="/"), media_type="text/html")
    raise NotInHistory(f"the folder of run {run_id} was removed or written over; /api/evals/{run_id} has its results")


def _api_runs(request: Request, history: History) -> Response:
    runs, older = history.page(_scope(request), _limit(request))
    following = older and f"/api/evals?{request.url.include_query_params(before=older).query}"
    return JSONResponse({"runs": [run.summary for run in runs], "next": following})


def _api_run(request: Request, history: History) -> Response:
    run = history.run(request.path_params["id"])
    return JSONResponse(run.summary | {"cases": [asdict(result) for result in history.results(run)]})


def _api_case(request: Request, history: History) -> Response:
    entries = history.case(request.path_params["name"], _scope(request, trends=True))
    return JSONResponse(case_history(entries, _limit(request)))


def _scope(request: Request, *, trends: bool = False) -> Scope:
    suite, branch, before = (request.query_params.get(key) or None for key in ("suite", "branch", "before"))
    return Scope(suite=suite, branch=branch, before=before, trends=trends)


def _limit(request: Request) -> int:
    text = request.query_params.get("limit", str(DEFAULT_LIMIT))
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_LIMIT):
        raise UsageError(f"expected a `limit` from 1 to {MAX_LIMIT}, got {quote(text, 20)}")
    return int(text)
