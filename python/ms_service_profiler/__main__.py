"""The msserviceprofiler command."""

import sys

from hostcann._output import checks_output

from . import parse


@checks_output("msserviceprofiler")
def main() -> int:
    if sys.argv[1:2] == ["parse"]:
        return parse.main(sys.argv[2:])
    if sys.argv[1:] == ["--version"]:
        print(parse.VERSION)
        return 0
    asked = sys.argv[1:] in (["--help"], ["-h"])
    usage = f"usage: msserviceprofiler parse OPTION...\n{parse.__doc__}\n\n{parse.EXAMPLE}"
    print(usage, file=sys.stdout if asked else sys.stderr)
    return 0 if asked else 2


if __name__ == "__main__":
    sys.exit(main())
