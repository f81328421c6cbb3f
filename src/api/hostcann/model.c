#include "hostcann/model.h"

#include "api/mdl/description.h"

aclError hcModelGetGearInputDimsRange(const aclmdlDesc *modelDesc, size_t gear, size_t index,
                                      aclmdlIODimsRange *dimsRange) {
    hc_call call = hc_call_begin(__func__);
    const hc_signature *signature = hc_arg_signature(&call, modelDesc);
    HC_EXPECT(&call, gear < signature->gears.count, "there is no gear %zu: the model has %zu", gear,
              signature->gears.count);
    HC_EXPECT(&call, index < signature->counts[HC_INPUTS],
              "there is no input %zu: the model has %zu", index, signature->counts[HC_INPUTS]);
    return HC_FINISH_WITH(
        &call, dimsRange,
        hc_dims_range(hc_signature_gear_shape(signature, gear, HC_INPUTS, index)));
}
