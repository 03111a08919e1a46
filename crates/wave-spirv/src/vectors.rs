//! Gives each shared array one width of access, since SPIR-V cannot view a variable as another type.

use wave_ir::passes::{Pass, Rewriter};
use wave_ir::{ArrayId, Block, Function, Inst, Intrinsic, Operation, Value};
use wave_isa::Storage;

/// The array that an instruction accesses, and how many elements at once.
fn access(inst: &Inst) -> Option<(ArrayId, u8)> {
    use Operation::*;
    match inst.operation {
        Load(array) | Store(array) | AtomicLoad(array, _) | Atomic(array, ..) => Some((array, 1)),
        LoadVector { array, count } | StoreVector { array, count } => Some((array, count)),
        _ => None,
    }
}

/// The array of a cooperative matrix, and the elements of its rows. It may start at any multiple of those.
fn matrix_row(inst: &Inst) -> Option<(ArrayId, u8)> {
    let Operation::Intrinsic(Intrinsic::LoadOperand { array, shape, operand, transposed, .. }) = inst.operation else {
        return None;
    };
    Some((array, 1 << shape.bits[if transposed { operand as usize } else { 2 }]))
}

/// By array: the fewest elements that are accessed at once, if it is shared and accessed.
pub(crate) fn narrowest(function: &Function) -> Vec<Option<u8>> {
    let mut counts: Vec<Option<u8>> = vec![None; function.kernel.arrays.len()];
    function.walk(Block::ENTRY, &mut |_, data| {
        for (array, count) in data.insts.iter().filter_map(|inst| access(inst).or_else(|| matrix_row(inst))) {
            if matches!(function.array(array).storage, Storage::Shared { .. }) {
                counts[array.index()] = Some(counts[array.index()].map_or(count, |other| other.min(count)));
            }
        }
    });
    counts
}

/// Cuts each access to a shared array into pieces of that array's narrowest.
pub(crate) fn equalise(function: Function) -> Function {
    let (mut pass, mut is_uneven) = (Equalise(narrowest(&function)), false);
    function.walk(Block::ENTRY, &mut |_, data| is_uneven |= data.insts.iter().any(|inst| pass.cut(inst).is_some()));
    if is_uneven { Rewriter::new(&function, true).run(&mut pass) } else { function }
}

struct Equalise(Vec<Option<u8>>);

impl Equalise {
    /// The array of an access that is too wide, its elements, and those of each piece.
    fn cut(&self, inst: &Inst) -> Option<(ArrayId, u8, u8)> {
        let (array, count) = access(inst)?;
        self.0[array.index()].filter(|&piece| piece < count).map(|piece| (array, count, piece))
    }
}

impl Pass for Equalise {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let Some((array, count, piece)) = self.cut(inst) else { return rewriter.copy(self, inst) };
        let (args, mut loaded) = (rewriter.args(inst), Vec::<Value>::new());
        for first in (0..count).step_by(piece.into()) {
            let offset = rewriter.builder.offset_by(args[0], first.into());
            match inst.operation {
                Operation::LoadVector { .. } => loaded.extend(rewriter.builder.load_vector(array, offset, piece)),
                _ => rewriter.builder.store_vector(array, offset, &args[1 + usize::from(first)..][..piece.into()]),
            }
        }
        rewriter.bind_all(&inst.results, &loaded);
    }
}
