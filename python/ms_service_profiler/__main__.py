"""The msserviceprofiler command."""

import sys

from hostcann._toolkit import version

from . import parse


def main() -> int:
    if sys.argv[1:2] == ["parse"]:
        return parse.main(sys.argv[2:])
    if sys.argv[1:] == ["--version"]:
        print(f"msserviceprofiler, of hostcann {version()}")
        return 0
    asked = sys.argv[1:] in (["--help"], ["-h"])
    print(
        f"The one command is parse:\n    {parse.EXAMPLE}", file=sys.stdout if asked else sys.stderr
    )
    return 0 if asked else 2


if __name__ == "__main__":
    sys.exit(main())
