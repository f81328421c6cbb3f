# Source this from bash or zsh to build and run against the hostcann in this folder.
# Other shells do not tell a script where it is, so there use: eval "$(bin/hostcann env)"

_hostcann_prepend() {
    eval "_hostcann_old=\${$1:-}"
    case ":$_hostcann_old:" in
    ":$2:"*) export "$1=$_hostcann_old" ;;
    *) export "$1=$2${_hostcann_old:+:$_hostcann_old}" ;;
    esac
}

if [ -z "${_hostcann_home:-}" ]; then
    _hostcann_home="$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd)"
fi
export ASCEND_HOME_PATH="$_hostcann_home"
export ASCEND_TOOLKIT_HOME="$ASCEND_HOME_PATH"
export ASCEND_OPP_PATH="$ASCEND_HOME_PATH/opp"
export INSTALL_DIR="${INSTALL_DIR:-$ASCEND_HOME_PATH}" # other scripts use so common a name too
export DDK_PATH="$ASCEND_HOME_PATH"
export NPU_HOST_LIB="$ASCEND_HOME_PATH/runtime/lib64/stub"

_hostcann_prepend PATH "$ASCEND_HOME_PATH/bin"
_hostcann_prepend LD_LIBRARY_PATH "$ASCEND_HOME_PATH/lib64"
_hostcann_prepend PYTHONPATH "$ASCEND_HOME_PATH/python/site-packages"
_hostcann_prepend CMAKE_PREFIX_PATH "$ASCEND_HOME_PATH"
_hostcann_prepend PKG_CONFIG_PATH "$ASCEND_HOME_PATH/share/pkgconfig"

unset -f _hostcann_prepend
unset _hostcann_home _hostcann_old
