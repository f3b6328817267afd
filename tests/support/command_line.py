"""Runs the `exchange` command as a user would."""

import os
import subprocess
import sys


def command(*arguments, **environment):
    line = [sys.executable, "-m", "exchange", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env={**os.environ, **environment}, check=False)
