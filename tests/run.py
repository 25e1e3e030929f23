"""Set up .venv with what the tests need, and run them. Arguments go to pytest."""

import os
import subprocess
import sys
import venv
from pathlib import Path

repo = Path(__file__).resolve().parent.parent
python = repo / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
if not python.with_name("pip" + python.suffix).exists():
    venv.create(repo / ".venv", with_pip=True, symlinks=os.name != "nt")
install = [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-r", "tests/requirements.txt"]
sys.exit(subprocess.call(install, cwd=repo) or subprocess.call([python, "-m", "pytest", *sys.argv[1:]], cwd=repo))
