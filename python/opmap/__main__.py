"""The command, with the engines that Python has."""

import json
import os
import sys

from . import _native
from ._call import Hooks
from ._errors import InvalidError

BAD_INPUT, INTERRUPTED = 2, 130


def main() -> int:
    try:
        with Hooks() as hooks:
            return _native.command([os.fsencode(word) for word in sys.argv[1:]], hooks)
    except InvalidError as error:
        print(f"opmap: {error}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"format": 1, "error": {"kind": "invalid", "message": str(error)}}, indent=2))
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
