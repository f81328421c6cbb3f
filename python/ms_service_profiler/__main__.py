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

    wants_help = sys.argv[1:] in (["--help"], ["-h"])
    usage = f"usage: msserviceprofiler parse OPTION...\n{parse.__doc__}\n\n{parse.EXAMPLE}"
    print(usage, file=sys.stdout if wants_help else sys.stderr)
    return 0 if wants_help else 2


if __name__ == "__main__":
    sys.exit(main())
