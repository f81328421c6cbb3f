/* Building a graph from hostcann's operators, and compiling it to an .om model. This is what the
 * Python package `ge` calls. Link with -lhostcann. A graph is for one thread at a time. */
#ifndef HOSTCANN_GRAPH_H
#define HOSTCANN_GRAPH_H

#include "../acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HC_VALUE_MAX_RANK 8
#define HC_NO_VALUE (-1) /* an optional input that is left out */

typedef struct hcGraphOpaque *hcGraph;
typedef struct hcModelImageOpaque *hcModelImage;
typedef int64_t hcValue; /* a tensor within one graph */

typedef struct hcValueInfo {
    aclDataType type;
    size_t rank;
    int64_t dims[HC_VALUE_MAX_RANK];
} hcValueInfo;

typedef enum hcAttributeKind {
    HC_ATTRIBUTE_INT64,
    HC_ATTRIBUTE_DOUBLE,
    HC_ATTRIBUTE_STRING
} hcAttributeKind;

typedef struct hcAttribute {
    const char *name;
    hcAttributeKind kind;
    size_t count; /* of numbers; one number is a list of one */
    const void *data;
} hcAttribute;

typedef struct hcNode {
    const char *op;
    const char *name; /* may be NULL */
    const hcValue *inputs;
    size_t inputCount;
    const hcAttribute *attributes;
    size_t attributeCount;
    size_t outputCount;
} hcNode;

typedef struct hcOption {
    const char *key, *value;
} hcOption;

typedef struct hcBuildItem {
    hcGraph graph;
    const hcOption *options; /* a later one overrides an earlier one */
    size_t optionCount;
} hcBuildItem;

/* The operators in alphabetical order, and NULL past the last. */
const char *hcOperatorName(size_t index);

/* Every call copies what it is given. */
aclError hcGraphCreate(const char *name, hcGraph *graph);
aclError hcGraphDestroy(hcGraph graph);
aclError hcGraphAddInput(hcGraph graph, size_t index, const char *name, const hcValueInfo *info,
                         aclFormat format, hcValue *value);
aclError hcGraphAddConstant(hcGraph graph, const hcValueInfo *info, const void *data, size_t size,
                            hcValue *value);
/* Types and shapes are checked here, and not at build time. */
aclError hcGraphAddNode(hcGraph graph, const hcNode *node, hcValue *outputs);
aclError hcGraphSetOutput(hcGraph graph, size_t index, hcValue value);
aclError hcGraphGetValueInfo(hcGraph graph, hcValue value, hcValueInfo *info);

aclError hcModelCheckOptions(const hcOption *options, size_t count);
/* The graphs are left as they were. */
aclError hcModelBuild(const hcBuildItem *item, hcModelImage *image);
aclError hcModelBuildBundle(const hcBuildItem *items, size_t count, hcModelImage *image);
/* What atc does. The options' keys are its flags. With "free_shapes" set to "true", dimensions that
 * the model leaves open stay so without an "input_shape". */
aclError hcModelConvertOnnx(const char *path, const hcOption *options, size_t count,
                            hcModelImage *image);
/* The same for the bytes of a model. They have no folder, so external data is refused. */
aclError hcModelConvertOnnxFromMem(const void *model, size_t modelSize, const hcOption *options,
                                   size_t count, hcModelImage *image);
/* The bytes of the .om file, which live as long as the image. */
aclError hcModelGetData(hcModelImage image, const void **data, size_t *size);
/* The file appears whole or not at all. */
aclError hcModelSave(hcModelImage image, const char *path);
aclError hcModelDestroy(hcModelImage image);

#ifdef __cplusplus
}
#endif

#endif
