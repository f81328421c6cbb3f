/* Makes the kernel an operator, whose functions are aclnnSiluGetWorkspaceSize and aclnnSilu. */
#include "../op_kernel/silu_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

static ge::graphStatus tile(gert::TilingContext *context) {
    platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
    context->SetBlockDim(chip.GetCoreNumAiv());
    context->GetTilingData<SiluTiling>()->count =
        context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    return ge::GRAPH_SUCCESS;
}

namespace ops {

class Silu : public OpDef {
  public:
    explicit Silu(const char *name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        AICore().SetTiling(tile).AddConfig("ascend910b");
    }
};

OP_ADD(Silu);

} // namespace ops
