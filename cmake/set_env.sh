# Source this from bash or zsh to build and run against the hostcann in this folder.

_hostcann_prepend() {
    eval "_hostcann_old=\${$1:-}"
    case ":$_hostcann_old:" in
    ":$2:"*) export "$1=$_hostcann_old" ;;
    *) export "$1=$2${_hostcann_old:+:$_hostcann_old}" ;;
    esac
}

ASCEND_HOME_PATH="$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd)"
export ASCEND_HOME_PATH
export ASCEND_TOOLKIT_HOME="$ASCEND_HOME_PATH"
export ASCEND_OPP_PATH="$ASCEND_HOME_PATH/opp"
export DDK_PATH="$ASCEND_HOME_PATH"
export NPU_HOST_LIB="$ASCEND_HOME_PATH/runtime/lib64/stub"

_hostcann_prepend PATH "$ASCEND_HOME_PATH/bin"
_hostcann_prepend LD_LIBRARY_PATH "$ASCEND_HOME_PATH/lib64"
_hostcann_prepend PYTHONPATH "$ASCEND_HOME_PATH/python/site-packages"

unset -f _hostcann_prepend
unset _hostcann_old
