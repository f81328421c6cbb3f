/* What a launch of an Ascend C kernel calls. */
#include <stdio.h>

#include "api/call.h"
#include "ascendc/launch.h"

/* A launch's arguments may themselves make launches, so requests nest. */
static _Thread_local hc_asc_request *innermost;

void hc_asc_request_begin(hc_asc_request *request) {
    request->outer = innermost;
    innermost = request;
}

void hc_asc_request_end(hc_asc_request *request) {
    if (innermost == request) innermost = request->outer;
}

void hc_asc_submit(const hc_asc_kernel *kernel, const hc_asc_argument *arguments, size_t count) {
    hc_asc_request unasked = {0};
    hc_asc_request *request = innermost && !innermost->was_taken ? innermost : &unasked;
    request->was_taken = true;
    if (!request->arguments) {
        request->arguments = arguments;
        request->argument_count = count;
    }

    hc_call call = hc_call_begin("aclrtLaunchKernel");
    HC_EXPECT(&call, request != &unasked, "%s is called without <<<blocks, nullptr, stream>>>",
              kernel->name);
    hc_stream *stream = hc_arg_stream(&call, request->stream);
    hc_task *task = NULL;
    HC_STEP(&call, hc_launch_task_create(kernel, request, &task));
    request->code = HC_FINISH(&call, hc_stream_submit(stream, task));

    if (request->code && !request->is_answered)
        fprintf(stderr, "hostcann: %s was not launched: %s\n", kernel->name, hc_message());
}
