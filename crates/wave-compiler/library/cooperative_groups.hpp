// Cooperative groups: blocks, tiles of a warp, and the lanes that are active together.

namespace cooperative_groups {

// A shuffle of an object of any type, a word at a time.
template <class T, class Shuffle> T __shuffled(T value, Shuffle shuffle) {
    if constexpr (std::is_arithmetic_v<T>) {
        return shuffle(value);
    } else {
        using Word = __word<T, T>;
        for (int i = 0; i < int(sizeof(T) / sizeof(Word)); i++) ((Word*)&value)[i] = shuffle(((Word*)&value)[i]);
        return value;
    }
}

// Some lanes of one warp.
struct coalesced_group {
    unsigned __lanes, __rank_in_parent = 0, __siblings = 1;

    unsigned size() const { return __popc(__lanes); }
    unsigned num_threads() const { return size(); }
    unsigned thread_rank() const { return __popc(__lanes & ((1u << __lane_id()) - 1)); }
    unsigned meta_group_rank() const { return __rank_in_parent; }
    unsigned meta_group_size() const { return __siblings; }
    void sync() const { __syncwarp(__lanes); }
    int any(int condition) const { return __any_sync(__lanes, condition); }
    int all(int condition) const { return __all_sync(__lanes, condition); }
    unsigned ballot(int condition) const {
        unsigned votes = __ballot_sync(__lanes, condition), packed = 0;
        for (unsigned rest = __lanes, rank = 0; rest; rest &= rest - 1, rank++) packed |= unsigned((votes & rest & -rest) != 0) << rank;
        return packed;
    }
    // A rank that no lane has gives a lane its own value.
    template <class T> T shfl(T value, unsigned rank) const {
        unsigned rest = __lanes, lanes = __lanes;
        for (unsigned i = 0; i < rank && rest; i++) rest &= rest - 1;
        int lane = rest ? __ffs(rest) - 1 : __lane_id();
        return __shuffled(value, [=](auto word) { return __shfl_sync(lanes, word, lane); });
    }
    template <class T> T shfl_down(T value, unsigned delta) const { return shfl(value, thread_rank() + delta); }
    template <class T> T shfl_up(T value, unsigned delta) const { return shfl(value, thread_rank() - delta); }
};

template <unsigned Size> struct block_tile_memory {};

struct thread_block {
    static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    static unsigned num_threads() { return size(); }
    static unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 group_index() { return blockIdx; }
    static dim3 group_dim() { return blockDim; }
    static dim3 dim_threads() { return blockDim; }
    static void sync() { __syncthreads(); }
};

template <unsigned Size> struct __tile {
    static_assert(Size <= 32, "kernels do not support a tile of more than one warp");
    static_assert(Size > 0 && (Size & (Size - 1)) == 0, "the size of a tile must be a power of two");

    static constexpr unsigned size() { return Size; }
    static constexpr unsigned num_threads() { return Size; }
    static unsigned thread_rank() { return __lane_id() % Size; }
    static unsigned __mask() { return ~0u >> (32 - Size) << (__lane_id() & -Size); }
    static void sync() { __syncwarp(__mask()); }
    static int any(int condition) { return __any_sync(__mask(), condition); }
    static int all(int condition) { return __all_sync(__mask(), condition); }
    static unsigned ballot(int condition) { return __ballot_sync(__mask(), condition) >> (__lane_id() & -Size); }
    template <class T> static unsigned match_any(T value) { return __match_any_sync(__mask(), value) >> (__lane_id() & -Size); }
#define __WAVE_TILE_SHUFFLE(name)                                                                          \
    template <class T> static T name(T value, int lane) {                                                  \
        return __shuffled(value, [=](auto word) { return __##name##_sync(__mask(), word, lane, Size); });  \
    }
    __WAVE_TILE_SHUFFLE(shfl)
    __WAVE_TILE_SHUFFLE(shfl_up)
    __WAVE_TILE_SHUFFLE(shfl_down)
    __WAVE_TILE_SHUFFLE(shfl_xor)
};

template <unsigned Size, class Parent = void> struct thread_block_tile : __tile<Size> {
    unsigned __rank_in_parent, __siblings;

    thread_block_tile(unsigned rank, unsigned siblings) : __rank_in_parent(rank), __siblings(siblings) {}
    template <class Other>
    thread_block_tile(const thread_block_tile<Size, Other>& other) : thread_block_tile(other.__rank_in_parent, other.__siblings) {}
    unsigned meta_group_rank() const { return __rank_in_parent; }
    unsigned meta_group_size() const { return __siblings; }
};

// A block or some lanes, whichever it is given.
struct thread_group {
    bool __is_block;
    coalesced_group __part;

    thread_group(const thread_block&) : __is_block(true), __part{0} {}
    thread_group(const coalesced_group& lanes) : __is_block(false), __part(lanes) {}
    template <unsigned Size> thread_group(const __tile<Size>& tile) : __is_block(false), __part{tile.__mask()} {}
    unsigned size() const { return __is_block ? thread_block::size() : __part.size(); }
    unsigned num_threads() const { return size(); }
    unsigned thread_rank() const { return __is_block ? thread_block::thread_rank() : __part.thread_rank(); }
    void sync() const { __is_block ? thread_block::sync() : __part.sync(); }
};

struct grid_group {
    static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
    static unsigned long long block_rank() { return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    static unsigned long long size() { return num_blocks() * thread_block::size(); }
    static unsigned long long num_threads() { return size(); }
    static unsigned long long thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    static dim3 block_index() { return blockIdx; }
    static dim3 group_dim() { return gridDim; }
    static dim3 dim_blocks() { return gridDim; }
    static void sync() { static_assert(false, "kernels do not support synchronising a grid: end the kernel here, and launch another"); }
};

thread_block this_thread_block() { return {}; }
template <unsigned Size> thread_block this_thread_block(block_tile_memory<Size>&) { return {}; }
grid_group this_grid() { return {}; }
coalesced_group coalesced_threads() { return {__activemask()}; }
template <class Group> void sync(const Group& group) { group.sync(); }
template <class Group> auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> auto group_size(const Group& group) { return group.size(); }

template <unsigned Size, class Parent> thread_block_tile<Size> tiled_partition(const Parent& parent) {
    return {parent.thread_rank() / Size, (parent.size() + Size - 1) / Size};
}
template <class Group> coalesced_group __lanes_of(const Group& group) { return thread_group(group).__part; }
template <class Group> coalesced_group labeled_partition(const Group& group, unsigned label) {
    return {__match_any_sync(__lanes_of(group).__lanes, label)};
}
template <class Group> coalesced_group binary_partition(const Group& group, bool side) {
    return {labeled_partition(group, side).__lanes, side, 2};
}
thread_group tiled_partition(const thread_group& parent, unsigned size) {
    assert(size <= 32 && __popc(size) == 1);
    unsigned lanes = parent.__is_block ? ~0u : parent.__part.__lanes;
    return labeled_partition(coalesced_group{lanes}, parent.thread_rank() / size);
}

#define __WAVE_FUNCTOR(name, result) \
    template <class T> struct name { T operator()(T a, T b) const { return result; } };
__WAVE_FUNCTOR(plus, a + b)
__WAVE_FUNCTOR(less, b < a ? b : a)
__WAVE_FUNCTOR(greater, a < b ? b : a)
__WAVE_FUNCTOR(bit_and, a & b)
__WAVE_FUNCTOR(bit_or, a | b)
__WAVE_FUNCTOR(bit_xor, a ^ b)

template <class Group, class T, class Combine = plus<T>> T inclusive_scan(const Group& group, T value, Combine combine = {}) {
    for (unsigned distance = 1; distance < group.size(); distance *= 2) {
        T earlier = group.shfl_up(value, distance);
        if (group.thread_rank() >= distance) value = combine(earlier, value);
    }
    return value;
}
template <class Group, class T, class Combine = plus<T>> T exclusive_scan(const Group& group, T value, Combine combine = {}) {
    T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() == 0 ? T{} : earlier;
}
template <unsigned Size, class T, class Combine> T reduce(const __tile<Size>& tile, T value, Combine combine) {
    for (int distance = Size / 2; distance > 0; distance /= 2) value = combine(value, tile.shfl_xor(value, distance));
    return value;
}
template <class T, class Combine> T reduce(const coalesced_group& group, T value, Combine combine) {
    return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}

}  // namespace cooperative_groups
