"""The framing of a stream over HTTP."""

import httpx2


def server_events(text: str) -> list[httpx2.ServerSentEvent]:
    # The added blank line ends the last event, in case the server did not.
    response = httpx2.Response(200, headers={"content-type": "text/event-stream"}, text=f"{text}\n\n")
    response.request = httpx2.Request("GET", "")
    return list(httpx2.EventSource(response, max_event_size=None))
