/* What Ascend C's templates call. This is private to hostcann, and changes with HC_ASC_VERSION.
 *
 * Apart from those for the host and for custom operators, a function is called by a running kernel,
 * and checks what it is given. If a chip would stop, it fails the launch and does not return.
 * `call` is the name that the kernel's author wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { HC_ASC_VERSION = 1 };

enum { HC_ASC_BLOCK_BYTES = 32, HC_ASC_REPEAT_BYTES = 256 };

typedef enum hc_asc_pipe {
    HC_PIPE_S,
    HC_PIPE_V,
    HC_PIPE_M,
    HC_PIPE_MTE1,
    HC_PIPE_MTE2,
    HC_PIPE_MTE3,
    HC_PIPE_FIX,
    HC_PIPE_ALL,
} hc_asc_pipe;

/* All but the last are local to a core. */
typedef enum hc_asc_memory {
    HC_UB,
    HC_L1,
    HC_L0A,
    HC_L0B,
    HC_L0C,
    HC_BIAS_TABLE,
    HC_GM
} hc_asc_memory;

static inline uint32_t hc_asc_memory_size(hc_asc_memory memory) {
    switch (memory) {
    case HC_UB: return 192 << 10;
    case HC_L1: return 512 << 10;
    case HC_L0C: return 128 << 10;
    case HC_BIAS_TABLE: return 2 << 10;
    default: return 64 << 10;
    }
}

/* Kernels fill in the first three themselves, under these names. */
typedef struct hc_asc_tensor {
    uint64_t dataLen;    /* in bytes */
    uint64_t bufferAddr; /* an offset in a local memory, or an address in global memory */
    uint8_t logicPos;
    uint8_t memory;
    uint32_t buffer; /* numbered from 1 by InitBuffer, or 0 */
    uint32_t lease;  /* which AllocTensor of that buffer gave it */
    uint64_t origin; /* what SetGlobalBuffer was given */
} hc_asc_tensor;

/* A tensor or, if that is NULL, a scalar. The type is an aclDataType, and strides count blocks. */
typedef struct hc_asc_operand {
    const hc_asc_tensor *tensor;
    int32_t dtype, block_stride, repeat_stride;
    uint64_t scalar;
} hc_asc_operand;

/* ---- The host ---- */

typedef enum hc_asc_cores {
    HC_VECTOR_CORES,
    HC_CUBE_CORES,
    HC_MIXED_1_1, /* each block has a cube core and a vector core */
    HC_MIXED_1_2,
} hc_asc_cores;

typedef enum hc_asc_argument_kind {
    HC_BY_VALUE,
    HC_BY_ADDRESS, /* the value is a pointer, perhaps to device memory */
    HC_BY_COPY,    /* the kernel gets the global address of a copy of the bytes */
} hc_asc_argument_kind;

typedef struct hc_asc_argument {
    hc_asc_argument_kind kind;
    const void *value;
    size_t size;
} hc_asc_argument;

typedef struct hc_asc_kernel {
    int32_t version;
    const char *name;
    hc_asc_cores cores;
    bool auto_sync;
    void (*function)(void);
    /* Calls the function with what the pointers lead to. */
    void (*invoke)(void (*function)(void), void *const *values);
} hc_asc_kernel;

/* How the next kernel that this thread calls is to be launched. */
typedef struct hc_asc_request {
    uint32_t blocks;
    void *stream;
    uint64_t tiling_key;
    /* If there are any, they stand in for those of the call. More may follow, only to be held. */
    const hc_asc_argument *arguments;
    size_t argument_count;
    bool is_answered; /* the program gets the code, so a failure is not printed */

    bool was_taken;
    int32_t code; /* an aclError */
    struct hc_asc_request *outer;
} hc_asc_request;

void hc_asc_request_begin(hc_asc_request *request);
void hc_asc_request_end(hc_asc_request *request);
void hc_asc_submit(const hc_asc_kernel *kernel, const hc_asc_argument *arguments, size_t count);
bool hc_asc_is_on_core(void);
int32_t hc_asc_cube_core_count(void);

/* ---- A custom operator's two aclnn functions ---- */

enum { HC_ASC_MOST_AXES = 16 };

typedef struct hc_asc_description {
    int32_t dtype, format;
    size_t rank;
    int64_t dims[HC_ASC_MOST_AXES];
    void *data;
    bool is_contiguous;
} hc_asc_description;

typedef enum hc_asc_list_kind {
    HC_LIST_OF_INTEGERS,
    HC_LIST_OF_FLOATS,
    HC_LIST_OF_TENSORS,
} hc_asc_list_kind;

/* These two are false if the handle is not of that kind. The items last as long as the handle. */
bool hc_asc_describe(const void *tensor, hc_asc_description *description);
bool hc_asc_list_items(const void *list, hc_asc_list_kind kind, const void **items, size_t *count);

typedef struct hc_asc_plan {
    const char *name;    /* of the second function */
    const char *refusal; /* NULL unless planning failed */
    uint64_t workspace_size;
    void *state;
    int32_t (*launch)(void *state, void *workspace, void *stream);
    void (*destroy)(void *state);
} hc_asc_plan;

/* Both give an aclnnStatus. The first takes over the plan's state, even if it fails. */
int32_t hc_asc_executor_create(const char *call, const hc_asc_plan *plan, uint64_t *workspace_size,
                               void **executor);
int32_t hc_asc_executor_launch(const char *call, void *workspace, uint64_t workspace_size,
                               void *executor, void *stream);

/* ---- The core ---- */

typedef struct hc_asc_state {
    int64_t block, block_count, sub_block, vectors_per_block;
    bool is_cube;
    uint64_t tiling_key;
    void *pipe, *system_workspace;

    uint64_t mask[2];
    bool mask_is_count;
    int32_t atomic_function, atomic_dtype; /* the function is HC_ASC_Move when they are off */
    float dequantize_scale;
    uint16_t merged_counts[4];
} hc_asc_state;

hc_asc_state *hc_asc_state_get(void);
int64_t hc_asc_cycles(void);

typedef struct hc_asc_printed {
    char kind; /* i, u, f, s or p */
    union {
        int64_t integer;
        double real;
        const void *pointer;
    };
} hc_asc_printed;

/* These two also work on the host. */
void hc_asc_print(const char *format, const hc_asc_printed *values, size_t count);
__attribute__((noreturn)) void hc_asc_trap(const char *what, const char *file, int line);
void hc_asc_dump(hc_asc_operand source, uint32_t label, uint32_t count, uint32_t row_length);

/* ---- Buffers and queues ---- */

/* What a queue's object holds. Its buffers have consecutive numbers. */
typedef struct hc_asc_queue {
    uint32_t first_buffer, buffer_count, next_buffer, depth;
    uint32_t queued_count, head, tail;
} hc_asc_queue;

/* Where the next buffer of each local memory starts, and for a pool of buffers, where it ends. */
typedef struct hc_asc_space {
    uint64_t next[HC_GM], end;
} hc_asc_space;

hc_asc_tensor hc_asc_buffer_create(hc_asc_space *space, hc_asc_memory memory, uint64_t size);
void hc_asc_queue_create(hc_asc_queue *queue, hc_asc_space *space, hc_asc_memory memory,
                         uint32_t count, uint64_t size);
hc_asc_tensor hc_asc_queue_alloc(hc_asc_queue *queue, hc_asc_pipe producer);
void hc_asc_queue_push(hc_asc_queue *queue, const hc_asc_tensor *tensor, hc_asc_pipe producer);
hc_asc_tensor hc_asc_queue_pop(hc_asc_queue *queue, hc_asc_pipe consumer);
void hc_asc_queue_free(const hc_asc_tensor *tensor, hc_asc_pipe consumer);
uint32_t hc_asc_queue_idle_count(const hc_asc_queue *queue);

/* ---- Synchronisation ---- */

enum { HC_ASC_FLAG_IDS = 8, HC_ASC_CROSS_CORE_IDS = 16 };

void hc_asc_flag_set(hc_asc_pipe from, hc_asc_pipe to, int32_t id);
void hc_asc_flag_wait(hc_asc_pipe from, hc_asc_pipe to, int32_t id);
void hc_asc_barrier(hc_asc_pipe pipe);

/* Among the first `count` vector cores, or all of them if that is 0. */
void hc_asc_sync_all(bool includes_cubes, int32_t count);
void hc_asc_cross_set(int32_t mode, hc_asc_pipe pipe, int32_t id);
void hc_asc_cross_wait(int32_t id);
void hc_asc_block_set(int32_t block, int32_t id);
void hc_asc_block_wait(int32_t block, int32_t id);
/* Lets other cores run if this one does nothing else. */
void hc_asc_poll(void);

/* ---- Scalar accesses and copies ---- */

/* The address by which the kernel reaches memory that the host knows by another. */
uint64_t hc_asc_translate(uint64_t address);
void hc_asc_get(const char *call, const hc_asc_tensor *from, int64_t offset, void *to, size_t size);
void hc_asc_set(const hc_asc_tensor *to, int64_t offset, const void *from, size_t size);
void hc_asc_read_tiling(void *to, const void *tiling, size_t offset, size_t size);
/* For a reference, through which the kernel may read or write. */
void *hc_asc_element(const hc_asc_tensor *tensor, int64_t offset, size_t size);
/* For a raw pointer to a local tensor, whose uses are not seen. */
void *hc_asc_expose(const hc_asc_tensor *tensor);

/* In bytes. A pitch is from the start of one row to the start of the next. */
typedef struct hc_asc_rows {
    int64_t count, length, to_pitch, from_pitch;
} hc_asc_rows;

/* What a copy adds to each row in local memory, which it then fills to the end of a block. */
typedef struct hc_asc_padding {
    int32_t left, right, element_size;
    bool has_value;
    uint64_t value;
} hc_asc_padding;

/* With no padding, the rows are whole blocks. */
void hc_asc_copy(const char *call, const hc_asc_tensor *to, const hc_asc_tensor *from,
                 hc_asc_rows rows, const hc_asc_padding *padding);
void hc_asc_fill_global(const char *call, const hc_asc_tensor *to, uint64_t count,
                        hc_asc_operand value);

/* ---- Vector calls ---- */

typedef enum hc_asc_lanes_kind {
    HC_LANES_COUNTED, /* mask[0] consecutive elements, with no strides */
    HC_LANES_LEADING, /* the first mask[0] of each repeat */
    HC_LANES_BY_BITS, /* those of each repeat whose bit is set */
    HC_LANES_AS_SET,  /* as SetVectorMask left them */
} hc_asc_lanes_kind;

/* The elements that a call works on. */
typedef struct hc_asc_lanes {
    hc_asc_lanes_kind kind;
    int32_t repeats;
    uint64_t mask[2];
} hc_asc_lanes;

// clang-format off
#define HC_ASC_FUNCTIONS(X) \
    X(Abs) X(Sign) X(Ceil) X(Floor) X(Round) X(Trunc) X(Frac) X(Reciprocal) X(Sqrt) X(Rsqrt) \
    X(Exp) X(Log) X(Log2) X(Log10) X(Sin) X(Cos) X(Tan) X(Asin) X(Acos) X(Atan) X(Sinh) X(Cosh) \
    X(Tanh) X(Asinh) X(Acosh) X(Atanh) X(Erf) X(Erfc) X(Relu) X(Sigmoid) X(Silu) X(GeluTanh) \
    X(QuickGelu) X(BitwiseNot) X(Add) X(Sub) X(Mul) X(Div) X(Mod) X(Pow) X(Max) X(Min) X(PRelu) \
    X(BitwiseAnd) X(BitwiseOr) X(BitwiseXor) X(ShiftLeft) X(ShiftRight) X(AddProduct) \
    X(Less) X(Greater) X(Equal) X(LessOrEqual) X(GreaterOrEqual) X(NotEqual)
// clang-format on

typedef enum hc_asc_function {
    HC_ASC_Move,
#define HC_ASC_NAME(name) HC_ASC_##name,
    HC_ASC_FUNCTIONS(HC_ASC_NAME)
#undef HC_ASC_NAME
        HC_ASC_SwiGlu,
    /* Added to another, which it follows with Relu. */
    HC_ASC_THEN_RELU = 256,
} hc_asc_function;

typedef enum hc_asc_rounding {
    HC_ASC_ROUND_NONE,
    HC_ASC_ROUND_TO_EVEN,
    HC_ASC_ROUND_DOWN,
    HC_ASC_ROUND_UP,
    HC_ASC_ROUND_AWAY,
    HC_ASC_ROUND_TO_ZERO,
    HC_ASC_ROUND_TO_ODD,
} hc_asc_rounding;

typedef enum hc_asc_extreme_form {
    HC_VALUE_THEN_INDEX,
    HC_INDEX_THEN_VALUE,
    HC_ONLY_VALUE,
    HC_ONLY_INDEX,
} hc_asc_extreme_form;

typedef enum hc_asc_group {
    HC_EACH_PAIR,
    HC_EACH_BLOCK,
    HC_EACH_REPEAT,
    HC_ALL_LANES
} hc_asc_group;

/* The first operand is the result. */
void hc_asc_map(const char *call, int32_t function, hc_asc_lanes lanes,
                const hc_asc_operand *operands, int32_t count);
void hc_asc_cast(const char *call, hc_asc_rounding rounding, hc_asc_lanes lanes, hc_asc_operand to,
                 hc_asc_operand from);
void hc_asc_convert(void *to, int32_t to_dtype, const void *from, int32_t from_dtype,
                    hc_asc_rounding rounding);
void hc_asc_count_up(const char *call, hc_asc_lanes lanes, hc_asc_operand to, hc_asc_operand first,
                     hc_asc_operand step);
void hc_asc_compare(const char *call, int32_t function, hc_asc_lanes lanes, const hc_asc_tensor *to,
                    hc_asc_operand a, hc_asc_operand b);
void hc_asc_select(hc_asc_lanes lanes, hc_asc_operand to, const hc_asc_tensor *bits,
                   bool reuses_bits, hc_asc_operand yes, hc_asc_operand no);
void hc_asc_gather(hc_asc_lanes lanes, hc_asc_operand to, const hc_asc_tensor *from,
                   const hc_asc_tensor *offsets, uint32_t base);
/* Here a row is a repeat, and its length is that of an element. */
void hc_asc_transpose_blocks(const hc_asc_tensor *const to[16], const hc_asc_tensor *const from[16],
                             hc_asc_rows repeats);
/* Packs the chosen elements, and counts them. `length` is that of one repeat. */
uint64_t hc_asc_compress(const hc_asc_tensor *to, hc_asc_operand from, hc_asc_operand pattern,
                         uint32_t length, uint32_t repeats);
/* The function is Add, Max or Min. The result's repeat stride counts a repeat's results. */
void hc_asc_reduce(const char *call, int32_t function, hc_asc_group group, hc_asc_extreme_form form,
                   hc_asc_lanes lanes, hc_asc_operand to, hc_asc_operand from);

/* ---- Library functions, on arrays of three axes. Strides count elements. ---- */

typedef struct hc_asc_array {
    hc_asc_operand operand;
    int64_t strides[3];
} hc_asc_array;

typedef struct hc_asc_shape {
    int64_t dims[3];
} hc_asc_shape;

typedef enum hc_asc_row_function {
    HC_ROW_SUM,
    HC_ROW_MEAN,
    HC_ROW_MAX,
    HC_ROW_MIN,
    HC_ROW_PRODUCT,
    HC_ROW_RUNNING_SUM, /* the only one whose result is a row */
} hc_asc_row_function;

/* It reads all of the source before it writes. */
void hc_asc_rearrange(const char *call, hc_asc_shape shape, hc_asc_array to, hc_asc_array from);
/* Along the last axis. */
void hc_asc_fold(const char *call, hc_asc_row_function function, hc_asc_shape shape,
                 hc_asc_array to, hc_asc_array from);
/* Takes `no` where a byte of the mask is 0. */
void hc_asc_choose(const char *call, hc_asc_shape shape, hc_asc_array to, hc_asc_array mask,
                   hc_asc_array yes, hc_asc_array no);
/* to = (from + before) * scale + after, in float. An integer result is rounded and saturated. */
void hc_asc_rescale(const char *call, hc_asc_shape shape, hc_asc_array to, hc_asc_array from,
                    hc_asc_array before, hc_asc_array scale, hc_asc_array after);

/* Each row of a statistic is a block that repeats one value. Any of those may be absent. */
typedef struct hc_asc_softmax_rows {
    hc_asc_operand to, from, sum, top, earlier_sum, earlier_top, shrinkage;
    int64_t count, length, pitch;
    bool divides;
} hc_asc_softmax_rows;

void hc_asc_softmax(const char *call, const hc_asc_softmax_rows *rows);

/* ---- Sorting. A record is eight bytes: a score, and then an index. ---- */

void hc_asc_sort(const char *call, const hc_asc_tensor *to, hc_asc_operand scores,
                 const hc_asc_tensor *indices, int64_t length, int64_t repeats);
void hc_asc_merge(hc_asc_operand to, const hc_asc_tensor *const lists[4], const uint16_t lengths[4],
                  uint32_t valid_lists, bool stops_early, int32_t repeats);

typedef struct hc_asc_top_rows {
    hc_asc_operand values, from;
    const hc_asc_tensor *indices, *given_indices; /* the second may be NULL */
    int64_t count, length, pitch, kept;
    bool keeps_largest;
} hc_asc_top_rows;

void hc_asc_top(const hc_asc_top_rows *rows);

/* ---- The Matmul object ---- */

/* Strides count elements. An element is at
 *     row * row_stride + column / group * group_stride + column % group
 * so that a matrix in the NZ format has groups of a block's width, and any other has groups of 1.
 */
typedef struct hc_asc_matrix {
    hc_asc_tensor tensor;
    int32_t dtype;
    bool is_transposed;
    int64_t row_stride, group, group_stride;
} hc_asc_matrix;

typedef struct hc_asc_product {
    hc_asc_matrix left, right, bias, result;
    bool has_bias, accumulates;
    int64_t first_row, first_column, rows, columns, depth;
    int64_t result_row, result_column; /* where the first element goes */
    float scale;
} hc_asc_product;

void hc_asc_multiply(const char *call, const hc_asc_product *product);

/* ---- The cube's own calls ---- */

void hc_asc_load_transposed(const hc_asc_tensor *to, const hc_asc_tensor *from, hc_asc_rows rows,
                            size_t element_size);
void hc_asc_widen_bias(const hc_asc_tensor *to, const hc_asc_tensor *from, int64_t count);
void hc_asc_mmad(hc_asc_operand c, hc_asc_operand a, hc_asc_operand b, hc_asc_operand bias,
                 int64_t m, int64_t n, int64_t k, bool accumulates);
/* Here the rows count elements, and `from_pitch` is the height of a column of fractals. */
void hc_asc_fixpipe(hc_asc_operand to, hc_asc_operand from, hc_asc_rows rows, bool rectifies);

#ifdef __cplusplus
}
#endif
