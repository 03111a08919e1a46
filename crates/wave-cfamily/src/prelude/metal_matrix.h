// 8 x 8 x 8 products. Each lane holds two neighbouring elements of a row of each matrix.
namespace wave {

typedef u32 Words;
typedef float2 Sums;

template <class T> inline metal::simdgroup_matrix<T, 8, 8> fragment_of(T first, T second) {
    metal::simdgroup_matrix<T, 8, 8> whole;
    whole.thread_elements()[0] = first;
    whole.thread_elements()[1] = second;
    return whole;
}

template <class Operand> inline Sums mma(Operand a, Operand b, Sums c) {
    metal::simdgroup_matrix<float, 8, 8> d;
    metal::simdgroup_multiply_accumulate(d, a, b, fragment_of<float>(c[0], c[1]));
    return Sums{d.thread_elements()[0], d.thread_elements()[1]};
}

inline Sums mma_f16(Words a, Words b, Sums c) {
    return mma(fragment_of(as_type<half>(u16(a)), as_type<half>(u16(a >> 16))),
               fragment_of(as_type<half>(u16(b)), as_type<half>(u16(b >> 16))), c);
}

// Widening is exact, and needs no GPU to have bfloat.
inline Sums mma_bf16(Words a, Words b, Sums c) {
    return mma(fragment_of(from_bits(a << 16), from_bits(a & 0xffff0000u)),
               fragment_of(from_bits(b << 16), from_bits(b & 0xffff0000u)), c);
}

}  // namespace wave
