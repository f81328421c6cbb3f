/* Choosing one node's precision. */
#include <stdlib.h>
#include <string.h>

#include "graph/precision/rules.h"

/* What a chip does on its matrix unit. These are the white list too. */
static const char *const products[] = {"Attention", "Conv", "ConvTranspose", "DeformConv",
                                       "Einsum",    "GRU",  "Gemm",          "LSTM",
                                       "MatMul",    "RNN",  "MatMulNBits",   NULL};

/* Their results, or the sums within them, can be far larger or smaller than their inputs. */
static const char *const black_list[] = {"CumProd",
                                         "CumSum",
                                         "Exp",
                                         "GroupNormalization",
                                         "InstanceNormalization",
                                         "LayerNormalization",
                                         "Log",
                                         "LogSoftmax",
                                         "LpNormalization",
                                         "MeanVarianceNormalization",
                                         "NegativeLogLikelihoodLoss",
                                         "Pow",
                                         "RMSNormalization",
                                         "Reciprocal",
                                         "ReduceL1",
                                         "ReduceL2",
                                         "ReduceLogSum",
                                         "ReduceLogSumExp",
                                         "ReduceMean",
                                         "ReduceProd",
                                         "ReduceSum",
                                         "ReduceSumSquare",
                                         "Softmax",
                                         "SoftmaxCrossEntropyLoss",
                                         "Softplus",
                                         NULL};

/* Published files name operators as the chip does. */
static const struct {
    const char *on_chip, *in_onnx;
} other_names[] = {
    {"AvgPool", "AveragePool"},
    {"BNInference", "BatchNormalization"},
    {"BatchMatMul", "MatMul"},
    {"BatchNorm", "BatchNormalization"},
    {"Conv2D", "Conv"},
    {"Conv2DTranspose", "ConvTranspose"},
    {"Conv3D", "Conv"},
    {"Conv3DTranspose", "ConvTranspose"},
    {"DynamicGRU", "GRU"},
    {"DynamicRNN", "LSTM"},
    {"GroupNorm", "GroupNormalization"},
    {"InstanceNorm", "InstanceNormalization"},
    {"LayerNorm", "LayerNormalization"},
    {"MatMul", "Gemm"},
    {"RealDiv", "Div"},
    {"RmsNorm", "RMSNormalization"},
    {"Select", "Where"},
    {"Square", "Pow"},
    {"StridedSlice", "Slice"},
};

static bool is_listed(const char *const *list, const hc_node *node) {
    while (*list && strcmp(*list, node->op->name) != 0) list++;
    return *list != NULL;
}

/* The chip's variants of an operator end in D, V2, V2D and so on. */
static bool is_variant(const char *type, const char *base) {
    if (strncasecmp(type, base, strlen(base)) != 0) return false;
    const char *suffix = type + strlen(base);
    if (suffix[0] == 'V' && suffix[1] >= '2' && suffix[1] <= '9') suffix += 2;
    return !*suffix || strcmp(suffix, "D") == 0;
}

static bool has_type(const hc_node *node, const char *type) {
    if (is_variant(type, node->op->name)) return true;
    if (strcmp(type, "MatMul") == 0) return false; /* which ONNX has too, apart from Gemm */
    for (size_t i = 0; i < HC_COUNT(other_names); i++)
        if (strcmp(other_names[i].in_onnx, node->op->name) == 0 &&
            is_variant(type, other_names[i].on_chip))
            return true;
    return false;
}

/* ---- Rules ---- */

static int by_name_and_order(const void *first, const void *second) {
    const hc_precision_rule *a = first, *b = second;
    int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : (a->order > b->order) - (a->order < b->order);
}

static int compare_with_name(const void *name, const void *rule) {
    return strcmp(name, ((const hc_precision_rule *)rule)->name);
}

void hc_precision_rules_sort(hc_precision_rules *rules) {
    if (rules->of_nodes.count == 0) return;
    qsort(rules->of_nodes.items, rules->of_nodes.count, sizeof(hc_precision_rule),
          by_name_and_order);
}

static const hc_precision_rule *find_by_name(hc_precision_rules *rules, const char *name) {
    hc_precision_rule *first = rules->of_nodes.items;
    size_t count = rules->of_nodes.count;
    hc_precision_rule *rule =
        count ? bsearch(name, first, count, sizeof *first, compare_with_name) : NULL;
    if (!rule) return NULL;

    while (rule > first && strcmp(rule[-1].name, name) == 0) rule--;
    for (; rule < first + count && strcmp(rule->name, name) == 0; rule++) rule->has_matched = true;
    return rule - 1;
}

const hc_precision_rule *hc_precision_find_rule(hc_precision_rules *rules, const hc_node *node) {
    const hc_precision_rule *by_type = NULL;
    HC_FOREACH (rule, &rules->of_types) {
        if (!has_type(node, rule->name)) continue;
        rule->has_matched = true;
        by_type = rule;
    }

    const hc_precision_rule *by_name = find_by_name(rules, node->name);
    return by_name ? by_name : by_type;
}

/* ---- Modes ---- */

/* Removing an operator from its list makes it gray, and adding it to one overrides that. */
static hc_mix_list list_of(const hc_precision_rules *rules, const hc_node *node) {
    hc_mix_list own = HC_GRAY_LIST;
    if (is_listed(products, node)) own = HC_WHITE_LIST;
    if (is_listed(black_list, node)) own = HC_BLACK_LIST;

    const hc_mix_change *addition = NULL;
    HC_FOREACH (change, &rules->mix_changes) {
        if (!has_type(node, change->type)) continue;
        if (change->adds)
            addition = change;
        else if (change->list == own)
            own = HC_GRAY_LIST;
    }
    return addition ? addition->list : own;
}

static bool is_narrow(const hc_precision_rules *rules, const hc_node *node, bool follows_narrow) {
    switch (rules->mode) {
    case HC_OWN_TYPES: return false;
    case HC_FLOAT16_ON_CHIP:
    case HC_FLOAT16: return true;
    case HC_FLOAT16_PRODUCTS_ON_CHIP:
    case HC_FLOAT16_FACTORS: return is_listed(products, node);
    case HC_MIXED_FLOAT16:
    case HC_MIXED_BFLOAT16: break;
    }
    hc_mix_list list = list_of(rules, node);
    return list == HC_GRAY_LIST ? follows_narrow : list == HC_WHITE_LIST;
}

hc_precision hc_precision_by_mode(const hc_precision_rules *rules, const hc_node *node,
                                  bool follows_narrow) {
    if (!is_narrow(rules, node, follows_narrow)) return (hc_precision){0};
    return (hc_precision){.narrow = rules->mode == HC_MIXED_BFLOAT16 ? ACL_BF16 : ACL_FLOAT16,
                          .inputs = HC_ALL_OPERANDS,
                          .outputs = rules->mode == HC_FLOAT16_FACTORS ? 0 : HC_ALL_OPERANDS,
                          .is_applied = hc_precision_mode_rounds(rules->mode)};
}
