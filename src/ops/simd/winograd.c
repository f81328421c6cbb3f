/* The transforms of Winograd's F(4x4, 3x3), with the points 0, 1, -1, 2, -2 and infinity. */
#include "ops/simd/activation.h"

enum { TILE = HC_WINOGRAD_TILE, SPAN = HC_WINOGRAD_SPAN };

HC_INLINE void spread_weights(vector out[SPAN], vector a, vector b, vector c) {
    vector even = (a + c) * (-1.0F / 6), far = a * (1.0F / 24) + c * (1.0F / 6);
    out[0] = a * 0.25F;
    out[1] = even - b * (1.0F / 6);
    out[2] = even + b * (1.0F / 6);
    out[3] = far + b * (1.0F / 12);
    out[4] = far - b * (1.0F / 12);
    out[5] = c;
}

static void transform_weights(float *planes, int64_t plane_pitch, const float *taps,
                              int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        vector across[3][SPAN], down[SPAN];
        for (int y = 0; y < 3; y++) {
            const float *row = taps + 3 * y * count + i;
            spread_weights(across[y], load(row), load(row + count), load(row + 2 * count));
        }
        for (int x = 0; x < SPAN; x++) {
            spread_weights(down, across[0][x], across[1][x], across[2][x]);
            UNROLLED for (int y = 0; y < SPAN; y++)
                store(planes + (SPAN * y + x) * plane_pitch + i, down[y]);
        }
    }
}

/* Without their signs, the bits of floats are in the order of their magnitudes, and NaN is last. */
typedef int32_t magnitudes __attribute__((vector_size(VECTOR_BYTES)));

HC_INLINE magnitudes include(magnitudes largest, vector x) {
    magnitudes next = (magnitudes)x & INT32_MAX;
#if defined(__AVX512F__)
    return (magnitudes)_mm512_max_epi32((__m512i)largest, (__m512i)next);
#elif defined(__AVX2__)
    return (magnitudes)_mm256_max_epi32((__m256i)largest, (__m256i)next);
#else
    magnitudes is_larger = next > largest;
    return (next & is_larger) | (largest & ~is_larger);
#endif
}

HC_INLINE float largest_lane(magnitudes lanes) {
    int32_t largest = 0;
    for (int i = 0; i < LANES; i++) largest = HC_MAX(largest, lanes[i]);
    return hc_bits_float((uint32_t)largest);
}

static float largest_magnitude(const float *pixel, int64_t channels) {
    magnitudes largest = {0};
    for (int64_t c = 0; c < channels; c += LANES) largest = include(largest, load(pixel + c));
    return largest_lane(largest);
}

HC_INLINE void spread_pixels(float *to, int64_t to_pitch, const vector d[SPAN]) {
    vector near = d[4] - 4 * d[2], near_odd = d[3] - 4 * d[1];
    vector far = d[4] - d[2], far_odd = d[3] - d[1];
    vector out[SPAN] = {4 * d[0] - 5 * d[2] + d[4], near + near_odd,   near - near_odd,
                        far + 2 * far_odd,          far - 2 * far_odd, 4 * d[1] - 5 * d[3] + d[5]};
    UNROLLED for (int i = 0; i < SPAN; i++) store(to + i * to_pitch, out[i]);
}

static float transform_input(float *planes, int64_t plane_pitch, const float *const *pixels,
                             int64_t channels, uintptr_t ahead) {
    magnitudes largest[2] = {{0}};
    for (int64_t c = 0; c < channels; c += LANES) {
        vector columns[SPAN][SPAN];
        for (int y = 0; y < SPAN; y++) {
            vector row[SPAN];
            UNROLLED for (int x = 0; x < SPAN; x++) {
                row[x] = load(pixels[SPAN * y + x] + c);
                if (x < TILE)
                    __builtin_prefetch((void *)((uintptr_t)(pixels[SPAN * y + x] + c) + ahead));
                largest[x % 2] = include(largest[x % 2], row[x]);
            }
            spread_pixels((float *)&columns[0][y], SPAN * LANES, row);
        }
        for (int x = 0; x < SPAN; x++)
            spread_pixels(planes + x * plane_pitch + c, SPAN * plane_pitch, columns[x]);
    }
    return largest_lane(include(largest[0], (vector)largest[1]));
}

HC_INLINE void gather_pixels(vector out[TILE], const float *from, int64_t pitch) {
    vector m[SPAN];
    UNROLLED for (int i = 0; i < SPAN; i++) m[i] = load(from + i * pitch);
    vector near = m[1] + m[2], near_odd = m[1] - m[2], far = m[3] + m[4], far_odd = m[3] - m[4];
    out[0] = m[0] + near + far;
    out[1] = near_odd + 2 * far_odd;
    out[2] = near + 4 * far;
    out[3] = near_odd + 8 * far_odd + m[5];
}

static void transform_output(const hc_winograd_tile *given, const float *planes,
                             int64_t plane_pitch) {
    const hc_winograd_tile tile = *given; /* a copy, which the stores cannot alias */
    const float *biases = tile.bias, *addend = tile.addend;
    const hc_activation *activation = tile.activation;
    float low = is_clamp(activation) ? activation->low : -INFINITY;
    float high = is_clamp(activation) ? activation->high : INFINITY;

    for (int64_t c = 0; c < tile.channels; c += LANES) {
        vector half[SPAN][TILE], line[TILE], bias = biases ? load(biases + c) : (vector){0};
        for (int x = 0; x < SPAN; x++)
            gather_pixels(half[x], planes + x * plane_pitch + c, SPAN * plane_pitch);
        for (int y = 0; y < tile.height; y++) {
            gather_pixels(line, (float *)&half[0][y], TILE * LANES);
            UNROLLED for (int x = 0; x < TILE; x++) {
                if (x >= tile.width) break;
                int64_t at = y * tile.row_pitch + x * tile.channels + c;
                vector sum = line[x] + bias;
                if (addend) sum += load(addend + at);
                store(tile.result + at, clamp(sum, low, high));
            }
        }
    }

    for (int y = 0; y < tile.height && is_costly(activation); y++)
        activate(tile.result + y * tile.row_pitch, tile.width * tile.channels / LANES, activation);
}

HC_SIMD_INSTALL(winograd) {
    simd->winograd = (hc_winograd_kernels){.transform_weights = transform_weights,
                                           .transform_input = transform_input,
                                           .transform_output = transform_output,
                                           .largest_magnitude = largest_magnitude};
}
