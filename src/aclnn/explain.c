/* Listing a call's arguments in the message that refuses it. */
#include <stdio.h>

#include "aclnn/builder.h"
#include "ops/transfer.h"

/* Leaves the text empty for a NULL argument. */
static void describe(const hc_builder *b, size_t index, char *text, size_t size) {
    const hc_parameter *p = &b->op->parameters[index];
    const hc_given *given = &b->arguments[index];
    *text = 0;
    if (hc_parameter_is_pointer(p->kind) && !given->argument.pointer) return;
    if (p->kind <= HC_PARAMETER_TENSORS) {
        const hc_tensor *t =
            &b->executor->bindings.items[p->is_read ? given->input : given->output].view;
        snprintf(text, size, "%s%s%s", hc_dtype_name(t->dtype), HC_SHAPE(t),
                 given->count > 1 ? " and more" : "");
    } else if (p->kind == HC_PARAMETER_INTS || p->kind == HC_PARAMETER_BOOLS) {
        snprintf(text, size, "%s", HC_DIMS(given->ints.values, given->ints.count));
    } else if (p->kind == HC_PARAMETER_TEXT) {
        snprintf(text, size, "\"%.32s\"", (const char *)given->argument.pointer);
    } else if (p->kind == HC_PARAMETER_DTYPE) {
        snprintf(text, size, "%s", hc_dtype_name((hc_dtype)given->argument.whole));
    } else if (p->kind == HC_PARAMETER_WHOLE) {
        snprintf(text, size, "%lld", (long long)given->argument.whole);
    } else {
        snprintf(text, size, "%g",
                 p->kind == HC_PARAMETER_REAL ? given->argument.real
                                              : hc_first_real(&given->scalar));
    }
}

void hc_builder_explain(const hc_builder *b) {
    char message[HC_MESSAGE_SIZE], value[256];
    size_t used = (size_t)snprintf(message, sizeof message, "%s. Given:", hc_message());
    for (size_t i = 0; i < b->op->parameter_count && used < sizeof message; i++) {
        describe(b, i, value, sizeof value);
        if (*value)
            used += (size_t)snprintf(message + used, sizeof message - used, " %s=%s",
                                     b->op->parameters[i].name, value);
    }
    hc_message_set("%s", message);
}
