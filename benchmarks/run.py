"""Runs every benchmark, and prints their tables as Markdown: `python benchmarks/run.py [FOLDER OF BIF FILES]`.

Install the peers first, with `pip install ".[benchmarks]"`. Without the folder, the networks are left out.
"""

import os
import subprocess
import sys
from pathlib import Path

# One thread each, so that the comparison does not depend on the number of cores.
ENVIRONMENT = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
SCRIPTS = {"features": [], "symbolic": [], "structure": [], "grid": [], "pictures": []}

if __name__ == "__main__":
    failed = False
    for name, arguments in {**SCRIPTS, **({"networks": sys.argv[1:]} if sys.argv[1:] else {})}.items():
        print(f"## {name}\n", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        failed |= subprocess.run([sys.executable, script, *arguments], env=ENVIRONMENT).returncode != 0
    sys.exit(failed)
