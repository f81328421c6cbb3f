/* Only this library reads the options, since none changes a result. */
#include <string.h>

#include "acl/acl_op_compiler.h"
#include "api/call.h"

enum { OPTION_COUNT = ACL_OP_DEBUG_OPTION + 1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *values[OPTION_COUNT]; /* NULL for the default */

static hc_call begin_option_call(const char *function, aclCompileOpt opt) {
    hc_call call = hc_call_begin(function);
    HC_EXPECT(&call, (unsigned)opt < OPTION_COUNT, "%d is not a compile option", opt);
    return call;
}

static hc_status set_option(aclCompileOpt opt, const char *value) {
    bool is_switch = !*value || strcmp(value, "enable") == 0 || strcmp(value, "disable") == 0;
    HC_REQUIRE(opt != ACL_OP_JIT_COMPILE || is_switch, HC_INVALID,
               "ACL_OP_JIT_COMPILE is \"%s\", and must be \"enable\" or \"disable\"", value);
    char *copy = *value ? hc_strdup(value) : NULL;
    if (*value && !copy) return HC_NO_MEMORY;

    pthread_mutex_lock(&lock);
    char *old = values[opt];
    values[opt] = copy;
    pthread_mutex_unlock(&lock);
    hc_free(old);
    return HC_OK;
}

/* Gives the size of the value, or 0 if there is none, and copies it if it fits. */
static size_t read_option(aclCompileOpt opt, char *text, size_t room) {
    pthread_mutex_lock(&lock);
    const char *value = values[opt];
    if (!value && opt == ACL_OP_JIT_COMPILE) value = "disable";
    size_t size = value ? strlen(value) + 1 : 0;
    if (size && size <= room) memcpy(text, value, size);
    pthread_mutex_unlock(&lock);
    return size;
}

aclError aclSetCompileopt(aclCompileOpt opt, const char *value) {
    hc_call call = begin_option_call(__func__, opt);
    HC_NOT_NULL(&call, value);
    return HC_FINISH(&call, set_option(opt, value));
}

size_t aclGetCompileoptSize(aclCompileOpt opt) {
    hc_call call = begin_option_call(__func__, opt);
    size_t size = hc_call_ok(&call) ? read_option(opt, NULL, 0) : 0;
    hc_call_end(&call);
    return size;
}

aclError aclGetCompileopt(aclCompileOpt opt, char *value, size_t length) {
    hc_call call = begin_option_call(__func__, opt);
    HC_NOT_NULL(&call, value);
    size_t size = hc_call_ok(&call) ? read_option(opt, value, length) : 0;
    HC_VERIFY(&call, size > 0, HC_UNSUPPORTED_CALL, "compile option %d has no value", opt);
    HC_EXPECT(&call, size <= length, "length is %zu, and %zu bytes are needed", length, size);
    return hc_call_end(&call);
}
