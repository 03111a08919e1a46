// What WAVE's probe of cooperative matrices computes under RADV, in waves of 32. The layouts are those that Mesa
// states.
#pragma once

#include <cmath>
#include <cstdint>

namespace stand_in {

struct MatrixProbe {
    static constexpr unsigned SIDE = 16, SHARE = 8, PRODUCTS = 6;

    uint32_t squares[2][SIDE][SIDE];
    uint32_t shares[2][SIDE * SIDE];
    float sums[PRODUCTS][SIDE * SIDE];
    uint32_t turns;

    // False if this is some other upload.
    bool run(bool is_rdna4) {
        if (turns != 2) return false;
        const bool is_bf16 = holds_bf16();
        for (unsigned product = 0; product < PRODUCTS; ++product) {
            for (unsigned slot = 0; slot < SIDE * SIDE; ++slot) {
                const unsigned lane = slot / SHARE, half = lane / SIDE, at = slot % SHARE;
                const unsigned m = is_rdna4 ? SHARE * half + at : 2 * at + half, n = lane % SIDE;
                for (unsigned k = 0; k < SIDE; ++k) {
                    const uint32_t a = element(product, 0, m, k, is_rdna4, is_bf16);
                    const uint32_t b = element(product, 1, n, k, is_rdna4, is_bf16);
                    sums[product][slot] += float(turns) * widen(a, is_bf16) * widen(b, is_bf16);
                }
            }
        }
        return true;
    }

private:
    // Every probe has a 1 in a square.
    bool holds_bf16() const {
        for (const auto& square : squares) {
            for (const auto& row : square) {
                for (const uint32_t bits : row) {
                    if (bits == 0x3f80) return true;
                }
            }
        }
        return false;
    }

    uint32_t element(unsigned product, unsigned operand, unsigned free, unsigned k, bool is_rdna4, bool is_bf16) const {
        if (product != 4 + operand) {
            const bool is_transposed = product == 1 || product == 3 - operand;
            return is_transposed ? squares[operand][k][free] : squares[operand][free][k];
        }
        // A lane of RDNA 3 has a whole row. The probe sets half of it, and its first element fills the rest.
        const unsigned slot =
            is_rdna4 ? (k / SHARE * SIDE + free) * SHARE + k % SHARE : free * SHARE + (k < SHARE ? k : 0);
        const uint32_t bits = shares[operand][slot];
        return is_bf16 ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : bits;
    }

    // For zero and normal numbers.
    static float widen(uint32_t bits, bool is_bf16) {
        const int fraction_bits = is_bf16 ? 7 : 10, bias = is_bf16 ? 127 : 15;
        const int exponent = int((bits & 0x7fff) >> fraction_bits);
        const uint32_t one = 1U << fraction_bits;
        const float size =
            exponent == 0 ? 0 : std::ldexp(float(one | (bits & (one - 1))), exponent - bias - fraction_bits);
        return (bits & 0x8000) != 0 ? -size : size;
    }
};

// The same for bytes, which come only from shared memory, in squares twice as long as a matrix.
struct IntegerProbe {
    static constexpr unsigned SQUARE = 32, SIDE = 16, SHARE = 8, PRODUCTS = 4;

    int32_t squares[2][SQUARE][SQUARE];
    int32_t shares[2][SQUARE * SQUARE];
    int32_t sums[MatrixProbe::PRODUCTS][SQUARE * SQUARE];
    int32_t turns;

    bool run(bool is_rdna4) {
        if (turns != 2) return false;
        for (unsigned product = 0; product < PRODUCTS; ++product) {
            for (unsigned slot = 0; slot < SIDE * SIDE; ++slot) {
                const unsigned lane = slot / SHARE, half = lane / SIDE, at = slot % SHARE;
                const unsigned m = is_rdna4 ? SHARE * half + at : 2 * at + half, n = lane % SIDE;
                for (unsigned k = 0; k < SIDE; ++k) {
                    sums[product][slot] += turns * element(product, 0, m, k) * element(product, 1, n, k);
                }
            }
        }
        return true;
    }

private:
    int32_t element(unsigned product, unsigned operand, unsigned free, unsigned k) const {
        return product == 1 || product == 3 - operand ? squares[operand][k][free] : squares[operand][free][k];
    }
};

}  // namespace stand_in
