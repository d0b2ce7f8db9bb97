"""What the user's code printed."""

MAX_LOG_CHARACTERS = 64 * 2**10
_CUT = "[earlier lines left out]\n"


class Log:
    """Keeps the last whole lines. A line is never cut, since half a secret could no longer be masked."""

    def __init__(self, text: str = "") -> None:
        self._parts, self._size = [text], len(text)
        self._cut = False
        self._in_dropped_line = False

    def write(self, text: str) -> None:
        if self._in_dropped_line:
            _, newline, text = text.partition("\n")
            self._in_dropped_line = not newline
        if text:
            self._parts.append(text)
            self._size += len(text)
        if self._size > 2 * MAX_LOG_CHARACTERS:
            self._trim()

    def _trim(self) -> None:
        _, newline, kept = "".join(self._parts)[-MAX_LOG_CHARACTERS - 1 :].partition("\n")
        self._parts, self._size = [kept], len(kept)
        self._cut, self._in_dropped_line = True, not newline

    def __str__(self) -> str:
        if self._size > MAX_LOG_CHARACTERS:
            self._trim()
        return _CUT * self._cut + "".join(self._parts)

    def ending(self, lines: int = 20) -> str:
        """The last lines, to follow an error message."""
        last = str(self).strip().splitlines()[-lines:]
        return "; it printed:\n" + "\n".join(last) if last else ""
