// The accessors that PyTorch's extensions pass to their kernels. A launch gives one as `(data, shape, strides)`.

namespace at {
template <class T> struct DefaultPtrTraits { using PtrType = T*; };
template <class T> struct RestrictPtrTraits { using PtrType = T*; };

template <class T, size_t N, template <class> class Traits, class Index> struct GenericPackedTensorAccessor {
    T* elements;
    Index shape[N], strides[N];

    T* data() const { return elements; }
    Index size(Index axis) const { return shape[axis]; }
    Index stride(Index axis) const { return strides[axis]; }
    auto __row(Index i) const {
        GenericPackedTensorAccessor<T, N - 1, Traits, Index> row{elements + i * strides[0]};
        for (int axis = 1; axis < N; axis++) row.shape[axis - 1] = shape[axis], row.strides[axis - 1] = strides[axis];
        return row;
    }
    std::conditional_t<N == 1, T&, GenericPackedTensorAccessor<T, N - 1, Traits, Index>> operator[](Index i) const {
        if constexpr (N == 1) return elements[i * strides[0]];
        else return __row(i);
    }
};
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using TensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;
}  // namespace at

namespace torch {
using namespace at;
}
