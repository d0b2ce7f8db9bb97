"""Reasoning that a model writes into its text, between tags."""

import re
from collections.abc import Iterator

_CLOSINGS = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[think]": "[/think]",  # Mistral
    "\u25c1think\u25b7": "\u25c1/think\u25b7",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
    "<|channel>thought": "<channel|>",  # Gemma
}
# A tag after a quotation mark, in mid-sentence or in a code block is only being mentioned, and opens nothing.
_NOT_MENTIONED = r"(?<![`'\"(])(?<![\w,] )"
_OPENING = re.compile(rf"```|{_NOT_MENTIONED}(?ai:{'|'.join(map(re.escape, _CLOSINGS))})")
_ENDING_ALONE = re.compile(rf"</think>(?=\n)|{_NOT_MENTIONED}</think>")
_TAG = re.compile(  # as text, or in a regular expression
    r"[<\u25c1]\\?/?\??(?:seed:)?(?:think|thought|reasoning)|\[/?THINK\\?\]|<\\?\|(?:channel|\w+_of_thought)",
    re.IGNORECASE,
)


def names_a_tag(text: str) -> bool:
    may_hold_one = "<" in text or "[" in text or "\u25c1" in text  # far quicker than the pattern
    return may_hold_one and _TAG.search(text) is not None


def after_reasoning(text: str) -> Iterator[str]:
    """For a text that begins with reasoning: what follows each closing tag, since the reasoning may quote one."""
    opening = _OPENING.match(text.lstrip())
    closing = opening and _CLOSINGS.get(opening[0].lower())
    endings = re.compile(re.escape(closing), re.IGNORECASE) if closing else _ENDING_ALONE
    return (text[ending.end() :] for ending in endings.finditer(text))


def without_reasoning(text: str) -> str:
    """Reasoning that is never closed runs to the end of the text."""
    if not names_a_tag(text):
        return text
    # Some chat templates put the opening tag in the prompt, so that only the closing one comes back.
    if "<think>" not in text and (ending := _ENDING_ALONE.search(text)):
        text = text[ending.end() :].lstrip()
    kept, start, in_code = [], 0, False
    for opening in _OPENING.finditer(text):
        if opening.start() < start:
            continue
        if opening[0] == "```":
            in_code = not in_code
        elif not in_code:
            closing = re.compile(re.escape(_CLOSINGS[opening[0].lower()]), re.IGNORECASE)
            kept.append(text[start : opening.start()])
            start = found.end() if (found := closing.search(text, opening.end())) else len(text)
    if not kept:
        return text
    return "\n\n".join(filter(None, (passage.strip() for passage in [*kept, text[start:]])))
