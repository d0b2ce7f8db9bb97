"""Where both actions start."""

import os
import sys

from evalgate.action.main import main
from evalgate.cli import set_up_process

if __name__ == "__main__":
    set_up_process()
    sys.exit(main(os.environ))
