"""When finding one string in a text proves that another is there too."""

from collections.abc import Callable
from itertools import product

from evalgate.checks.folding import fold

# What can stand beside a match and change how its edge is read: as part of a word, a number, a sign or emphasis.
_BEFORE = ("", "x", "1", "-", "1.", "1,", "*", "_")
_AFTER = ("", "x", "1", "000", ".1", ",000", "*", "_")


def entails(found: str, wanted: str, occurs: Callable[[str, str], bool]) -> bool:
    """Whether `occurs(wanted, text)` holds for each text in which `found` occurs.

    `hello world` entails `Hello`, but `5.` does not entail `5`, since it is also found in `5.5`. The matcher itself
    is asked about each way that a match can be spelt and surrounded, so this follows whatever it folds.
    """
    if found == wanted:
        return True
    if not occurs(wanted, found):
        return False
    spellings = {found, fold(found), fold(found).replace("*", "").replace("_", "")}
    texts = map("".join, product(_BEFORE, spellings, _AFTER))
    return all(occurs(wanted, text) for text in texts if occurs(found, text))
