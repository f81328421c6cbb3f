#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "api/call.h"
#include "base/log.h"
#include "graph/inspect/session.h"
#include "runtime/process.h"
#include "tools/profile.h"

/* The toolkit release whose interface we offer. Clients choose features by it. */
static const aclCANNPackageVersion toolkit_version = {
    .version = "8.5.0", .majorVersion = "8", .minorVersion = "5", .releaseVersion = "0"};

aclError aclInit(const char *configPath) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_dump_configure(configPath));
    HC_STEP(&call, hc_profile_configure(configPath));
    return HC_FINISH(&call, hc_process_initialize(configPath));
}

static void unconfigure(void) {
    hc_profile_unconfigure();
    hc_dump_unconfigure();
}

aclError aclFinalize(void) {
    hc_call call = hc_call_begin(__func__);
    if (HC_STEP(&call, hc_process_finalize(true, NULL)) == HC_OK) unconfigure();
    return hc_call_end(&call);
}

aclError aclFinalizeReference(uint64_t *refCount) {
    hc_call call = hc_call_begin(__func__);
    uint64_t remaining = 0;
    if (HC_STEP(&call, hc_process_finalize(false, &remaining)) == HC_OK && remaining == 0)
        unconfigure();
    if (refCount) *refCount = remaining;
    return hc_call_end(&call);
}

aclError aclrtGetVersion(int32_t *majorVersion, int32_t *minorVersion, int32_t *patchVersion) {
    hc_call call = hc_call_begin(__func__);
    HC_EXPECT(&call, majorVersion && minorVersion && patchVersion, "an output is NULL");
    if (hc_call_ok(&call)) {
        *majorVersion = ACL_MAJOR_VERSION;
        *minorVersion = ACL_MINOR_VERSION;
        *patchVersion = ACL_PATCH_VERSION;
    }
    return hc_call_end(&call);
}

aclError aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion *version) {
    hc_call call = hc_call_begin(__func__);
    HC_EXPECT(&call, (unsigned)name <= ACL_PKG_NAME_DRIVER, "%d is not a package", name);
    return HC_FINISH_WITH(&call, version, toolkit_version);
}

aclError aclsysGetVersionStr(char *pkgName, char *versionStr) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, pkgName);
    HC_NOT_NULL(&call, versionStr);
    if (hc_call_ok(&call))
        memcpy(versionStr, toolkit_version.version, strlen(toolkit_version.version) + 1);
    return hc_call_end(&call);
}

HC_PRINTF(5, 6)
void aclAppLog(aclLogLevel logLevel, const char *func, const char *file, uint32_t line,
               const char *fmt, ...) {
    if (!fmt) return;
    char text[HC_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, fmt);
    vsnprintf(text, sizeof text, fmt, arguments);
    va_end(arguments);
    hc_log(logLevel, "%s:%u %s: %s", file ? file : "?", line, func ? func : "?", text);
}
