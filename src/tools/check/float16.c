#include "tools/check/float16.h"

#include "tools/check/tasks.h"

void hc_float16_watches_models(bool *is_watching) {
    *is_watching = true;
}

void hc_float16_model_overflows(const hc_run *run, const char *nodes, const char *message) {
    const hc_run_notes *notes = run->slots[HC_CHECKER];
    if (!notes || !notes->submitted) return;

    hc_actor actor = notes->submitted->actor;
    json_t *finding = hc_finding_begin_about("float16-overflow", nodes, actor, (hc_actor){0});
    hc_finding_add(finding, actor, "executed");
    hc_finding_end(finding,
                   "`hostcann compare MODEL.onnx --write-keep-dtype FILE` finds the nodes to keep "
                   "in float32, for `atc --keep_dtype=FILE`.",
                   "%s", message);
}
