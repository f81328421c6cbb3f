# Another name for set_env.sh.
source "$(cd -P -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" >/dev/null && cd .. && pwd)/set_env.sh"
