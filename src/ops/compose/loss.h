/* Losses. */
#pragma once

#include "ops/compose/emitter.h"

/* In PyTorch's order. */
typedef enum hc_loss_reduction { HC_LOSS_NONE, HC_LOSS_MEAN, HC_LOSS_SUM } hc_loss_reduction;

hc_value hc_reduce_loss(hc_emitter *e, hc_value terms, hc_loss_reduction reduction);

/* For rows of scores and of their target probabilities: each row's loss, and its gradient. */
hc_value hc_cross_entropy(hc_emitter *e, hc_value scores, hc_value targets, hc_value *gradient);

/* The negative log-likelihood of labels [batch, ...] under log-probabilities
 * [batch, classes, ...]. */
typedef struct hc_likelihood {
    hc_value log_probabilities, labels;
    hc_value weights; /* for each class, or NULL */
    hc_loss_reduction reduction;
    double smoothing; /* the share of each label that is spread over all the classes */
    bool ignores_a_label;
    int64_t ignored_label;
    bool wraps; /* a negative label counts from the end, and is otherwise an error */
} hc_likelihood;

/* A mean divides by *total_weight, the sum of the labels' weights. */
hc_value hc_likelihood_loss(hc_emitter *e, const hc_likelihood *loss, hc_value *total_weight);
hc_value hc_likelihood_gradient(hc_emitter *e, const hc_likelihood *loss, hc_value gradient,
                                hc_value total_weight);
