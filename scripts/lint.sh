#!/usr/bin/env bash
# Checks formatting, lints and types. With --fix, only reformats.
set -euo pipefail
cd "$(dirname "$0")/.."

mapfile -t c_files < <(find apps bench examples include src tests -name '*.[ch]' -o -name '*.cpp')
if [[ ${1:-} == --fix ]]; then
    clang-format -i "${c_files[@]}"
    .venv/bin/ruff check --quiet --fix --select I
    exec .venv/bin/ruff format --quiet
fi

clang-format --dry-run --Werror "${c_files[@]}"
.venv/bin/python scripts/check_layout.py --build build/release
.venv/bin/ruff format --check
.venv/bin/ruff check
.venv/bin/mypy

# Clang refuses an option that only GCC has.
mkdir -p build/lint
sed 's/ -mstringop-strategy=libcall//' build/release/compile_commands.json >build/lint/compile_commands.json
printf '%s\n' "${c_files[@]}" | grep '\.c$' |
    xargs -P "$(nproc)" -n 1 clang-tidy --quiet -p build/lint 2>&1 |
    { grep -v 'warnings\? generated' || true; }
echo "Lint passed."
