//! Measures where a driver keeps the elements of its cooperative matrices, which Vulkan leaves open.
//!
//! One wave multiplies matrices in each way that tile kernels do. Products of chosen operands show the layouts, and
//! then products of arbitrary ones must all come out exactly as those layouts say.

use wave_ir::abi::{Bit, Fragment, Layout, MatrixShape, MatrixUnit, Operand};
use wave_ir::{ArrayId, Builder, Exit, Function, Intrinsic, Operation, Value};
use wave_isa::scalar::encode_float;
use wave_isa::{Array, Convention, DType, Instruction, Kernel, Op, Param, ParamKind, Special, Storage, Type};

use crate::module::Module;
use crate::{Program, Target, emit};

/// No side of a matrix has more bytes, so that `bf16` can count its elements.
const SIDE_BYTES: usize = 32;
/// The parts: A and B as squares in memory, A and B by lane, and then each product's sums by lane. Last comes `TURNS`.
const SQUARES: usize = 0;
const SHARES: usize = 2;
const SUMS: usize = 4;
/// Each product is added this many times, in a loop that the driver cannot unroll.
const TURNS: u32 = 2;

/// Where an operand comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// Shared memory that is written in vectors, or else an element at a time.
    Shared {
        is_wide: bool,
        transposed: bool,
    },
    Registers,
}

const WIDE: Source = Source::Shared { is_wide: true, transposed: false };
const WIDE_ACROSS: Source = Source::Shared { is_wide: true, transposed: true };
const NARROW: Source = Source::Shared { is_wide: false, transposed: false };
const NARROW_ACROSS: Source = Source::Shared { is_wide: false, transposed: true };
/// The sources of A and B in each product. The last two have one in registers, in that order.
const PRODUCTS: [[Source; 2]; 6] = [
    [WIDE, WIDE],
    [WIDE_ACROSS, WIDE_ACROSS],
    [NARROW, NARROW_ACROSS],
    [NARROW_ACROSS, NARROW],
    [Source::Registers, WIDE],
    [WIDE, Source::Registers],
];
const FROM_REGISTERS: usize = PRODUCTS.len() - 2;
const PARTS: usize = SUMS + PRODUCTS.len();

/// Small whole numbers, for each part of the array.
type Parts = [Vec<i32>; PARTS];
/// The m, n and k of an element.
type Coordinates = [usize; 3];

/// A shader that measures one shape. Its one argument is an array of `u32`, and it runs as one workgroup.
pub struct MatrixProbe {
    shape: MatrixShape,
    target: Target,
}

impl MatrixProbe {
    /// `None` for a shape that tile kernels cannot use.
    pub fn new(shape: MatrixShape, target: &Target) -> Option<Self> {
        let (probe, types) = (Self { shape, target: *target }, (shape.operand, shape.accumulator));
        let suits = matches!(types, (DType::F16 | DType::BF16, DType::F32) | (DType::I8, DType::I32))
            && shape.bits.iter().all(|bits| (3..=probe.side().ilog2() as u8).contains(bits));
        suits.then_some(probe)
    }

    /// The elements along a square.
    fn side(&self) -> usize {
        SIDE_BYTES / self.shape.operand.size()
    }

    /// The words of each part of the array.
    fn part(&self) -> usize {
        self.side().pow(2)
    }

    fn zeros(&self) -> Parts {
        std::array::from_fn(|_| vec![0; self.part()])
    }

    /// Bytes cannot count a matrix's elements, so they always come from shared memory.
    fn products(&self) -> &'static [[Source; 2]] {
        if self.shape.operand.is_float() { &PRODUCTS } else { &PRODUCTS[..FROM_REGISTERS] }
    }

    /// Its declarations, and an access that gets the array a place among the arguments.
    pub fn kernel() -> Kernel {
        Kernel {
            params: vec![Param { name: "words".into(), kind: ParamKind::Array(0) }],
            arrays: vec![Array { name: "words".into(), element: DType::U32, storage: Storage::Argument { rank: 1 } }],
            code: vec![Instruction::new(Op::Store, &[0, 0, 0])],
            ..Kernel::new("matrix_probe", Convention::Named)
        }
    }

    /// Its code, for arguments with this layout.
    pub fn program(&self, layout: &Layout) -> Result<Program, String> {
        let (mut module, function) = (Module::new(), self.function());
        let shape = emit::Shape {
            workgroup: [self.target.wave_width, 1, 1],
            uses_lanes: true,
            disjoint: true,
            headroom: true,
            report: ArrayId(u32::MAX),
        };
        emit::entry(&mut module, "main", &function, layout, &self.target, shape)?;
        Ok(Program { words: module.finish(), tables: Vec::new(), uses_lanes: true })
    }

    fn sizes(&self) -> Coordinates {
        self.shape.bits.map(|bits| 1 << bits)
    }

    /// A lane's share of a matrix along two of m, n and k, if no lane repeats another.
    fn share(&self, axes: [usize; 2]) -> usize {
        self.sizes()[axes[0]] * self.sizes()[axes[1]] / self.target.wave_width as usize
    }

    fn function(&self) -> Function {
        let (shape, words, mut builder) = (self.shape, ArrayId(0), Builder::new(Self::kernel()));
        let (lane, side, of_sums) = (builder.special(Special::LaneId), self.side(), shape.accumulator.register());
        // In shared memory, half a row is left before each row.
        let (margin, stride) = (side / 2, side * 3 / 2);
        let widest = self.sizes().into_iter().fold(margin, usize::min);
        let offsets = |builder: &mut Builder, part: usize, first: Value, count: usize| -> Vec<Value> {
            (0..count).map(|at| builder.offset_by(first, (part * self.part() + at) as i64)).collect()
        };
        let own_offsets = |builder: &mut Builder, part: usize, count: usize| {
            let first = builder.with_constant(Op::Imul, lane, count as u64);
            offsets(builder, part, first, count)
        };
        let squares = [0, 1].map(|operand| {
            [widest, 1].map(|width| {
                let storage = Storage::Shared { len: (side * stride + margin) as u32 };
                let array = builder.declare(Array { name: "square".into(), element: shape.operand, storage });
                // A lane copies half a row.
                for first in (0..2 * side).step_by(self.target.wave_width as usize) {
                    let half = builder.offset_by(lane, first as i64);
                    let exists = builder.with_constant(Op::UcmpLt, half, 2 * side as u64);
                    builder.when(exists, |builder| {
                        let (from, row) = (
                            builder.with_constant(Op::Imul, half, margin as u64),
                            builder.with_constant(Op::Shr, half, 1),
                        );
                        let padding = builder.with_constant(Op::Imul, row, margin as u64);
                        let to = builder.pure(Op::Iadd, &[from, padding]);
                        let from = offsets(builder, SQUARES + operand, from, margin);
                        let elements: Vec<Value> = from.into_iter().map(|at| builder.load(words, at)).collect();
                        for (piece, at) in elements.chunks(width).zip((margin as i64..).step_by(width)) {
                            let to = builder.offset_by(to, at);
                            builder.store_vector(array, to, piece);
                        }
                    });
                }
                array
            })
        });
        builder.effect(Operation::Barrier, &[]);
        let load = |builder: &mut Builder, at: Value, ty: Type| {
            let word = builder.load(words, at);
            builder.bitcast(word, ty)
        };
        let operand_of = |builder: &mut Builder, at: usize, source: Source| {
            let operand = [Operand::A, Operand::B][at];
            let Source::Shared { is_wide, transposed } = source else {
                let ty = if shape.operand == DType::BF16 { Type::F32 } else { Type::I32 };
                let own = own_offsets(builder, SHARES + at, self.share([at, 2]));
                let elements: Vec<Value> = own.into_iter().map(|at| load(builder, at, ty)).collect();
                return builder.intrinsic(Intrinsic::MakeOperand(shape, operand), &elements, &[Type::I32])[0];
            };
            let (array, first) = (squares[at][usize::from(!is_wide)], builder.word(margin as u32));
            let load = Intrinsic::LoadOperand { array, shape, operand, stride: stride as u32, transposed };
            builder.intrinsic(load, &[first], &[Type::I32])[0]
        };
        let count = self.share([0, 1]);
        let places: Vec<Value> =
            (0..self.products().len()).flat_map(|at| own_offsets(&mut builder, SUMS + at, count)).collect();
        let last = builder.word((PARTS * self.part()) as u32);
        let mut carried = vec![builder.load(words, last)];
        carried.extend(places.iter().map(|&at| load(&mut builder, at, of_sums)));
        let sums = builder.repeat(&carried, |builder, body, carried| {
            let is_done = builder.with_constant(Op::IcmpEq, carried[0], 0);
            builder.exit_if(is_done, Exit::Break(body, carried[1..].into()));
            let mut next = vec![builder.offset_by(carried[0], -1)];
            for (sources, sums) in self.products().iter().zip(carried[1..].chunks(count)) {
                let args = [&[0, 1].map(|at| operand_of(builder, at, sources[at]))[..], sums].concat();
                next.extend(builder.intrinsic(Intrinsic::Mma(shape), &args, &vec![of_sums; count]));
            }
            next.into()
        });
        for (place, sum) in places.into_iter().zip(sums) {
            let word = builder.bitcast(sum, Type::I32);
            builder.store(words, place, word);
        }
        builder.finish()
    }

    /// The unit, or why the driver's matrices cannot be used. `run` launches the shader on an array.
    pub fn measure(&self, mut run: impl FnMut(&mut [u32]) -> Result<(), String>) -> Result<MatrixUnit, String> {
        let mut multiply = |parts: &Parts| {
            let mut words = self.encode(parts);
            run(&mut words)?;
            let value =
                |&word: &u32| if self.shape.operand.is_float() { f32::from_bits(word) } else { word as i32 as f32 };
            Ok(words[SUMS * self.part()..PARTS * self.part()].iter().map(value).collect::<Vec<f32>>())
        };
        let (side, from_registers) = (self.side(), self.products().len() - FROM_REGISTERS);
        let sums = self.locate_sums(&mut multiply)?;
        let fragment = self.fragment(&sums, [0, 1]).ok_or_else(|| format!("its sums lie irregularly: {sums:?}"))?;
        let located = (0..from_registers).map(|at| self.locate_operand(at, &sums, &mut multiply));
        let located: Vec<Vec<Coordinates>> = located.collect::<Result<_, _>>()?;
        let mut operands = [0, 1].map(|at| self.fragment(located.get(at)?, [at, 2]));

        let mut parts = self.zeros();
        for (at, number) in parts.iter_mut().flatten().enumerate() {
            *number = ((at as u32).pow(2).wrapping_mul(0x9E37_79B9) >> 28) as i32 - 8;
        }
        let results = multiply(&parts)?;
        let is_right = |product: usize| {
            let element = |at: usize, free: usize, k: usize| match PRODUCTS[product][at] {
                Source::Shared { transposed: false, .. } => parts[SQUARES + at][free * side + k],
                Source::Shared { transposed: true, .. } => parts[SQUARES + at][k * side + free],
                Source::Registers => {
                    let slot = located[at].iter().position(|found| (found[at], found[2]) == (free, k));
                    slot.map_or(0, |slot| parts[SHARES + at][slot])
                }
            };
            sums.iter().enumerate().all(|(slot, &[m, n, _])| {
                let sum: i32 = (0..self.sizes()[2]).map(|k| element(0, m, k) * element(1, n, k)).sum();
                results[product * self.part() + slot] == (parts[SUMS + product][slot] + TURNS as i32 * sum) as f32
            })
        };
        if let Some(wrong) = (0..FROM_REGISTERS).find(|&product| !is_right(product)) {
            return Err(format!("it gets product {wrong} of the probe wrong"));
        }
        for (at, operand) in operands.iter_mut().enumerate() {
            *operand = operand.filter(|_| is_right(FROM_REGISTERS + at));
        }
        Ok(MatrixUnit { shape: self.shape, operands, sums: fragment })
    }

    fn encode(&self, parts: &Parts) -> Vec<u32> {
        let word = |(at, &number): (usize, &i32)| {
            let single = (number as f32).to_bits();
            match at / self.part() {
                _ if !self.shape.operand.is_float() => number as u32,
                SUMS.. => single,
                // Just below, or at the tie just above: only rounding to the nearest gives a small number back.
                SHARES.. if self.shape.operand == DType::BF16 => match number.abs() {
                    1..=8 if at % 2 == 0 => single - 1,
                    1..=8 => single + 0x8000,
                    _ => single,
                },
                _ => encode_float(number.into(), self.shape.operand) as u32,
            }
        };
        parts.iter().flatten().enumerate().map(word).chain([TURNS]).collect()
    }

    /// Which sum each element of each lane is, from a product whose sums are their own positions.
    fn locate_sums(
        &self,
        multiply: &mut impl FnMut(&Parts) -> Result<Vec<f32>, String>,
    ) -> Result<Vec<Coordinates>, String> {
        let (mut parts, side) = (self.zeros(), self.side());
        for row in 0..side {
            parts[SQUARES][row * side..][..2].copy_from_slice(&[row as i32, 1]);
            parts[SQUARES + 1][row * side..][..2].copy_from_slice(&[side as i32, row as i32]);
        }
        let (results, [m, n, _]) = (multiply(&parts)?, self.sizes());
        let positions = results[..m * n].iter().map(|&sum| sum as usize / TURNS as usize);
        Ok(positions.map(|position| [position / side, position % side, 0]).collect())
    }

    /// The same for A or B, whose elements are numbered from 1 and multiplied by rows of the identity.
    fn locate_operand(
        &self,
        operand: usize,
        sums: &[Coordinates],
        multiply: &mut impl FnMut(&Parts) -> Result<Vec<f32>, String>,
    ) -> Result<Vec<Coordinates>, String> {
        let (sizes, other, side) = (self.sizes(), 1 - operand, self.side());
        let mut located = vec![[0; 3]; sizes[operand] * sizes[2]];
        for first in (0..sizes[2]).step_by(sizes[other]) {
            let mut parts = self.zeros();
            parts[SHARES + operand] = (1..).take(self.part()).collect();
            (first..sizes[2]).for_each(|k| parts[SQUARES + other][(k - first) * side + k] = 1);
            for (&number, sum) in multiply(&parts)?[(FROM_REGISTERS + operand) * self.part()..].iter().zip(sums) {
                if let Some(found) = located.get_mut((number as usize / TURNS as usize).wrapping_sub(1)) {
                    (found[operand], found[2]) = (sum[operand], first + sum[other]);
                }
            }
        }
        Ok(located)
    }

    /// The fragment that puts each element of each lane at these coordinates, if each bit of their numbers stands for
    /// one bit of two axes.
    fn fragment(&self, located: &[Coordinates], axes: [usize; 2]) -> Option<Fragment> {
        let named = |axis: usize, at: u8| [Bit::M, Bit::N, Bit::K][axis](at);
        let all = axes.into_iter().flat_map(|axis| (0..self.shape.bits[axis]).map(move |at| (axis, at)));
        let mut bits = vec![Bit::Same; located.len().ilog2() as usize];
        for (axis, at) in all {
            let follows =
                |&bit: &usize| (0..located.len()).all(|slot| located[slot][axis] >> at & 1 == slot >> bit & 1);
            let bit = (0..bits.len()).find(follows)?;
            bits[bit] = named(axis, at);
        }
        // A device is measured once, and lasts as long as the process.
        let (elements, lanes) =
            Some(bits).filter(|bits| !bits.contains(&Bit::Same))?.leak().split_at(self.share(axes).ilog2() as usize);
        Some(Fragment { lanes, elements })
    }
}

#[cfg(test)]
mod tests {
    use Bit::{K, M, N};
    use wave_isa::scalar::decode_float;

    use super::*;

    /// The row and column of an element of a lane. The rows of B are its n.
    type Place = fn(usize, usize) -> (usize, usize);

    /// What the probe finds on a model of a driver with 32 lanes, given the places of A, B and C.
    fn measured(
        operand: DType,
        bits: [u8; 3],
        places: [Place; 3],
        round: fn(u32) -> u32,
    ) -> Result<MatrixUnit, String> {
        let shape = MatrixShape { operand, accumulator: DType::F32, bits };
        let probe = MatrixProbe::new(shape, &Target::portable(32)).unwrap();
        probe.measure(|words| {
            let given = words.to_vec();
            let element = |at: usize, source: Source, free: usize, k: usize| {
                let bits = match source {
                    Source::Shared { transposed, .. } => {
                        given[(SQUARES + at) * probe.part()
                            + if transposed { k * probe.side() + free } else { free * probe.side() + k }]
                    }
                    Source::Registers => {
                        let share = probe.share([at, 2]);
                        let slot = (0..32 * share).find(|slot| places[at](slot / share, slot % share) == (free, k));
                        round(given[(SHARES + at) * probe.part() + slot.unwrap_or(0)])
                    }
                };
                decode_float(bits.into(), operand) as f32
            };
            let share = probe.share([0, 1]);
            for (product, [a, b]) in PRODUCTS.into_iter().enumerate() {
                for (slot, word) in words[(SUMS + product) * probe.part()..][..32 * share].iter_mut().enumerate() {
                    let (m, n) = places[2](slot / share, slot % share);
                    let sum: f32 = (0..1 << bits[2]).map(|k| element(0, a, m, k) * element(1, b, n, k)).sum();
                    *word = (f32::from_bits(*word) + TURNS as f32 * sum).to_bits();
                }
            }
            Ok(())
        })
    }

    /// The PTX manual's `m16n8k16`, twice side by side.
    const NVIDIA: [Place; 3] = [
        |lane, i| (lane / 4 + 8 * (i / 2 % 2), lane % 4 * 2 + i % 2 + 8 * (i / 4)),
        |lane, i| (lane / 4 + 8 * (i / 4), lane % 4 * 2 + i % 2 + 8 * (i / 2 % 2)),
        |lane, i| (lane / 4 + 8 * (i / 2 % 2), lane % 4 * 2 + i % 2 + 8 * (i / 4)),
    ];

    #[test]
    fn finds_nvidias_layouts() {
        let nearest = |bits: u32| (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
        for unit in [measured(DType::F16, [4; 3], NVIDIA, |bits| bits), measured(DType::BF16, [4; 3], NVIDIA, nearest)]
        {
            let MatrixUnit { operands: [a, b], sums, .. } = unit.unwrap();
            assert_eq!(sums, Fragment { lanes: &[N(1), N(2), M(0), M(1), M(2)], elements: &[N(0), M(3), N(3)] });
            assert_eq!(a, Some(Fragment { lanes: &[K(1), K(2), M(0), M(1), M(2)], elements: &[K(0), M(3), K(3)] }));
            assert_eq!(b, Some(Fragment { lanes: &[K(1), K(2), N(0), N(1), N(2)], elements: &[K(0), K(3), N(3)] }));
        }
        let narrow = measured(DType::F16, [4, 3, 4], NVIDIA, |bits| bits).unwrap();
        assert_eq!(narrow.operands.map(|each| each.unwrap().elements), [&[K(0), M(3), K(3)][..], &[K(0), K(3)]]);
    }

    #[test]
    fn operands_that_lanes_repeat_or_truncate_are_only_loaded() {
        let repeated: Place = |lane, i| (lane % 16, i);
        let rdna3 =
            measured(DType::F16, [4; 3], [repeated, repeated, |lane, i| (2 * i + lane / 16, lane % 16)], |bits| bits);
        let sums = Fragment { lanes: &[N(0), N(1), N(2), N(3), M(0)], elements: &[M(1), M(2), M(3)] };
        assert_eq!(rdna3.map(|unit| (unit.operands, unit.sums)), Ok(([None; 2], sums)));
        assert_eq!(measured(DType::BF16, [4; 3], NVIDIA, |bits| bits >> 16).unwrap().operands, [None; 2]);
    }

    #[test]
    fn irregular_sums_are_refused() {
        let skewed: Place = |lane, i| (2 * i + lane / 16, (lane + i) % 16);
        let refusal = measured(DType::F16, [4; 3], [NVIDIA[0], NVIDIA[1], skewed], |bits| bits).unwrap_err();
        assert!(refusal.starts_with("its sums lie irregularly"));
    }
}
