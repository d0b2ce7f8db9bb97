"""What looks like personal data in a text that is about to be committed. Names cannot be told, so none is found."""

import re
from collections.abc import Callable


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _passes_iban_check(text: str) -> bool:
    iban = text.replace(" ", "")
    return int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97 == 1


_CONFIRMS: dict[str, Callable[[str], bool]] = {"a card number": _passes_luhn, "a bank account": _passes_iban_check}
_PATTERNS = {
    "an email address": r"[\w.+-]@[\w-]{1,63}+\.[a-zA-Z]{2}",
    "a phone number": r"\+\d(?:[ .()-]{0,2}\d){7,14}|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b|\b0\d{2,4} \d{6,8}",
    "a card number": r"\b[2-6]\d{3}(?:[ -]?\d{4}){3}\b|\b3\d{3}[ -]?\d{6}[ -]?\d{5}\b",
    "a bank account": r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b",
    "a social security number": r"\b\d{3}-\d\d-\d{4}\b",
    "a street address": r"\b\d{1,5} (?:[A-Z][a-z]{1,30}+ ){1,3}(?:Street|St|Avenue|Ave|Road|Rd|Lane|Drive|Blvd)\b",
    "a date of birth": r"(?i)\b(?:dob|born|birth(?:day|date)?)\b[^\n\d]{1,20}\d",
    "an IP address": r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)",
}


def personal_data_in(text: str) -> list[str]:
    """The kinds, and never the values, since a warning may end up in a public log."""
    return [
        kind
        for kind, pattern in _PATTERNS.items()
        if any(map(_CONFIRMS.get(kind, bool), re.findall(pattern, text, re.ASCII)))
    ]
