"""Starts a worker. Run by its path, and loaded under a name of its own, so that evalgate stays off `sys.path`."""

import os
import sys

if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))  # noqa: PTH120 (pathlib is slow to import)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    sys.modules["_evalgate"] = type(sys)("_evalgate")
    sys.modules["_evalgate"].__path__ = [here]
    __import__("_evalgate.dispatch").dispatch.serve()
