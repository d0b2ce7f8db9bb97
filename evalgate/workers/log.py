"""What the user's code printed."""

import codecs

MAX_LOG_CHARACTERS = 64 * 2**10
_CUT = "[earlier lines left out]\n"


class Log:
    """Keeps the last whole lines. A line is never cut, since half a secret could no longer be masked."""

    def __init__(self, text: str = "") -> None:
        self._text = text
        self._cut = False
        self._in_dropped_line = False

    def write(self, text: str) -> None:
        if self._in_dropped_line:
            _, newline, text = text.partition("\n")
            self._in_dropped_line = not newline
        self._text += text
        if len(self._text) > 2 * MAX_LOG_CHARACTERS:
            self._trim()

    def _trim(self) -> None:
        _, newline, self._text = self._text[-MAX_LOG_CHARACTERS - 1 :].partition("\n")
        self._cut, self._in_dropped_line = True, not newline

    def __str__(self) -> str:
        if len(self._text) > MAX_LOG_CHARACTERS:
            self._trim()
        return _CUT + self._text if self._cut else self._text

    def ending(self, lines: int = 20) -> str:
        """The last lines, to follow an error message."""
        last = str(self).strip().splitlines()[-lines:]
        return "; it printed:\n" + "\n".join(last) if last else ""


def utf8_decoder() -> codecs.IncrementalDecoder:
    """For a pipe, whose chunks can end inside a character."""
    return codecs.getincrementaldecoder("utf-8")("replace")
