//! `wave_gpu`'s functions, one to a row. The checker and the front ends read these rows.
//!
//! The Python stubs, `kernel.d.ts` and the manual's list are generated from them. After a change, run
//! `WAVE_UPDATE_INTRINSICS=1 cargo test -p wave-compiler generated`.

use wave_ir::Operation;
use wave_isa::DType::{Bool, F32, F64, I32, U32, U64};
use wave_isa::{AtomicOp, Op, Order, ReduceOp, Shuffle, Special};

use super::Lowering::{Algebra, Routine, Rust};
use super::numbers::required_dtype;
use super::real::{ABS, COPYSIGN, FMA, GAMMA, LOG_GAMMA, LOG2, LOG10, MAX, MIN, RSQRT, SQRT, STOP_GRADIENT, maths};
use super::signature::{Group, Intrinsic, rows};
use super::threads::scope;
use super::{core, generic, real};
use crate::syntax::BinaryOp;
use crate::to_ssa::divergence::Spread;
use crate::to_ssa::rounding::Rounding::{Down, Nearest, TowardZero, Up};
use crate::to_ssa::value::{Unit, Value};

/// `wave_gpu`'s functions, in the manual's order.
pub static GROUPS: &[Group] = &[
    Group { title: "Positions", note: "", intrinsics: POSITIONS },
    Group {
        title: "Memory and ordering",
        note: r#"A scope is `"wave"`, `"workgroup"`, `"device"` or `"system"`."#,
        intrinsics: MEMORY,
    },
    Group {
        title: "Atomics",
        note: "Elements must have 16 bits or more. An index into several axes is a tuple.",
        intrinsics: ATOMICS,
    },
    Group {
        title: "Shuffles and votes",
        note: "The value of a shuffle or a broadcast may be a tuple.",
        intrinsics: SHUFFLES,
    },
    Group { title: "Reductions", note: "A sum has at least 32 bits.", intrinsics: REDUCTIONS },
    Group {
        title: "Bits",
        note: "Each works within the width of its operand. A plain integer must fit in the width that it has beside \
        a typed one, or for `bitcast` in the one asked for.",
        intrinsics: BITS,
    },
    Group {
        title: "Random numbers",
        note: "A result depends only on the seed and the counter, on every device.",
        intrinsics: RANDOM,
    },
    Group { title: "Signs, extremes and rounding", note: "", intrinsics: ARITHMETIC },
    Group { title: "Parts of a float", note: "", intrinsics: FLOATS },
    Group { title: "Maths", note: "", intrinsics: MATHS },
    Group { title: "Interpolation", note: "", intrinsics: INTERPOLATION },
    Group {
        title: "Vectors and matrices",
        note: "See [Vectors, structs and complex numbers](vectors.md).",
        intrinsics: ALGEBRA,
    },
    Group { title: "Quaternions", note: "A rotation is a quaternion of length 1.", intrinsics: QUATERNIONS },
    Group { title: "The original WAVE's spellings", note: "", intrinsics: ORIGINAL },
];

/// The functions of vectors, matrices and quaternions, which Rust and TypeScript have too.
pub(crate) fn on_vectors() -> impl Iterator<Item = &'static Intrinsic> + Clone {
    let is_type = |name| matches!(name, "vector" | "matrix");
    [INTERPOLATION, ALGEBRA, QUATERNIONS].into_iter().flatten().filter(move |intrinsic| !is_type(intrinsic.name))
}

static POSITIONS: &[Intrinsic] = rows! {
    /// This thread's position in the whole launch.
    [Wave] thread_id(axis: Axis = Int(0)) -> Position => Rust(|c, a| c.thread_id(&a[0]));
    /// This thread's position in the launch's size, taken as a shape: the last axis varies fastest.
    [Wave] index() -> Python => Rust(|c, _| c.launch_index());
    /// This thread's position in its workgroup.
    [Wave] local_id(axis: Axis = Int(0)) -> Position => Rust(|c, a| c.position(Special::THREAD_ID, &a[0]));
    /// The position of this thread's workgroup in the grid.
    [Wave] workgroup_id(axis: Axis = Int(0)) -> Position => Rust(|c, a| c.position(Special::WORKGROUP_ID, &a[0]));
    /// The number of threads in a workgroup along an axis.
    [Wave] workgroup_size(axis: Axis = Int(0)) -> Position => Rust(|c, a| c.position(Special::WORKGROUP_SIZE, &a[0]));
    /// The number of workgroups along an axis.
    [Wave] grid_size(axis: Axis = Int(0)) -> Position => Rust(|c, a| c.position(Special::GRID_SIZE, &a[0]));
    /// This thread's position in its wave.
    [Wave] lane_id() -> Position => Rust(|c, _| c.special(Special::LaneId, Spread::Local));
    /// The position of this thread's wave in its workgroup.
    [Wave] wave_id() -> Position => Rust(|c, _| c.special(Special::WaveId, Spread::Local));
    /// The lanes in a wave on this device: 8, 16, 32 or 64.
    [Wave] wave_width() -> Position => Rust(|c, _| c.special(Special::WaveWidth, Spread::Unknown));
    /// The number of waves in a workgroup.
    [Wave] num_waves() -> Position => Rust(|c, _| c.special(Special::NumWaves, Spread::Unknown));
};

static MEMORY: &[Intrinsic] = rows! {
    /// An array that the workgroup shares, undefined at first. The shape is a constant, or in Python `None`.
    [Wave] shared(shape: Shape, dtype: DType = None) -> Array
        => Rust(|c, a| c.shared(&a[0], &c.element_type(&a[1])?));
    /// An array of this thread's own, undefined at first. The shape must be known at compile time.
    [Wave] private(shape: Shape, dtype: DType = None) -> Array
        => Rust(|c, a| c.make_compound(false, &a[0], &c.element_type(&a[1])?));
    /// Waits for the whole workgroup, and makes its earlier writes visible. Threads that have returned count.
    [Wave] barrier() -> Nothing => Rust(|c, _| c.admit_barrier().map(|()| c.effect(Operation::Barrier)));
    /// A barrier that gives the number of threads whose condition is true.
    [Wave] barrier_count(condition: Condition) -> Fixed(I32) => generic("barrier_count");
    /// Waits for the active lanes of the wave, and makes their earlier writes visible.
    [Wave] wave_barrier() -> Nothing => Rust(|c, _| Ok(c.effect(Operation::WaveBarrier)));
    /// Orders this thread's earlier accesses before its later ones, as the threads of `scope` see them.
    [Wave] fence(scope: Scope = Text("device")) -> Nothing
        => Rust(|c, a| Ok(c.effect(Operation::Fence(Order::AcqRel, scope(&a[0])?))));
};

static ATOMICS: &[Intrinsic] = rows! {
    /// Adds to an element, atomically, and returns its old value.
    [Wave] atomic_add(array: Array, index: Index, value: Number, scope: Scope = Text("device")) -> Element
        => Rust(|c, a| c.atomic(AtomicOp::Add, a));
    /// Subtracts from an element, atomically, and returns its old value.
    [Wave] atomic_sub(array: Array, index: Index, value: Number, scope: Scope = Text("device")) -> Element
        => Rust(|c, a| c.atomic(AtomicOp::Sub, a));
    /// Lowers an element to `value` if that is less, atomically, and returns its old value.
    [Wave] atomic_min(array: Array, index: Index, value: Number, scope: Scope = Text("device")) -> Element
        => Rust(|c, a| c.atomic(AtomicOp::Min, a));
    /// Raises an element to `value` if that is greater, atomically, and returns its old value.
    [Wave] atomic_max(array: Array, index: Index, value: Number, scope: Scope = Text("device")) -> Element
        => Rust(|c, a| c.atomic(AtomicOp::Max, a));
    /// Applies `&=` to an element, atomically, and returns its old value.
    [Wave] atomic_and(array: Array, index: Index, value: Number, scope: Scope = Text("device")) -> Element
        => Rust(|c, a| c.atomic(AtomicOp::And, a));
    /// Applies `|=` to an element, atomically, and returns its old value.
    [Wave] atomic_or(array: Array, index: Index, value: Number, scope: Scope = Text("device")) -> Element
        => Rust(|c, a| c.atomic(AtomicOp::Or, a));
    /// Applies `^=` to an element, atomically, and returns its old value.
    [Wave] atomic_xor(array: Array, index: Index, value: Number, scope: Scope = Text("device")) -> Element
        => Rust(|c, a| c.atomic(AtomicOp::Xor, a));
    /// Adds 1 to an element, or makes it 0 if it has reached `limit`, atomically, and returns its old value.
    [Wave] atomic_inc(array: Array, index: Index, limit: Integer) -> Element => generic("atomic_inc");
    /// Takes 1 from an element, or makes it `limit` if it is 0 or above that, atomically, and returns its old value.
    [Wave] atomic_dec(array: Array, index: Index, limit: Integer) -> Element => generic("atomic_dec");
    /// Replaces an element, atomically, and returns its old value.
    [Wave] atomic_exchange(array: Array, index: Index, value: Number, scope: Scope = Text("device")) -> Element
        => Rust(|c, a| c.atomic(AtomicOp::Exchange, a));
    /// Replaces an element with `new` if it equals `expected`, atomically, and returns its old value.
    [Wave] atomic_cas(array: Array, index: Index, expected: Number, new: Number, scope: Scope = Text("device"))
        -> Element => Rust(|c, a| c.atomic(AtomicOp::Cas, a));
};

static SHUFFLES: &[Intrinsic] = rows! {
    /// The value that another lane holds. An inactive or absent lane gives 0.
    [Wave] wave_shuffle(value: Numbers, lane: Integer) -> First => Rust(|c, a| c.shuffle(Shuffle::Index, &a[0], &a[1]));
    /// The value of the lane `delta` below this one. An inactive or absent lane gives 0.
    [Wave] wave_shuffle_up(value: Numbers, delta: Integer) -> First
        => Rust(|c, a| c.shuffle(Shuffle::Up, &a[0], &a[1]));
    /// The value of the lane `delta` above this one. An inactive or absent lane gives 0.
    [Wave] wave_shuffle_down(value: Numbers, delta: Integer) -> First
        => Rust(|c, a| c.shuffle(Shuffle::Down, &a[0], &a[1]));
    /// The value of lane `lane_id() ^ mask`. An inactive or absent lane gives 0.
    [Wave] wave_shuffle_xor(value: Numbers, mask: Integer) -> First
        => Rust(|c, a| c.shuffle(Shuffle::Xor, &a[0], &a[1]));
    /// One lane's value, given to the whole wave.
    [Wave] wave_broadcast(value: Numbers, lane: Integer = Int(0)) -> First
        => Rust(|c, a| c.shuffle(Shuffle::Broadcast, &a[0], &a[1]));
    /// A `u64` with a bit set for each active lane whose condition is true.
    [Wave] wave_ballot(condition: Condition) -> Fixed(U64) => Rust(|c, a| c.vote(Operation::Ballot, &a[0], U64));
    /// A `u64` with a bit set for each active lane that has the same value as this one.
    [Wave] wave_match_any(value: Integer) -> Fixed(U64) => generic("match_any");
    /// Whether the condition is true in any active lane.
    [Wave] wave_any(condition: Condition) -> Fixed(Bool) => Rust(|c, a| c.vote(Operation::Any, &a[0], Bool));
    /// Whether the condition is true in every active lane.
    [Wave] wave_all(condition: Condition) -> Fixed(Bool) => Rust(|c, a| c.vote(Operation::All, &a[0], Bool));
};

static REDUCTIONS: &[Intrinsic] = rows! {
    /// The sum over the active lanes below this one, which is left out.
    [Wave] wave_prefix_sum(value: Number) -> Common => Rust(|c, a| c.prefix_sum(&a[0]));
    /// The sum over the active lanes of the wave, given to each of them.
    [Wave] wave_reduce_add(value: Number) -> Common => Rust(|c, a| c.wave_reduce(ReduceOp::Add, &a[0]));
    /// The least value over the active lanes of the wave, given to each of them.
    [Wave] wave_reduce_min(value: Number) -> Common => Rust(|c, a| c.wave_reduce(ReduceOp::Min, &a[0]));
    /// The greatest value over the active lanes of the wave, given to each of them.
    [Wave] wave_reduce_max(value: Number) -> Common => Rust(|c, a| c.wave_reduce(ReduceOp::Max, &a[0]));
    /// The sum over the workgroup, given to each thread. It is also a barrier.
    [Wave] workgroup_reduce_add(value: Number) -> Common
        => Rust(|c, a| c.workgroup_reduce(ReduceOp::Add, "workgroup_add", &a[0]));
    /// The least value over the workgroup, given to each thread. It is also a barrier.
    [Wave] workgroup_reduce_min(value: Number) -> Common
        => Rust(|c, a| c.workgroup_reduce(ReduceOp::Min, "workgroup_min", &a[0]));
    /// The greatest value over the workgroup, given to each thread. It is also a barrier.
    [Wave] workgroup_reduce_max(value: Number) -> Common
        => Rust(|c, a| c.workgroup_reduce(ReduceOp::Max, "workgroup_max", &a[0]));
};

static BITS: &[Intrinsic] = rows! {
    /// The same bits, read as another type of the same width.
    [Wave] bitcast(x: Number, dtype: DType) -> Named => Rust(|c, a| c.bitcast(&a[0], required_dtype(&a[1])?));
    /// The number of bits that are set.
    [Wave] popcount(x: Integer) -> Count => Rust(|c, a| c.count_bits([Op::Bitcount, Op::Lbitcount], &a[0]));
    /// The number of zero bits above the highest that is set.
    [Wave] clz(x: Integer) -> Count => Rust(|c, a| c.count_bits([Op::Clz, Op::Lclz], &a[0]));
    /// The position of the lowest bit that is set, counting from 1, or 0 if none is.
    [Wave] ffs(x: Integer) -> Count => generic("first_set");
    /// The bits in reverse order.
    [Wave] brev(x: Integer) -> First => Rust(|c, a| c.reverse_bits(&a[0]));
    /// The upper half of the product, taken at twice the width.
    [Wave] mul_hi(x: Integer, y: Integer) -> Common => Rust(|c, a| c.mul_hi(a));
};

static RANDOM: &[Intrinsic] = rows! {
    /// 32 random bits, as a `u32`.
    [Wave] random.bits(seed: Integer, counter: Integer) -> Fixed(U32) => Routine(Unit::Maths, "random_bits");
    /// A float drawn evenly from 0 up to, but not including, 1.
    [Wave] random.uniform(seed: Integer, counter: Integer) -> Fixed(F32) => Rust(|c, a| c.draw("random_uniform", a));
    /// A float from the normal distribution with mean 0 and standard deviation 1.
    [Wave] random.normal(seed: Integer, counter: Integer) -> Fixed(F32) => Rust(|c, a| c.draw("random_normal", a));
    /// `uniform`, as an `f64` with 53 random bits.
    [Wave] random.uniform64(seed: Integer, counter: Integer) -> Fixed(F64) => Routine(Unit::Maths, "random_uniform_f64");
    /// A draw from the same distribution as `normal`, with all the digits of an `f64`.
    [Wave] random.normal64(seed: Integer, counter: Integer) -> Fixed(F64) => Routine(Unit::Maths, "random_normal_f64");
    /// A source that counts its own draws. It has `uniform`, `normal`, `integers` and `bits`.
    [Wave] random.Generator(seed: Integer, stream: Integer) -> Python => Rust(|c, a| c.random_generator(a));
};

static ARITHMETIC: &[Intrinsic] = rows! {
    /// The absolute value.
    [Wave, Builtins, NumPy] abs(x: Numbers) -> Common => Rust(|c, a| c.abs(&a[0]));
    /// The absolute value, as a float.
    [Wave, Math, NumPy] fabs(x: Float) -> Common => real(&ABS);
    /// -1, 0 or 1.
    [Wave, NumPy] sign(x: Number) -> Common => generic("sign");
    /// `x` with the sign of `y`.
    [Wave, Math, NumPy] copysign(x: Float, y: Float) -> Common => real(&COPYSIGN);
    /// The lesser value, skipping a NaN.
    [Wave, NumPy] fmin(x: Float, y: Float) -> Common => Rust(|c, a| c.extreme(false, &MIN, a));
    /// The greater value, skipping a NaN.
    [Wave, NumPy] fmax(x: Float, y: Float) -> Common => Rust(|c, a| c.extreme(true, &MAX, a));
    /// The lesser value, or NaN if either is NaN.
    [Wave, NumPy] minimum(x: Number, y: Number) -> Common => generic("minimum");
    /// The greater value, or NaN if either is NaN.
    [Wave, NumPy] maximum(x: Number, y: Number) -> Common => generic("maximum");
    /// `x`, held between two limits.
    [Wave, NumPy] clip(x: Number, low: Number, high: Number) -> Common => generic("clip");
    /// The greatest whole number not above `x`, in the type of `x`.
    [Wave, NumPy] floor(x: Float) -> Common => Rust(|c, a| c.whole(Down, &a[0]));
    /// The least whole number not below `x`, in the type of `x`.
    [Wave, NumPy] ceil(x: Float) -> Common => Rust(|c, a| c.whole(Up, &a[0]));
    /// The whole part, in the type of `x`.
    [Wave, NumPy] trunc(x: Float) -> Common => Rust(|c, a| c.whole(TowardZero, &a[0]));
    /// The nearest whole number, with ties to even, in the type of `x`.
    [Wave, NumPy] rint(x: Float) -> Common => Rust(|c, a| c.whole(Nearest, &a[0]));
    /// `x / y`, rounded up. In Python it works on the host too.
    [Wave] cdiv(x: Number, y: Number) -> Common => generic("cdiv");
    /// The remainder of `x / y`, with the sign of `x`.
    [Wave, NumPy] fmod(x: Float, y: Float) -> Common => Rust(|c, a| c.binary(BinaryOp::Remainder, &a[0], &a[1]));
    /// `x`, as a float through which no gradient passes.
    [Wave] stop_gradient(x: Float) -> Common => real(&STOP_GRADIENT);
    /// `x * y + z`, rounded once.
    [Wave, Math] fma(x: Float, y: Float, z: Float) -> Common => real(&FMA);
};

static FLOATS: &[Intrinsic] = rows! {
    /// Whether `x` is a NaN.
    [Wave, Math, NumPy] isnan(x: Number) -> Fixed(Bool) => core("isnan");
    /// Whether `x` is an infinity.
    [Wave, Math, NumPy] isinf(x: Number) -> Fixed(Bool) => core("isinf");
    /// Whether `x` is neither a NaN nor an infinity.
    [Wave, Math, NumPy] isfinite(x: Number) -> Fixed(Bool) => core("isfinite");
    /// Whether the sign bit is set, as it is in -0.0.
    [Wave, NumPy] signbit(x: Number) -> Fixed(Bool) => core("signbit");
    /// The float next to `x` in the direction of `y`.
    [Wave, Math, NumPy] nextafter(x: Float, y: Float) -> Common => Rust(|c, a| c.next_after(a));
    /// `x * 2 ** n`.
    [Wave, Math, NumPy] ldexp(x: Float, n: Integer) -> First => Rust(|c, a| c.ldexp(&a[0], &a[1]));
    /// `(m, n)` such that `x == m * 2 ** n`, with the size of `m` from 0.5 up to 1.
    [Wave, Math, NumPy] frexp(x: Float) -> FloatAndExponent => Rust(|c, a| c.frexp(&a[0]));
    /// The fraction and the whole part, both with the sign of `x`.
    [Wave, Math, NumPy] modf(x: Float) -> TwoFloats => generic("modf");
};

static MATHS: &[Intrinsic] = rows! {
    /// The square root, correctly rounded.
    [Wave, Math, NumPy] sqrt(x: Float) -> Common => real(&SQRT);
    /// `1 / sqrt(x)`.
    [Wave] rsqrt(x: Float) -> Common => real(&RSQRT);
    /// The cube root.
    [Wave, Math, NumPy] cbrt(x: Float) -> Common => maths!(cbrt);
    /// The square root of the sum of the squares, with no overflow on the way.
    [Wave, Math, NumPy] hypot(*sides: Float) -> Common => Rust(|c, a| c.hypot(a[0].as_tuple().unwrap_or_default()));
    /// `x ** y`.
    [Wave, NumPy] pow(x: Float, y: Float) -> Common => Rust(|c, a| c.binary(BinaryOp::Power, &a[0], &a[1]));
    /// `e ** x`.
    [Wave, Math, NumPy] exp(x: Float) -> Common => maths!(exp);
    /// `2 ** x`.
    [Wave, Math, NumPy] exp2(x: Float) -> Common => maths!(exp2);
    /// `exp(x) - 1`, accurate near 0.
    [Wave, Math, NumPy] expm1(x: Float) -> Common => maths!(expm1);
    /// The natural logarithm, or that to a given base.
    [Wave, Math, NumPy] log(x: Float, base: Float = None) -> Common => Rust(|c, a| c.logarithm(&a[0], &a[1]));
    /// The logarithm to base 2.
    [Wave, Math, NumPy] log2(x: Float) -> Common => real(&LOG2);
    /// The logarithm to base 10.
    [Wave, Math, NumPy] log10(x: Float) -> Common => real(&LOG10);
    /// `log(1 + x)`, accurate near 0.
    [Wave, Math, NumPy] log1p(x: Float) -> Common => maths!(log1p);
    /// The sine of an angle in radians.
    [Wave, Math, NumPy] sin(x: Float) -> Common => maths!(sin);
    /// The cosine of an angle in radians.
    [Wave, Math, NumPy] cos(x: Float) -> Common => maths!(cos);
    /// The tangent of an angle in radians.
    [Wave, Math, NumPy] tan(x: Float) -> Common => maths!(tan);
    /// The inverse sine, in radians.
    [Wave, Math, NumPy] asin(x: Float) -> Common => maths!(asin);
    /// The inverse cosine, in radians.
    [Wave, Math, NumPy] acos(x: Float) -> Common => maths!(acos);
    /// The inverse tangent, in radians.
    [Wave, Math, NumPy] atan(x: Float) -> Common => maths!(atan);
    /// The angle of the point `(x, y)`, from -pi to pi.
    [Wave, Math, NumPy] atan2(y: Float, x: Float) -> Common => maths!(atan2 0 1);
    /// The hyperbolic sine.
    [Wave, Math, NumPy] sinh(x: Float) -> Common => maths!(sinh);
    /// The hyperbolic cosine.
    [Wave, Math, NumPy] cosh(x: Float) -> Common => maths!(cosh);
    /// The hyperbolic tangent.
    [Wave, Math, NumPy] tanh(x: Float) -> Common => maths!(tanh);
    /// The inverse hyperbolic sine.
    [Wave, Math, NumPy] asinh(x: Float) -> Common => maths!(asinh);
    /// The inverse hyperbolic cosine.
    [Wave, Math, NumPy] acosh(x: Float) -> Common => maths!(acosh);
    /// The inverse hyperbolic tangent.
    [Wave, Math, NumPy] atanh(x: Float) -> Common => maths!(atanh);
    /// The error function.
    [Wave, Math, NumPy] erf(x: Float) -> Common => maths!(erf);
    /// `1 - erf(x)`, accurate for large `x`.
    [Wave, Math, NumPy] erfc(x: Float) -> Common => maths!(erfc);
    /// The gamma function. It is computed in `f64`.
    [Wave, Math] gamma(x: Float) -> Common => real(&GAMMA);
    /// The logarithm of the gamma function's magnitude. It is computed in `f64`.
    [Wave, Math] lgamma(x: Float) -> Common => real(&LOG_GAMMA);
    /// An angle in radians, converted to degrees.
    [Wave, Math, NumPy] degrees(x: Float) -> Common => generic("degrees");
    /// An angle in degrees, converted to radians.
    [Wave, Math, NumPy] radians(x: Float) -> Common => generic("radians");
};

static INTERPOLATION: &[Intrinsic] = rows! {
    /// `x`, held between two limits, as `clip` does.
    [Wave] clamp(x: Number, low: Number, high: Number) -> Python => generic("clip");
    /// `a` where `t` is 0, `b` where it is 1, and a straight line through those.
    [Wave] lerp(a: Number, b: Number, t: Number) -> Python => generic("lerp");
    /// 0 up to `low`, 1 from `high` on, and a smooth cubic between.
    [Wave] smoothstep(low: Number, high: Number, x: Number) -> Python => generic("smoothstep");
};

static ALGEBRA: &[Intrinsic] = rows! {
    /// The type of a vector of `length` numbers.
    [Wave] vector(length: Shape, dtype: DType = Text("f32")) -> Python => Rust(|c, a| c.tensor_type(1, &a[0], &a[1]));
    /// The type of a matrix whose shape is `(rows, columns)`.
    [Wave] matrix(shape: Shape, dtype: DType = Text("f32")) -> Python => Rust(|c, a| c.tensor_type(2, &a[0], &a[1]));
    /// The sum of the products of the parts of two vectors or quaternions.
    [Wave] dot(a: Tensor, b: Tensor) -> Python => Algebra("dot");
    /// The cross product of two vectors of 3. For two vectors of 2, its `z`.
    [Wave, NumPy] cross(a: Tensor, b: Tensor) -> Python => Algebra("cross");
    /// The matrix of each `a[i] * b[j]`.
    [Wave, NumPy] outer(a: Tensor, b: Tensor) -> Python => Algebra("outer");
    /// The square root of the sum of the squares of the parts.
    [Wave] length(a: Tensor) -> Python => Algebra("length");
    /// The sum of the squares of the parts.
    [Wave] length_sq(a: Tensor) -> Python => Algebra("length_sq");
    /// `a` divided by its length. A vector of zeros stays as it is.
    [Wave] normalize(a: Tensor) -> Python => Algebra("normalize");
    /// The `n` by `n` identity matrix.
    [Wave] identity(n: Shape) -> Python => Algebra("identity");
    /// The matrix with a vector on its diagonal, or the diagonal of a matrix.
    [Wave, NumPy] diag(a: Tensor) -> Python => Algebra("diag");
    /// A matrix with its rows as columns, as `a.T` is.
    [Wave, NumPy] transpose(a: Tensor) -> Python => Rust(|c, a| c.transpose(&a[0]));
    /// The sum of a matrix's diagonal.
    [Wave, NumPy] trace(a: Tensor) -> Python => Algebra("trace");
    /// The determinant of a square matrix.
    [Wave] determinant(a: Tensor) -> Python => Algebra("determinant");
    /// The inverse of a square matrix. That of a singular one holds infinities or NaNs.
    [Wave] inverse(a: Tensor) -> Python => Algebra("inverse");
    /// `(u, s, v)` with `a == u @ diag(s) @ v.T`. `u` and `v` are rotations, so the last of `s` may be negative.
    [Wave] svd3(a: Tensor) -> Python => Algebra("svd3");
    /// `(values, vectors)` of a symmetric matrix: its eigenvalues from the least, and their vectors as columns.
    [Wave] eigh3(a: Tensor) -> Python => Algebra("eigh3");
};

static QUATERNIONS: &[Intrinsic] = rows! {
    /// The type of a quaternion of these floats.
    [Wave] quaternion(dtype: DType = Text("f32")) -> Python => Rust(|c, a| c.quaternion_type(&a[0]));
    /// The rotation that changes nothing.
    [Wave] quat_identity() -> Python => Algebra("quat_identity");
    /// The rotation by `angle` radians about `axis`, which may have any length.
    [Wave] quat_from_axis_angle(axis: Tensor, angle: Float) -> Python => Algebra("quat_from_axis_angle");
    /// A vector of 3, rotated.
    [Wave] quat_rotate(q: Tensor, v: Tensor) -> Python => Algebra("quat_rotate");
    /// The opposite rotation.
    [Wave] quat_inverse(q: Tensor) -> Python => Algebra("quat_inverse");
    /// The 3 by 3 matrix that rotates as `q` does.
    [Wave] quat_to_matrix(q: Tensor) -> Python => Algebra("quat_to_matrix");
    /// The rotation a fraction `t` of the shorter way from `a` to `b`.
    [Wave] quat_slerp(a: Tensor, b: Tensor, t: Float) -> Python => Algebra("quat_slerp");
};

static ORIGINAL: &[Intrinsic] = rows! {
    /// The original WAVE's spelling of `thread_id(0)`.
    [Wave] thread_id_x() -> Position => Rust(|c, _| c.thread_id(&Value::Int(0)));
    /// The original WAVE's spelling of `thread_id(1)`.
    [Wave] thread_id_y() -> Position => Rust(|c, _| c.thread_id(&Value::Int(1)));
    /// The original WAVE's spelling of `thread_id(2)`.
    [Wave] thread_id_z() -> Position => Rust(|c, _| c.thread_id(&Value::Int(2)));
    /// The original WAVE's spelling of `workgroup_id(0)`.
    [Wave] workgroup_id_x() -> Position => Rust(|c, _| c.position(Special::WORKGROUP_ID, &Value::Int(0)));
    /// The original WAVE's spelling of `workgroup_size(0)`.
    [Wave] workgroup_size_x() -> Position => Rust(|c, _| c.position(Special::WORKGROUP_SIZE, &Value::Int(0)));
};
