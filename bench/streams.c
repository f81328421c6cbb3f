/* The cost of a task, beside PoCL. The task is a 64-byte fill on both sides. */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

#include "measure.h"

enum { BYTES = 64, BATCH = 5000, TRIPS = 1000 };

static aclrtStream streams[2];
static aclrtEvent events[2];
static void *memory;
static aclmdlRI graph;
static cl_command_queue queues[2];
static cl_mem buffer;

static void our_fill(int side) {
    check(aclrtMemsetAsync(memory, BYTES, 1, BYTES, streams[side]));
}

static void peer_fill(int side, const cl_event *after, cl_event *done) {
    check(clEnqueueFillBuffer(queues[side], buffer, &(cl_uchar){1}, 1, 0, BYTES, after != NULL,
                              after, done));
}

static double our_batches(int batches, int size) {
    double start = now_ns();
    for (int batch = 0; batch < batches; batch++) {
        for (int i = 0; i < size; i++) our_fill(0);
        check(aclrtSynchronizeStream(streams[0]));
    }
    return (now_ns() - start) / (batches * size);
}

static double peer_batches(int batches, int size) {
    double start = now_ns();
    for (int batch = 0; batch < batches; batch++) {
        for (int i = 0; i < size; i++) peer_fill(0, NULL, NULL);
        check(clFinish(queues[0]));
    }
    return (now_ns() - start) / (batches * size);
}

static double our_enqueue(void) {
    return our_batches(1, BATCH);
}

static double peer_enqueue(void) {
    return peer_batches(1, BATCH);
}

static double our_round_trip(void) {
    return our_batches(TRIPS, 1);
}

static double peer_round_trip(void) {
    return peer_batches(TRIPS, 1);
}

/* A chain of tasks that alternate between two streams, each waiting for the one before. */
static double our_hops(int chains, int length) {
    double start = now_ns();
    for (int chain = 0; chain < chains; chain++) {
        for (int i = 0; i < length; i++) {
            if (i > 0) check(aclrtStreamWaitEvent(streams[i % 2], events[(i - 1) % 2]));
            our_fill(i % 2);
            if (i + 1 < length) check(aclrtRecordEvent(events[i % 2], streams[i % 2]));
        }
        check(aclrtSynchronizeStream(streams[(length - 1) % 2]));
    }
    return (now_ns() - start) / (chains * (length - 1));
}

static double peer_hops(int chains, int length) {
    double start = now_ns();
    for (int chain = 0; chain < chains; chain++) {
        cl_event previous = NULL, next;
        for (int i = 0; i < length; i++) {
            peer_fill(i % 2, previous ? &previous : NULL, &next);
            if (previous) check(clReleaseEvent(previous));
            previous = next;
        }
        check(clFinish(queues[(length - 1) % 2]));
        check(clReleaseEvent(previous));
    }
    return (now_ns() - start) / (chains * (length - 1));
}

static double our_event_latency(void) {
    return our_hops(TRIPS, 2);
}

static double peer_event_latency(void) {
    return peer_hops(TRIPS, 2);
}

static double our_event_chain(void) {
    return our_hops(1, TRIPS);
}

static double peer_event_chain(void) {
    return peer_hops(1, TRIPS);
}

static double our_replay(void) {
    double start = now_ns();
    check(aclmdlRIExecuteAsync(graph, streams[0]));
    check(aclrtSynchronizeStream(streams[0]));
    return (now_ns() - start) / BATCH;
}

static cl_platform_id find_pocl(void) {
    cl_platform_id platforms[8];
    cl_uint count = 0;
    check(clGetPlatformIDs(8, platforms, &count));
    for (cl_uint i = 0; i < count && i < 8; i++) {
        char name[256];
        check(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        if (strstr(name, "Portable Computing Language")) return platforms[i];
    }
    check(CL_INVALID_PLATFORM);
    return NULL;
}

static void set_up(void) {
    cl_device_id device;
    cl_int status;
    check(clGetDeviceIDs(find_pocl(), CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, &status);
    check(status);

    check(aclrtSetDevice(0));
    check(aclrtMalloc(&memory, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    for (int i = 0; i < 2; i++) {
        queues[i] = clCreateCommandQueueWithProperties(context, device, NULL, &status);
        check(status);
        check(aclrtCreateStream(&streams[i]));
        check(aclrtCreateEventExWithFlag(&events[i], ACL_EVENT_SYNC));
    }

    check(aclmdlRICaptureBegin(streams[0], ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < BATCH; i++) our_fill(0);
    check(aclmdlRICaptureEnd(streams[0], &graph));
}

int main(void) {
    set_up();
    print_header("PoCL");
    compare("Enqueue, for each of 5,000 tasks", our_enqueue, peer_enqueue);
    compare("Enqueue one task and wait", our_round_trip, peer_round_trip);
    compare("A task, an event, a task on another stream, and wait", our_event_latency,
            peer_event_latency);
    compare("The same in a chain of 1,000, for each hop", our_event_chain, peer_event_chain);
    puts("");
    print_header("Our enqueue");
    compare("Replay, for each of 5,000 tasks", our_replay, our_enqueue);
    return 0;
}
