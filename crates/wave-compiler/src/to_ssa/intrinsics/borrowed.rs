//! The functions of Python and its libraries that kernels know, where they are not the same as `wave_gpu`'s.

use super::Lowering::Rust;
use super::real::{FMOD, REMAINDER};
use super::signature::{Intrinsic, rows};
use super::{core, generic, real};
use crate::syntax::{BinaryOp, CompareOp, UnaryOp};
use crate::to_ssa::Checker;
use crate::to_ssa::rounding::Rounding::{Down, Nearest, Up};
use crate::to_ssa::value::{Form, Value};

pub(super) static ALL: &[Intrinsic] = rows! {
    [Builtins] bool(x) => Rust(|c, a| c.truth(&a[0]).map(Value::from));
    [Builtins] int(x: Numbers) => Rust(|c, a| c.int(&a[0]));
    [Builtins] float(x: Numbers) => Rust(|c, a| c.builtin_float(&a[0]));
    [Builtins] round(x: Numbers, digits = None) => Rust(|c, a| match a[1] {
        Value::None => c.rounded(Nearest, &a[0]),
        _ => c.round_to_digits(&a[0], &a[1]),
    });
    [Builtins, NumPy] divmod(x, y) => generic("divide_with_remainder");
    [Builtins] pow(base: Numbers, exp: Numbers, mod = None) => Rust(|c, a| match a[2] {
        Value::None => c.binary(BinaryOp::Power, &a[0], &a[1]),
        _ => c.on_integers("modular_power", a),
    });
    /// The least value.
    [Builtins] min(*values: Numbers) -> Common => Rust(|c, a| c.builtin_extreme(false, &a[0]));
    /// The greatest value.
    [Builtins] max(*values: Numbers) -> Common => Rust(|c, a| c.builtin_extreme(true, &a[0]));
    [Builtins] range(*bounds) => Rust(|c, a| c.range(a[0].as_tuple().unwrap_or_default()));
    [Builtins] len(x) => Rust(|c, a| c.special_method(&a[0], "__len__", &[])?.map_or_else(|| c.length(&a[0]), Ok));
    [Builtins] enumerate(iterable, start: Integer = Int(0)) => Rust(|c, a| {
        Ok(Value::group(Form::Enumerate, vec![a[0].clone(), c.plain(a[1].clone())?]))
    });
    [Builtins] zip(*iterables, strict = None) => Rust(|c, a| c.zip(a[0].as_tuple().unwrap_or_default(), &a[1]));
    [Builtins] reversed(sequence) => Rust(|_, a| Ok(Value::group(Form::Reversed, a.into())));
    [Builtins] tuple(iterable) => Rust(|c, a| c.collect_tuple(&a[0]));
    [Builtins] list(iterable = None) => Rust(|c, a| match a[0] {
        Value::None => Ok(c.list(Vec::new())),
        _ => c.collect_tuple(&a[0]).map(|items| c.list(items.items().into())),
    });
    [Builtins] isinstance(object, classinfo) => Rust(|c, a| Ok(c.boolean(Checker::is_instance(&a[0], &a[1])?).into()));
    [Builtins] str(*values) => Rust(|_, _| bail!("kernels have no operations on strings"; "to print, use an f-string"));
    [Builtins] NotImplemented(*values) => Rust(|_, _| bail!("`NotImplemented` cannot be called"));
    [NumPy] ndarray(*values) => Rust(|_, _| bail!("`ndarray` is only for `isinstance`"));
    [NumPy] integer(*values) => Rust(|_, _| bail!("`integer` is only for `isinstance`"));
    [NumPy] floating(*values) => Rust(|_, _| bail!("`floating` is only for `isinstance`"));
    [Itertools] product(*iterables, repeat = Int(1)) => Rust(|c, a| c.product(a[0].items(), &a[1]));
    [NumPy] ndindex(*shape) => Rust(|c, a| c.ndindex(a[0].items()));
    [Dataclasses] replace(*instance) => Rust(|_, _| unreachable!("it takes any keyword, so it is lowered apart"));
    [Wave] _dict(pairs) => Rust(|c, a| c.dictionary(a[0].items()));
    [Wave] _draw(generator, kind, dtype) => Rust(|c, a| c.draw_from(&a[0], &a[1], &a[2]));
    [Builtins] sum(iterable, start = Int(0)) => generic("total");
    [Builtins] any(iterable) => generic("any_of");
    [Builtins] all(iterable) => generic("all_of");
    [Builtins] print(*values, sep = Text(" "), end = Text("\n"), flush = None) => Rust(|c, a| {
        let items = a[0].as_tuple().unwrap_or_default();
        let mut parts: Vec<_> = items.iter().flat_map(|item| [a[1].clone(), item.clone()]).skip(1).collect();
        parts.push(a[2].clone());
        c.print(&parts).map(|()| Value::None)
    });

    [Math] fmod(x, y) => real(&FMOD);
    [Math] pow(x, y) => Rust(|c, a| {
        let base = c.float_beside(&a[0], &a[1])?;
        c.binary(BinaryOp::Power, &base, &a[1])
    });
    [Math] remainder(x, y) => real(&REMAINDER);
    [Math] floor(x: Numbers) => Rust(|c, a| c.rounded(Down, &a[0]));
    [Math] ceil(x: Numbers) => Rust(|c, a| c.rounded(Up, &a[0]));
    [Math] trunc(x) => Rust(|c, a| c.int(&a[0]));
    [Math, NumPy] gcd(x, y) => Rust(|c, a| c.on_integers("gcd", a));
    [Math, NumPy] lcm(x, y) => Rust(|c, a| c.on_integers("lcm", a));
    [Math] isqrt(n) => Rust(|c, a| c.on_integers("isqrt", a));
    [Math] factorial(n) => Rust(|c, a| c.on_integers("factorial", a));
    [Math] perm(n, k) => Rust(|c, a| c.on_integers("permutations", a));
    [Math] comb(n, k) => Rust(|c, a| c.on_integers("combinations", a));
    [Math] isclose(a, b, rel_tol = Float(1e-9), abs_tol = Float(0.0)) => generic("isclose");
    [Math] dist(p, q) => generic("distance");
    [Math] prod(iterable, start = Int(1)) => generic("product");

    [NumPy] square(x: Numbers) => generic("square");
    [NumPy] where(condition: Numbers, x: Numbers, y: Numbers) => generic("where");
    [NumPy] round(x: Numbers) => Rust(|c, a| c.whole(Nearest, &a[0]));
    [NumPy] add(x, y) => Rust(|c, a| c.binary(BinaryOp::Add, &a[0], &a[1]));
    [NumPy] subtract(x, y) => Rust(|c, a| c.binary(BinaryOp::Subtract, &a[0], &a[1]));
    [NumPy] multiply(x, y) => Rust(|c, a| c.binary(BinaryOp::Multiply, &a[0], &a[1]));
    [NumPy] divide(x, y) => Rust(|c, a| c.binary(BinaryOp::Divide, &a[0], &a[1]));
    [NumPy] floor_divide(x, y) => Rust(|c, a| c.binary(BinaryOp::FloorDivide, &a[0], &a[1]));
    [NumPy] mod(x, y) => Rust(|c, a| c.binary(BinaryOp::Modulo, &a[0], &a[1]));
    [NumPy] negative(x) => Rust(|c, a| c.unary(UnaryOp::Negate, &a[0]));
    [NumPy] logical_not(x: Numbers) => Rust(|c, a| c.unary(UnaryOp::Not, &a[0]));
    [NumPy] logical_and(x: Numbers, y: Numbers) => core("logical_and");
    [NumPy] logical_or(x: Numbers, y: Numbers) => core("logical_or");
    [NumPy] logical_xor(x, y) => core("logical_xor");
    [NumPy] logaddexp(x, y) => generic("logaddexp");
    [NumPy] finfo(dtype) => Rust(|c, a| c.float_limits(&a[0]));
    [NumPy] iinfo(dtype) => Rust(|c, a| c.integer_limits(&a[0]));
    [NumPy] array(object, dtype = None) => Rust(|c, a| c.constant_array(&a[0], &a[1]));

    [Operator] add(a, b) => Rust(|c, a| c.binary(BinaryOp::Add, &a[0], &a[1]));
    [Operator] sub(a, b) => Rust(|c, a| c.binary(BinaryOp::Subtract, &a[0], &a[1]));
    [Operator] mul(a, b) => Rust(|c, a| c.binary(BinaryOp::Multiply, &a[0], &a[1]));
    [Operator] matmul(a, b) => Rust(|c, a| c.binary(BinaryOp::MatrixMultiply, &a[0], &a[1]));
    [Operator] truediv(a, b) => Rust(|c, a| c.binary(BinaryOp::Divide, &a[0], &a[1]));
    [Operator] floordiv(a, b) => Rust(|c, a| c.binary(BinaryOp::FloorDivide, &a[0], &a[1]));
    [Operator] mod(a, b) => Rust(|c, a| c.binary(BinaryOp::Modulo, &a[0], &a[1]));
    [Operator] pow(a, b) => Rust(|c, a| c.binary(BinaryOp::Power, &a[0], &a[1]));
    [Operator] lshift(a, b) => Rust(|c, a| c.binary(BinaryOp::ShiftLeft, &a[0], &a[1]));
    [Operator] rshift(a, b) => Rust(|c, a| c.binary(BinaryOp::ShiftRight, &a[0], &a[1]));
    [Operator] and_(a, b) => Rust(|c, a| c.binary(BinaryOp::And, &a[0], &a[1]));
    [Operator] or_(a, b) => Rust(|c, a| c.binary(BinaryOp::Or, &a[0], &a[1]));
    [Operator] xor(a, b) => Rust(|c, a| c.binary(BinaryOp::Xor, &a[0], &a[1]));
    [Operator] eq(a, b) => Rust(|c, a| c.rich_compare(CompareOp::Equal, &a[0], &a[1]));
    [Operator] ne(a, b) => Rust(|c, a| c.rich_compare(CompareOp::NotEqual, &a[0], &a[1]));
    [Operator] lt(a, b) => Rust(|c, a| c.rich_compare(CompareOp::Less, &a[0], &a[1]));
    [Operator] le(a, b) => Rust(|c, a| c.rich_compare(CompareOp::LessEqual, &a[0], &a[1]));
    [Operator] gt(a, b) => Rust(|c, a| c.rich_compare(CompareOp::Greater, &a[0], &a[1]));
    [Operator] ge(a, b) => Rust(|c, a| c.rich_compare(CompareOp::GreaterEqual, &a[0], &a[1]));
    [Operator] pos(a) => Rust(|c, a| c.unary(UnaryOp::Plus, &a[0]));
    [Operator] neg(a) => Rust(|c, a| c.unary(UnaryOp::Negate, &a[0]));
    [Operator] invert(a) => Rust(|c, a| c.unary(UnaryOp::Invert, &a[0]));
    [Operator] not_(a) => Rust(|c, a| c.truth(&a[0]).map(|truth| c.not(truth).into()));

    [Wave] const(*values) => Rust(|_, _| bail!("`const` is an annotation, as in `size: wave_gpu.const`"));
};
