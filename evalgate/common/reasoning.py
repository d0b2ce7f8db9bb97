"""Reasoning that a model writes into its text, between tags."""

import re

_TAGS = "think|thinking|thought|reasoning"
# A tag after a quotation mark, or in the middle of a sentence, is being spoken of. So is one in a block of code.
_NOT_MENTIONED = r"(?<![`'\"(])(?<![\w,] )"
_OPENING = re.compile(rf"```|{_NOT_MENTIONED}(?:<({_TAGS})>|\[(THINK)\])", re.IGNORECASE)
_ENDING_ALONE = re.compile(rf"</think>(?=\n)|{_NOT_MENTIONED}</think>")
_TAG = re.compile(rf"<\\?/?\??(?:{_TAGS})|\[/?THINK\\?\]", re.IGNORECASE)  # as text, or in a regular expression


def names_a_tag(text: str) -> bool:
    return _TAG.search(text) is not None


def without_reasoning(text: str) -> str:
    """Reasoning that is never closed runs to the end of the text."""
    # Some chat templates put the opening tag in the prompt, so that only the closing one comes back.
    if "</think>" in text and "<think>" not in text and (ending := _ENDING_ALONE.search(text)):
        text = text[ending.end() :].lstrip()
    kept, start, in_code = [], 0, False
    for opening in _OPENING.finditer(text) if "<" in text or "[" in text else ():
        if opening.start() < start:
            continue
        if opening[0] == "```":
            in_code = not in_code
        elif not in_code:
            closing = re.compile(rf"</{opening[1]}>" if opening[1] else r"\[/THINK\]", re.IGNORECASE)
            kept.append(text[start : opening.start()])
            start = found.end() if (found := closing.search(text, opening.end())) else len(text)
    if not kept:
        return text
    return "\n\n".join(filter(None, (passage.strip() for passage in [*kept, text[start:]])))
