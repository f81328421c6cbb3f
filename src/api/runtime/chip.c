/* Conversion scripts ask this for their --soc_version, through ctypes. */
#include <string.h>

#include "api/call.h"
#include "base/settings.h"

int32_t rtGetSocVersion(char *version, uint32_t maxLength) {
    hc_call call = hc_call_begin(__func__);
    const char *name = hc_settings_get()->soc->name;
    size_t size = strlen(name) + 1;
    HC_VERIFY(&call, version && maxLength >= size, HC_BAD_ARGUMENT,
              "the chip's name needs a buffer of %zu bytes", size);
    if (hc_call_ok(&call)) memcpy(version, name, size);
    return hc_call_end(&call);
}
