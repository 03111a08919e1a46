//! Functions of a number's bits.

use wave_isa::{DType, Op};

use crate::syntax::CompareOp;
use crate::to_ssa::convert::{for_integer, for_width};
use crate::to_ssa::value::{Scalar, Value, with_article};
use crate::to_ssa::{Checker, Flow};

impl Checker<'_> {
    /// A number with a width: a plain integer has the one that it acts as beside a typed one, and must fit in it.
    fn with_width(&mut self, value: &Value) -> Flow<Value> {
        match *value {
            Value::Scalar(Scalar { plain: Some(dtype), .. }) => self.in_bits_of(value, dtype).map(Value::from),
            _ => Ok(value.clone()),
        }
    }

    fn in_bits_of(&mut self, value: &Value, dtype: DType) -> Flow<Scalar> {
        let count = 1 << dtype.bits();
        self.require_within(value, (-count / 2, count - 1), &format!("{} bits", dtype.bits()))?;
        self.convert(value, dtype)
    }

    pub(in crate::to_ssa) fn bitcast(&mut self, value: &Value, to: DType) -> Flow<Value> {
        // A plain number has no width of its own, and takes the one that is asked for.
        let from = match (value.dtype().filter(|_| !value.is_plain_integer()), value.is_float(), to.size()) {
            (Some(dtype), ..) => dtype,
            (None, true, 8) => DType::F64,
            (None, true, _) => DType::F32,
            (None, false, size) => match [DType::U8, DType::U16, DType::U32, DType::U64][size.ilog2() as usize] {
                dtype if self.known_integer(value).is_none_or(|n| matches!(n >> dtype.bits(), 0 | -1)) => dtype,
                _ => self.mix([value]).integer()?,
            },
        };
        if from.size() != to.size() {
            bail!("cannot take the bits of {} as {}", with_article(from), with_article(to); "the two must have one width");
        }
        let is_plain = value.is_plain_integer() && value.dtype().is_some();
        let source = if is_plain { self.in_bits_of(value, from)? } else { self.convert(value, from)? };
        let id = self.stored(source);
        let id = self.reinterpret(id, to.register());
        Ok(if to == DType::Bool { self.loaded(to, id) } else { self.wrap(to, id) }.into())
    }

    /// Counts within the width of the value's own type.
    pub(super) fn count_bits(&mut self, forms: [Op; 2], value: &Value) -> Flow<Value> {
        let value = self.with_width(value)?;
        let own = Some(self.mix_as_in_c([&value]).integer()?).filter(|&dtype| dtype != DType::Bool);
        let Scalar { dtype, id, .. } = self.convert(&value, own.unwrap_or(DType::I32))?;
        let spare = u64::from(32u32.saturating_sub(dtype.bits()));
        let bits = if spare == 0 { id } else { self.op_with(Op::And, id, u64::from(u32::MAX) >> spare) };
        let count = self.op(for_width(dtype, forms), &[bits]);
        let count = if forms[0] == Op::Clz && spare != 0 { self.op_with(Op::Isub, count, spare) } else { count };
        self.plain(Scalar::new(DType::I32, count))
    }

    pub(super) fn reverse_bits(&mut self, value: &Value) -> Flow<Value> {
        let value = self.with_width(value)?;
        let dtype =
            Some(self.mix_as_in_c([&value]).integer()?).filter(|&dtype| dtype != DType::Bool).unwrap_or(DType::I32);
        let bits = self.convert(&value, dtype)?.id;
        let reversed = if dtype.size() == 8 {
            let [high, low] =
                [self.builder.low(bits), self.builder.high(bits)].map(|half| self.op(Op::Bitrev, &[half]));
            self.builder.pack(low, high)
        } else {
            let whole = self.op(Op::Bitrev, &[bits]);
            self.op_with(if dtype.is_signed() { Op::Sar } else { Op::Shr }, whole, (32 - dtype.bits()).into())
        };
        Ok(Scalar::new(dtype, reversed).into())
    }

    /// The upper half of the full product.
    pub(super) fn mul_hi(&mut self, factors: &[Value]) -> Flow<Value> {
        let factors = [self.with_width(&factors[0])?, self.with_width(&factors[1])?];
        let dtype = self.mix_as_in_c(&factors).integer()?;
        if dtype.size() < 4 {
            bail!("`mul_hi` takes integers of 32 or 64 bits, not {dtype}");
        }
        let (a, b) = (self.convert(&factors[0], dtype)?, self.convert(&factors[1], dtype)?);
        let mut high = self.op(for_integer(dtype, [Op::SmulHi, Op::ImulHi, Op::LmulHi, Op::LmulHi]), &[a.id, b.id]);
        if dtype == DType::I64 {
            // Read as unsigned, a negative factor is 2^64 too large.
            for (factor, other) in [(a, b), (b, a)] {
                let is_negative = self.compare(CompareOp::Less, &factor.into(), &Value::Int(0))?;
                let corrected = self.op(Op::Lsub, &[high, other.id]);
                high = self.select(is_negative.id, corrected, high);
            }
        }
        Ok(Scalar::new(dtype, high).into())
    }
}
