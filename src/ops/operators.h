/* Every operator, by name. Code refers to one by its address, as &hc_op_Conv or
 * &hc_composite_Resize. Only a file or a user names one by text. */
#pragma once

#include "ops/elementwise/functions.h"
#include "ops/op.h"

/* Those that have a kernel, with a line for each source file. HC_FUNCTIONS has the rest. */
// clang-format off
#define HC_KERNELS(X) \
    X(Formula) X(Quantize) X(Dequantize) \
    X(DynamicQuantize) X(DequantizeWeights) \
    X(EmbeddingBag) \
    X(Gather) X(GatherElements) X(Index) X(ScatterSlices) X(ScatterElements) X(IndexPut) \
    X(LinearIndex) X(NonZeroPadded) X(RepeatPositions) \
    X(FlashAttention) \
    X(FlashAttentionGradient) \
    X(WriteCache) \
    X(LinearAttention) \
    X(PlaceQueries) X(RotateByPosition) X(ExtendCache) \
    X(InterleaveLevels) X(BlockedMatMul) \
    X(Conv) X(ConvTranspose) X(ConvWeightGradient) \
    X(MatMul) X(Gemm) \
    X(QuantizedMatMul) \
    X(IntegerMatMul) X(IntegerConv) \
    X(RaggedMatMul) \
    X(FloatBits) X(BitCast) X(NarrowFloat) \
    X(RoundToInt8) \
    X(TriangularSolve) \
    X(Fourier) \
    X(LayerNormalization) X(RMSNormalization) X(BatchNormalization) \
    X(LayerNormalizationGradient) \
    X(ChannelMoments) X(ChannelSums) X(ChannelBlend) \
    X(Softmax) X(LogSoftmax) X(SoftmaxGradient) X(LogSoftmaxGradient) \
    X(CtcLoss) X(CtcLossGradient) \
    X(CheckedLabels) X(MultilabelMarginLoss) \
    X(MaxPoolWithIndices) X(ScatterPlanes) \
    X(MaxPool) X(AveragePool) X(AdaptiveAveragePool) \
    X(Recurrence) X(RecurrenceGradient) \
    X(Distances) X(PairDistances) X(DistanceGradient) \
    X(TopK) X(ArgMax) X(ArgMin) X(ArgKth) \
    X(ReduceSum) X(ReduceMean) X(ReduceMax) X(ReduceMin) X(ReduceProd) X(ReduceL1) X(ReduceL2) \
    X(ReduceSumSquare) X(GlobalAveragePool) X(GlobalMaxPool) \
    X(CumSum) X(CumProd) X(CumMax) X(CumMin) X(LogCumSumExp) \
    X(SearchSorted) \
    X(UniquePadded) \
    X(Shape) X(Range) X(Linspace) X(Trilu) \
    X(Concat) X(Split) X(Tile) X(Pad) \
    X(Pack) X(Unpack) \
    X(UniformNoise) X(GaussianNoise) X(ExponentialNoise) X(IntegerNoise) \
    X(NormalNoise) \
    X(DropoutBits) X(UnpackBits) \
    X(RandomPermutation) X(RandomCategories) \
    X(AdamWStep) X(SgdStep) X(Unscale) \
    X(Identity) X(Cast) X(Reshape) X(Flatten) X(Squeeze) X(Unsqueeze) X(Transpose) X(Slice) \
    X(Expand) X(Unfold) \
    X(Aipp) \
    X(Resample) X(ResampleGradient) \
    X(GridSample) X(GridSampleGradient) \
    X(RoiAlign) \
    X(NonMaxSuppressionPadded)

/* Those that ops/compose expresses through others. Models store them while a shape is unknown. */
#define HC_COMPOSITES(X) \
    X(Size) X(ConstantOfShape) X(EyeLike) X(Split) X(SplitPart) X(Pad) X(DepthToSpace) \
    X(SpaceToDepth) X(PlaceFirstAxis) X(CommonLength) X(CenterCropPad) \
    X(GroupedMatMul) X(CausalConvWithState) X(LayerNormalization) X(RMSNormalization) \
    X(GroupQueryAttention) X(MultiHeadAttention) X(ProjectedAttention) \
    X(SkipLayerNormalization) X(SkipSimplifiedLayerNormalization) X(EmbedLayerNormalization) \
    X(GatherBlockQuantized) \
    X(AscendQuant) X(AscendDequant) \
    X(HannWindow) X(HammingWindow) X(BlackmanWindow) \
    X(Einsum) X(Gemm) \
    X(Identity) X(Dropout) X(CastLike) X(RoundToHalf) X(Clip) X(Sign) X(Sum) X(Mean) X(Max) \
    X(Min) X(Gelu) X(GeGLU) X(Swish) X(SwiGLU) X(Selu) X(Celu) X(Softsign) X(ThresholdedRelu) \
    X(Shrink) X(BitShift) X(RandomNormal) X(RandomNormalLike) \
    X(QuantizeLinear) X(DequantizeLinear) X(DynamicQuantizeLinear) X(MatMulInteger) \
    X(ConvInteger) X(QLinearMatMul) X(QLinearConv) \
    X(Resize) X(Upsample) \
    X(GatherND) X(ScatterND) X(Scatter) X(TensorScatter) X(OneHot) X(Hardmax) X(ReverseSequence) \
    X(NonZero) X(Compress) X(Unique) X(NonMaxSuppression) \
    X(RNN) X(GRU) X(LSTM) \
    X(DFT) X(STFT) \
    X(ReduceLogSum) X(ReduceLogSumExp) X(LpNormalization) X(MeanVarianceNormalization) \
    X(InstanceNormalization) X(GroupNormalization) X(NegativeLogLikelihoodLoss) \
    X(SoftmaxCrossEntropyLoss) \
    X(Attention) X(RotaryEmbedding) \
    X(AffineGrid) X(DeformConv) \
    X(ConvTranspose) X(MaxPool) X(MaxUnpool) X(Col2Im) X(LpPool) X(GlobalLpPool) X(LRN)
// clang-format on

#define X(name, ...) extern const hc_op hc_op_##name;
HC_FUNCTIONS(X, X, X)
HC_KERNELS(X)
#undef X

#define X(name) extern const hc_op hc_composite_##name;
HC_COMPOSITES(X)
#undef X

/* For planners that write the parts of a Concat where they belong. */
int hc_concat_axis(const hc_kernel *k);

/* NULL if there is none of that name. */
const hc_op *hc_kernel_op_find(const char *name);
const hc_op *hc_composite_find(const char *name);
/* In the order of their names, and NULL past the end. */
const hc_op *hc_kernel_op_at(size_t index);
const hc_op *hc_composite_at(size_t index);
