"""The store from a command line."""

import json
import sys
from contextlib import closing

from .records import CorruptLog
from .store import Store


def main(argv: list[str]) -> int:
    try:
        match argv:
            case [path, "set", key, text]:
                value = json.loads(text)
                with closing(Store(path)) as store:
                    store.set(key, value)
            case [path, "get" | "delete" as command, key]:
                with closing(Store(path)) as store:
                    if key not in store.keys(key):
                        return _fail(1, f"no such key: {key}")
                    if command == "get":
                        print(json.dumps(store.get(key)))
                    else:
                        store.delete(key)
            case _:
                return _fail(2, "usage: PATH set KEY JSON | PATH get KEY | PATH delete KEY")
    except json.JSONDecodeError as error:
        return _fail(2, f"bad JSON: {error}")
    except CorruptLog as error:
        return _fail(3, str(error))
    return 0


def _fail(code: int, message: str) -> int:
    print(message, file=sys.stderr)
    return code
