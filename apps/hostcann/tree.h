/* The installed tree that this command is part of. */
#pragma once

#include <limits.h>

#include "base/status.h"

/* Fails only without /proc. */
hc_status tree_root(char root[PATH_MAX]);

/* The tree with all its links. One from a wheel has only a list of them, and may be read-only, so
 * this mirrors it in the user's cache. Any other is its own view. Fails if the cache cannot be
 * written. Several processes may do this at once. */
hc_status tree_view(const char *root, char view[PATH_MAX]);
