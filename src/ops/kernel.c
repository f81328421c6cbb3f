#include <assert.h>
#include <string.h>

#include "base/alloc.h"
#include "base/float_mode.h"
#include "ops/define.h"
#include "ops/transfer.h"

enum { SCRATCH_ALIGNMENT = 64 };

hc_status hc_check_dtype(const hc_tensor *t, const char *role, hc_dtypes dtypes) {
    HC_CHECK(!hc_present(t) || hc_dtype_in(t->dtype, dtypes), "%s cannot be %s", role,
             hc_dtype_name(t->dtype));
    return HC_OK;
}

hc_status hc_op_check(const hc_op *op, hc_attrs attrs, int input_count, int output_count) {
    HC_CHECK(input_count <= op->max_inputs, "it takes at most %d inputs, and has %d",
             op->max_inputs, input_count);
    HC_CHECK(output_count >= 1 && output_count <= HC_MAX(op->max_outputs, 1),
             "%d outputs are not supported", output_count);
    return hc_attrs_check(attrs, op->attributes);
}

static hc_status check_inputs(const hc_op *op, const hc_tensor *inputs, int input_count) {
    for (int i = 0; i < hc_required_inputs(op, input_count); i++)
        HC_CHECK(i < input_count && hc_present(&inputs[i]), "input %d is missing", i);
    return op->min_inputs ? hc_check_dtype(&inputs[0], "the input", op->dtypes) : HC_OK;
}

/* One block holds the kernel, its state, and both views of its operands. */
static hc_kernel *allocate_kernel(const hc_op *op, int input_count, int output_count) {
    size_t count = (size_t)input_count + (size_t)output_count;
    size_t state_at = hc_round_up(sizeof(hc_kernel), _Alignof(max_align_t));
    size_t operands_at = state_at + hc_round_up(op->state_size, _Alignof(max_align_t));
    size_t staging_at = operands_at + 2 * count * sizeof(hc_tensor);
    char *block = hc_object_create(staging_at + count * sizeof(hc_staging), hc_free);
    if (!block) return NULL;

    hc_kernel *k = (hc_kernel *)block;
    k->op = op;
    k->input_count = input_count;
    k->output_count = output_count;
    k->state = block + state_at;
    k->operands = (hc_tensor *)(block + operands_at);
    k->in = k->operands + count;
    k->out = k->in + input_count;
    k->staging = (hc_staging *)(block + staging_at);
    k->overwrites = HC_NO_INPUT;
    k->may_specialize = true;
    return k;
}

static hc_status infer(hc_kernel *k, hc_attrs attrs) {
    k->attrs = attrs;
    hc_status status = k->op->infer(k);
    k->attrs = HC_NO_ATTRS;
    HC_TRY(status);

    for (int i = 0; i < k->output_count; i++) {
        HC_TRY(hc_shape_check((size_t)k->out[i].rank, k->out[i].dims));
        k->out[i].data = NULL;
    }
    memcpy(k->operands, k->in, (size_t)hc_operand_count(k) * sizeof(hc_tensor));
    return HC_OK;
}

hc_status hc_kernel_create(const hc_op *op, hc_attrs attrs, const hc_tensor *inputs,
                           int input_count, int output_count, hc_kernel **result) {
    assert(hc_has_kernel(op));
    HC_TRY(hc_op_check(op, attrs, input_count, output_count));
    HC_TRY(check_inputs(op, inputs, input_count));

    int input_room = op->max_inputs == HC_ANY_COUNT ? input_count : op->max_inputs;
    hc_kernel *k = allocate_kernel(op, input_room, output_count);
    if (!k) return HC_NO_MEMORY;
    for (int i = 0; i < input_room; i++) k->in[i] = i < input_count ? inputs[i] : HC_ABSENT;

    hc_status status = infer(k, attrs);
    if (status == HC_OK)
        *result = k;
    else
        hc_release(k);
    return status;
}

static bool has_work(const hc_kernel *k) {
    for (int i = 0; i < k->output_count; i++)
        if (hc_present(hc_kernel_output(k, i)) && hc_elements(hc_kernel_output(k, i)) > 0)
            return true;
    return false;
}

hc_status hc_kernel_plan(hc_kernel *k) {
    memcpy(k->out, hc_kernel_output(k, 0), (size_t)k->output_count * sizeof(hc_tensor));
    return k->op->plan && has_work(k) ? k->op->plan(k) : HC_OK;
}

double hc_kernel_cost(const hc_kernel *k) {
    if (k->is_view || !has_work(k)) return 0;
    if (k->op->cost) return k->op->cost(k);

    int64_t read = hc_kernel_uses(k, 0) ? hc_elements(&k->operands[0]) : 0;
    return (double)HC_MAX(read, hc_elements(hc_kernel_output(k, 0)));
}

hc_int_list hc_axes_listed(unsigned axes, int rank) {
    hc_int_list list = {.given = true};
    for (int d = 0; d < rank; d++)
        if (axes >> d & 1) list.values[list.count++] = d;
    return list;
}

hc_status hc_kernel_dtype(const hc_kernel *k, hc_dtype fallback, hc_dtype *dtype) {
    int64_t chosen = hc_attr_int(k->attrs, "dtype", fallback);
    HC_CHECK(chosen >= 0 && chosen < HC_DTYPE_LIMIT && hc_dtype_in((hc_dtype)chosen, HC_ARITHMETIC),
             "dtype %lld has no arithmetic", (long long)chosen);
    *dtype = (hc_dtype)chosen;
    return HC_OK;
}

hc_status hc_kernel_ints(const hc_kernel *k, const char *name, int input, hc_int_list *list) {
    return hc_int_list_read(k->attrs, name, input == HC_NO_INPUT ? HC_ABSENT : k->in[input], list);
}

hc_status hc_int_list_read(hc_attrs attrs, const char *name, hc_tensor source, hc_int_list *list) {
    const hc_attr *attr = hc_attr_find(attrs, name);
    if (attr) {
        source = hc_dense(ACL_INT64, 1, &(int64_t){(int64_t)attr->count});
        source.data = (void *)attr->data;
    }

    *list = (hc_int_list){.given = hc_present(&source)};
    if (!list->given) return HC_OK;

    HC_TRY(hc_check_dtype(&source, name, HC_INDICES));
    list->count = (size_t)hc_elements(&source);
    HC_CHECK(source.rank <= 1 && list->count <= HC_COUNT(list->values),
             "%s has the shape %s, and must be a short list", name, HC_SHAPE(&source));
    HC_CHECK(source.data || list->count == 0,
             "%s must be known at conversion, but depends on the model's inputs", name);

    hc_tensor target = hc_dense_like(&source, ACL_INT64);
    target.data = list->values;
    hc_transfer(&target, &source);
    return HC_OK;
}

size_t hc_kernel_scratch(hc_kernel *k, size_t size) {
    size_t offset = k->workspace;
    k->workspace += hc_round_up(size, SCRATCH_ALIGNMENT);
    return offset;
}

hc_thread_scratch hc_kernel_thread_scratch(hc_kernel *k, size_t size) {
    size_t stride = hc_round_up(size, SCRATCH_ALIGNMENT);
    size_t offset = hc_kernel_scratch(k, stride * (size_t)hc_thread_count());
    return (hc_thread_scratch){.offset = offset, .stride = stride};
}

void hc_kernel_stage(hc_kernel *k, hc_tensor *operand, hc_dtype dtype, hc_order order) {
    if (!hc_present(operand)) return;

    bool suits = operand->dtype == dtype && hc_is_laid_out(operand, order);
    operand->dtype = dtype;
    hc_lay_out(operand, order);
    if (suits) return;

    operand->data = NULL;
    k->staging[operand - k->in] =
        (hc_staging){.is_staged = true, .offset = hc_kernel_scratch(k, hc_dense_bytes(operand))};
}

void hc_kernel_stage_dense(hc_kernel *k, hc_tensor *operand, hc_dtype dtype) {
    hc_kernel_stage(k, operand, dtype, hc_order_row_major());
}

hc_status hc_kernel_pack(const hc_kernel *k, void *destination) {
    hc_float_mode mode = hc_float_mode_reset();
    hc_status status = k->packing.pack(k, destination);
    hc_float_mode_restore(mode);
    return status;
}

static bool is_packed(const hc_kernel *k, int operand) {
    return k->packing.size && k->packing.input == operand;
}

bool hc_kernel_uses(const hc_kernel *k, int operand) {
    if (operand == hc_operand_count(k)) return k->workspace > 0;

    bool shape_only = operand < k->input_count && hc_is_shape_input(k->op, operand);
    return !shape_only && hc_present(&k->operands[operand]) &&
           hc_elements(&k->operands[operand]) > 0;
}

void hc_kernel_describe(const hc_kernel *k, int operand, hc_access *access) {
    hc_access_mode mode = operand < k->input_count ? HC_READ : HC_WRITE;
    const hc_tensor *t = &k->operands[operand];
    access->may_be_unwritten = k->only_replaces && operand == k->overwrites;

    size_t before;
    if (!hc_kernel_uses(k, operand)) {
        hc_access_set_bytes(access, mode, 0);
    } else if (operand == hc_operand_count(k)) {
        hc_access_set_bytes(access, mode, k->workspace);
    } else if (is_packed(k, operand)) {
        hc_access_set_bytes(access, mode, k->packing.size);
    } else if (t->dtype == ACL_INT4) {
        hc_access_set_bytes(access, mode, hc_span(t, &before));
    } else {
        access->mode = mode;
        access->rank = t->rank;
        access->element_size = hc_dtype_size(t->dtype);
        memcpy(access->dims, t->dims, sizeof t->dims);
        memcpy(access->strides, t->strides, sizeof t->strides);
    }
}

hc_tensor hc_input(const hc_args *args, int index) {
    hc_tensor t = args->kernel->in[index];
    t.data = hc_operand_data(args, index);
    return t;
}

hc_tensor hc_output(const hc_args *args, int index) {
    return hc_input(args, args->kernel->input_count + index);
}

static void copy_staged(const hc_args *args, int first, int end) {
    const hc_kernel *k = args->kernel;
    for (int i = first; i < end; i++) {
        if (!k->staging[i].is_staged) continue;
        hc_tensor staged = hc_input(args, i), callers = k->operands[i];
        callers.data = hc_place_data(args->accesses[i].place);
        if (i < k->input_count)
            hc_transfer(&staged, &callers);
        else
            hc_transfer(&callers, &staged);
    }
}

void hc_copy_staged_inputs(const hc_args *args) {
    copy_staged(args, 0, args->kernel->input_count);
}

void hc_copy_staged_outputs(const hc_args *args) {
    copy_staged(args, args->kernel->input_count, hc_operand_count(args->kernel));
}

hc_status hc_kernel_run(const hc_kernel *k, const hc_access *accesses) {
    if (!has_work(k)) return HC_OK;

    hc_args args = {.kernel = k, .accesses = accesses};
    hc_float_mode mode = hc_float_mode_reset();

    hc_copy_staged_inputs(&args);
    hc_status status = k->op->run(&args);
    if (status == HC_OK) hc_copy_staged_outputs(&args);

    hc_float_mode_restore(mode);
    return status;
}
