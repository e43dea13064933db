"""Where the build is, and how its programs are run."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("KRAIT_BUILD_DIR", ROOT / "build")).absolute()


def run(*command, cwd=None, **variables):
    environment = os.environ | {"KRAIT_OPTIONS": "-device cpu"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
