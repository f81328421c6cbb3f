/* An operator with a list, an optional input, attributes, two builds, two keys and a workspace. */
#include "register/op_def_registry.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Weights)
TILING_DATA_FIELD_DEF_ARR(int64_t, 4, values);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(WeightedSumTiling)
TILING_DATA_FIELD_DEF(uint8_t, count);
TILING_DATA_FIELD_DEF_STRUCT(Weights, weights);
TILING_DATA_FIELD_DEF(float, shift);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(WeightedSum, WeightedSumTiling)

static ge::graphStatus tile(gert::TilingContext *context) {
    const gert::TypedContinuousVector<int64_t> *weights = context->GetAttrs()->GetListInt(0);
    if (weights->GetSize() > 4) return ge::GRAPH_FAILED;

    WeightedSumTiling tiling;
    tiling.set_count(context->GetOutputShape(0)->GetStorageShape().GetShapeSize());
    tiling.set_shift(*context->GetAttrs()->GetFloat(1));
    std::copy_n(weights->GetData(), weights->GetSize(), tiling.weights.get_values());
    gert::TilingData *raw = context->GetRawTilingData();
    tiling.SaveToBuffer(raw->GetData(), raw->GetCapacity());
    raw->SetDataSize(tiling.GetDataSize());

    context->SetBlockDim(1);
    context->SetTilingKey(context->GetOptionalInputTensor(1) ? 2 : 1);
    context->GetWorkspaceSizes(1)[0] = 4;
    return ge::GRAPH_SUCCESS;
}
} // namespace optiling

namespace ops {
struct WeightedSum : OpDef {
    explicit WeightedSum(const char *name) : OpDef(name) {
        Input("terms").ParamType(DYNAMIC).DataType({ge::DT_FLOAT16, ge::DT_INT32});
        Input("start").ParamType(OPTIONAL).Follow("sum");
        Output("sum").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_INT32});
        Attr("weights").ListInt({1, 1, 1, 1});
        Attr("shift").AttrType(OPTIONAL).Float(0);
        AICore().SetTiling(optiling::tile).AddConfig("ascend910b");
    }
};
OP_ADD(WeightedSum);
} // namespace ops
