/* Whose code a file holds, going by its path. */
#pragma once

#include <fnmatch.h>

#include "base/status.h"

static inline bool hc_path_matches(const char *path, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], path, 0) == 0) return true;
    return false;
}

static inline bool hc_is_package_file(const char *path) {
    static const char *const patterns[] = {"*/site-packages/*", "*/dist-packages/*"};
    return hc_path_matches(path, patterns, HC_COUNT(patterns));
}

/* Python's executable, its standard library, and what ctypes calls through. */
static inline bool hc_is_interpreter_file(const char *path) {
    static const char *const patterns[] = {"<frozen *>",
                                           "*/lib/python3.*/*",
                                           "*/lib64/python3.*/*",
                                           "*/libpython3*",
                                           "*/libffi[.-]*",
                                           "*/_ctypes.*",
                                           "*/python",
                                           "*/python3",
                                           "*/python3.[0-9]",
                                           "*/python3.[0-9][0-9]",
                                           "*/python3.[0-9][0-9]t"};
    return !hc_is_package_file(path) && hc_path_matches(path, patterns, HC_COUNT(patterns));
}

/* It calls the tests, so it and its own callers are under all their findings. */
static inline bool hc_is_test_runner_file(const char *path) {
    static const char *const patterns[] = {"*/_pytest/*", "*/pluggy/*", "*/unittest/case.py",
                                           "*/unittest/suite.py", "*/unittest/loader.py"};
    return hc_path_matches(path, patterns, HC_COUNT(patterns));
}

/* An installed Python package, or a library or header of the system. */
static inline bool hc_is_library_file(const char *path) {
    static const char *const patterns[] = {"/lib/*",       "/lib64/*",       "/usr/lib/*",
                                           "/usr/lib64/*", "/usr/include/*", "*/include/c++/*"};
    return hc_is_package_file(path) || hc_path_matches(path, patterns, HC_COUNT(patterns));
}
