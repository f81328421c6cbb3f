#!/usr/bin/env bash
# What `make demo` runs, once set_env.sh has been sourced.
# usage: demo.sh PYTHON WORK_FOLDER [MODEL.onnx [INPUT_SHAPE]]
set -euo pipefail
python=$1 work=$2 model=${3:-} shapes=${4:-}
here=$(dirname "$0")

mkdir -p "$work"
if [[ -z $model ]]; then
    model=$work/demo.onnx
    "$python" "$here/demo_model.py" "$model"
fi
# If the model cannot be read, atc says why.
[[ -n $shapes ]] || shapes=$("$python" "$here/demo_model.py" --shapes "$model" 2>/dev/null || true)

set -x
rm -f "$work"/model*.om
atc --framework=5 --model="$model" --output="$work/model" --soc_version=Ascend910B3 \
    --input_shape="$shapes"
cc "$here/run_model.c" -I"$ASCEND_HOME_PATH/include" -L"$ASCEND_HOME_PATH/lib64" -lascendcl \
    -o "$work/run_model"
"$work/run_model" "$work"/model*.om # with free shapes, its name ends with the host's
