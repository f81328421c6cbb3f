#!/usr/bin/env bash
# Fuzzes each target in turn, and stops at the first fault, which it leaves in FOLDER/faults.
# usage: tests/fuzz/run.sh FOLDER SECONDS [TARGET...]
set -euo pipefail
folder=$1 seconds=$2
shift 2
(($#)) || set -- $(ls "$folder/corpus")

mkdir -p "$folder/faults"
for target; do
    fuzzer=("$folder/bin/fuzz" --target="$target")
    [[ $target != rewriter ]] || fuzzer=("${PYTHON:-python3}" "$(dirname "$0")/rewriter.py")
    "${fuzzer[@]}" -max_total_time="$seconds" -max_len=8192 -timeout=20 \
        -malloc_limit_mb=1024 -artifact_prefix="$folder/faults/$target-" -print_final_stats=1 \
        "$folder/corpus/$target"
done
