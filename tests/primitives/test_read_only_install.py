"""The engine runs where numba has no writable directory for its cache."""

import os
import subprocess
import sys

SCRIPT = """
from erclab.primitives import parse_formula
from erclab.primitives.kernels.jit import is_cache_writable
print(is_cache_writable(), parse_formula("x + x", ["x"])({"x": [2.0]}))
"""


def test_a_formula_is_evaluated_without_a_cache(tmp_path):
    # Permissions do not bind root, so numba's only candidate is a path below a regular file.
    (tmp_path / "file").touch()
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    command = [sys.executable, "-c", SCRIPT]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("False [4.]\n", "")
