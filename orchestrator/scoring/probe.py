"""Tells what the task's Python lacks for the hidden tests. Its text is run in a checking box.

That Python may be of any version, so nothing new is used before it is known.

Arguments: MODULES_AS_JSON TEST_FILES...
"""

import importlib.util
import json
import pathlib
import sys

if __name__ == "__main__":
    version = sys.version.split()[0]
    if tuple(sys.version_info) < (3, 8):
        sys.exit("The image's python3 is " + version + ". Hidden tests need 3.8 or later.")
    del sys.path[0]
    if importlib.util.find_spec("pytest") is None:
        sys.exit("The image's python3 has no pytest. Install it with `sandbox.setup`.")
    for file in map(pathlib.Path, sys.argv[2:]):
        try:
            compile(file.read_bytes(), file.name, "exec")
        except SyntaxError as error:
            sys.exit("The tests do not parse in the image's Python " + version + ": " + str(error))
    sys.path[:0] = [".", "src"]
    for name in json.loads(sys.argv[1]):
        if name not in sys.modules and importlib.util.find_spec(name) is None:
            sys.stdout.write("lacks " + name + "\n")
