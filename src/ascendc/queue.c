#include "ascendc/queue.h"

#include "ascendc/order.h"

static hc_buffer *buffer_at(const hc_core *core, uint32_t number) {
    assert(number >= 1 && number <= core->buffers.count);
    return &core->buffers.items[number - 1];
}

static hc_buffer *add_buffer(hc_core *core, hc_asc_space *space, hc_asc_memory memory,
                             uint64_t size) {
    HC_CORE_REQUIRE(core, memory < HC_GM, "needs a position in local memory");
    hc_buffer buffer = {.whole = {.dataLen = hc_round_up(size, HC_ASC_BLOCK_BYTES),
                                  .bufferAddr = space->next[memory],
                                  .memory = (uint8_t)memory,
                                  .buffer = (uint32_t)core->buffers.count + 1},
                        .created_at = core->site};
    space->next[memory] += buffer.whole.dataLen;
    if (space->end && space->next[memory] > space->end)
        hc_core_raise(core, HC_OUT_OF_BOUNDS, HC_NO_EARLIER,
                      "takes %llu bytes more than its pool has",
                      (unsigned long long)(space->next[memory] - space->end));

    if (HC_PUSH(&core->buffers, buffer) != HC_OK) hc_core_abandon(core, HC_NO_MEMORY);
    return buffer_at(core, buffer.whole.buffer);
}

hc_asc_tensor hc_asc_buffer_create(hc_asc_space *space, hc_asc_memory memory, uint64_t size) {
    return add_buffer(HC_CORE_BEGIN("InitBuffer", HC_PIPE_S), space, memory, size)->whole;
}

void hc_asc_queue_create(hc_asc_queue *queue, hc_asc_space *space, hc_asc_memory memory,
                         uint32_t count, uint64_t size) {
    hc_core *core = HC_CORE_BEGIN("InitBuffer", HC_PIPE_S);
    *queue = (hc_asc_queue){.first_buffer = (uint32_t)core->buffers.count + 1,
                            .buffer_count = count,
                            .depth = queue->depth};
    for (uint32_t i = 0; i < count; i++)
        add_buffer(core, space, memory, size)->state = HC_BUFFER_FREE;
}

hc_asc_tensor hc_asc_queue_alloc(hc_asc_queue *queue, hc_asc_pipe producer) {
    hc_core *core = HC_CORE_BEGIN("AllocTensor", HC_PIPE_S);
    HC_CORE_REQUIRE(core, queue->buffer_count, "is called on a queue that has had no InitBuffer");

    for (uint32_t tried = 0; tried < queue->buffer_count; tried++) {
        hc_buffer *buffer = buffer_at(core, queue->first_buffer + queue->next_buffer);
        queue->next_buffer = (queue->next_buffer + 1) % queue->buffer_count;
        if (buffer->state != HC_BUFFER_FREE) continue;

        buffer->state = HC_BUFFER_HELD;
        buffer->allocated_at = core->site;
        buffer->whole.lease++;
        hc_order_acquire(core, producer, &buffer->handed_over);
        return buffer->whole;
    }
    hc_core_stop(core, HC_NEVER_FINISHES,
                 "waits for ever, since FreeTensor has given back none of the queue's %u buffers",
                 queue->buffer_count);
}

static hc_buffer *buffer_of(hc_core *core, const hc_asc_tensor *tensor) {
    bool is_queues = tensor->buffer && tensor->buffer <= core->buffers.count &&
                     buffer_at(core, tensor->buffer)->state != HC_BUFFER_PLAIN;
    HC_CORE_REQUIRE(core, is_queues, "is given a tensor that did not come from AllocTensor");

    hc_buffer *buffer = buffer_at(core, tensor->buffer);
    if (buffer->state == HC_BUFFER_FREE || buffer->whole.lease != tensor->lease)
        hc_core_raise(core, HC_FREED_TENSOR, (hc_earlier){buffer->freed_at, "it was freed"},
                      "is given a tensor after its FreeTensor");
    return buffer;
}

void hc_asc_queue_push(hc_asc_queue *queue, const hc_asc_tensor *tensor, hc_asc_pipe producer) {
    hc_core *core = HC_CORE_BEGIN("EnQue", HC_PIPE_S);
    hc_buffer *buffer = buffer_of(core, tensor);
    if (queue->depth && queue->queued_count >= queue->depth)
        hc_core_raise(core, HC_MISUSED_QUEUE, HC_NO_EARLIER,
                      "adds to a full queue, whose depth is %u", queue->depth);

    if (!queue->queued_count) queue->head = tensor->buffer;
    if (queue->queued_count) buffer_at(core, queue->tail)->next_queued = tensor->buffer;
    queue->tail = tensor->buffer;
    queue->queued_count++;
    buffer->state = HC_BUFFER_QUEUED;
    buffer->handed_over = hc_order_release(core, producer);
}

hc_asc_tensor hc_asc_queue_pop(hc_asc_queue *queue, hc_asc_pipe consumer) {
    hc_core *core = HC_CORE_BEGIN("DeQue", HC_PIPE_S);
    if (!queue->queued_count)
        hc_core_stop(core, HC_NEVER_FINISHES,
                     "waits for ever, since no EnQue has filled the queue");

    hc_buffer *buffer = buffer_at(core, queue->head);
    queue->head = buffer->next_queued;
    queue->queued_count--;
    if (buffer->state == HC_BUFFER_QUEUED) buffer->state = HC_BUFFER_HELD;
    hc_order_acquire(core, consumer, &buffer->handed_over);
    return buffer->whole;
}

void hc_asc_queue_free(const hc_asc_tensor *tensor, hc_asc_pipe consumer) {
    hc_core *core = HC_CORE_BEGIN("FreeTensor", HC_PIPE_S);
    hc_buffer *buffer = buffer_of(core, tensor);
    buffer->state = HC_BUFFER_FREE;
    buffer->freed_at = core->site;
    buffer->handed_over = hc_order_release(core, consumer);
}

uint32_t hc_asc_queue_idle_count(const hc_asc_queue *queue) {
    const hc_core *core = hc_core_get("HasIdleBuffer");
    uint32_t count = 0;
    for (uint32_t i = 0; i < queue->buffer_count; i++)
        if (buffer_at(core, queue->first_buffer + i)->state == HC_BUFFER_FREE) count++;
    return count;
}

void hc_buffers_check_freed(hc_core *core) {
    HC_FOREACH (buffer, &core->buffers) {
        if (buffer->state != HC_BUFFER_HELD && buffer->state != HC_BUFFER_QUEUED) continue;
        hc_core_revisit(core, buffer->allocated_at);
        hc_core_raise(core, HC_UNFREED_TENSOR, HC_NO_EARLIER, "gives a tensor that is never freed");
    }
}
