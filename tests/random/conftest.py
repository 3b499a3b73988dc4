import sys
from pathlib import Path

# This folder cannot be a package, whose name would be that of the standard module.
sys.path.insert(0, str(Path(__file__).parent))
