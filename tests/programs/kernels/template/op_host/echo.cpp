/* An operator whose attributes choose the instance of its kernel, which writes them out. */
#include "keys.h"
#include "register/op_def_registry.h"

static ge::graphStatus tile(gert::TilingContext *context) {
    auto given = [&](size_t index) { return *context->GetAttrs()->GetInt(index); };
    context->SetBlockDim(1);
    context->SetTilingKey(GET_TPL_TILING_KEY(given(0), given(1), given(2)));
    return ge::GRAPH_SUCCESS;
}

namespace ops {
struct Echo : OpDef {
    explicit Echo(const char *name) : OpDef(name) {
        Output("out").ParamType(REQUIRED).DataType({ge::DT_INT32});
        for (const char *attribute : {"kind", "tiles", "splits"}) Attr(attribute).Int();
        AICore().SetTiling(tile).AddConfig("ascend910b");
    }
};
OP_ADD(Echo);
} // namespace ops
