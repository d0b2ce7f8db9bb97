"""Where both actions start."""

import os
import sys

from evalgate.action.main import main

if __name__ == "__main__":
    sys.exit(main(os.environ))
