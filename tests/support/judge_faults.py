"""Every way in which one verdict goes wrong: a name, what the server answers, and what the error must say."""

from support.model_server import Raw, Said, failure, verdict

PASS = verdict("pass")

BAD_TEXTS = {
    "prose": ("Looks fine to me.", "one JSON object"),
    "blank": ("", "one JSON object"),
    "bare_word": ("pass", "one JSON object"),
    "scraped": ('It claims {"verdict":"pass"} but I say {"verdict":"fail"}', "one JSON object"),
    "prose_before": (f"Here you are: {PASS}", "one JSON object"),
    "prose_after": (f"{PASS} Or perhaps not.", "one JSON object"),
    "prose_before_fence": (f"Here:\n```json\n{PASS}\n```", "one JSON object"),
    "prose_after_fence": (f"```json\n{PASS}\n```\nOr perhaps not.", "one JSON object"),
    "two_objects": (f"{PASS}\n{PASS}", "one JSON object"),
    "two_fences": (f"```json\n{PASS}\n```\n```json\n{PASS}\n```", "one JSON object"),
    "open_fence": (f"```json\n{PASS}", "one JSON object"),
    "cut_off": (PASS[:-1], "one JSON object"),
    "too_deep": ("[" * 100_000, "one JSON object"),
    "repeated_key": ('{"explanation": "x", "verdict": "fail", "verdict": "pass"}', "each key once"),
    "in_a_list": (f"[{PASS}]", "`verdict` alone"),
    "no_verdict": ('{"explanation":"hm"}', "`verdict` alone"),
    "no_explanation": ('{"verdict":"pass"}', "`verdict` alone"),
    "extra_key": ('{"explanation": "x", "verdict": "pass", "score": 0}', "`verdict` alone"),
    "true_verdict": (verdict(True), "text for both"),
    "number_verdict": (verdict(1), "text for both"),
    "null_explanation": (verdict("pass", None), "text for both"),
    "unknown_verdict": (verdict("passable"), "one of the verdicts pass, fail, unclear"),
    "padded_verdict": (verdict(" pass"), "one of the verdicts"),
    "other_scale": (verdict("equal"), "one of the verdicts"),
}

BAD_RESPONSES = {
    "server_error": (failure(500, retry_after=3600), "HTTP 500"),
    "overloaded": (failure(529, retry_after=3600), "HTTP 529"),
    "bad_request": (failure(400, "prompt is too long"), "prompt is too long"),
    "too_large": (failure(413), "HTTP 413"),
    "redirect": (Raw(307, headers={"location": "/elsewhere"}), "redirects are not followed"),
    "html": (Raw(200, "<html>Sign in</html>", {"content-type": "text/html"}), "Sign in"),
    "empty_body": (Raw(200, ""), "from the server"),
    "empty_object": (Raw(200, {}), "from the server"),
    "list_body": (Raw(200, []), "from the server"),
    "error_with_200": (Raw(200, {"error": {"message": "upstream died"}}), "upstream died"),
    "cut_off_body": (Raw(200, '{"content": [{"type": "te'), "from the server"),
    "unknown_stop": (Said(PASS, stop="something_new"), "something_new"),
}

BAD_STOPS = {
    "anthropic": {
        stop: (Said(PASS, stop=stop), "refused" if stop == "refusal" else stop)
        for stop in (
            *("max_tokens", "refusal", "stop_sequence", "tool_use", "pause_turn"),
            *("model_context_window_exceeded", "schema_enforcement_failed"),
        )
    },
    "openai": {stop: (Said(PASS, stop=stop), stop) for stop in ("length", "content_filter", "tool_calls")},
}


def faults_of(provider):
    return BAD_TEXTS | BAD_RESPONSES | BAD_STOPS[provider]
