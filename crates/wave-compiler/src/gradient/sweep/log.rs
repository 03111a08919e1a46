//! The log: for each thread, a column of the words that its replays cannot compute.
//!
//! A launch with an empty log only measures. It leaves the rows and the columns that it needs in `log_shape`.

use wave_ir::{ArrayId, Exit, Input, Value};
use wave_isa::{Array, AtomicOp, DType, FixedExtent, Op, Scope, Storage, Type};

use super::Sweep;

#[derive(Clone, Copy)]
pub struct Log {
    words: ArrayId,
    shape: ArrayId,
    /// A private word: the row that comes next.
    cursor: ArrayId,
    column: Value,
}

impl Log {
    pub const PARAMETERS: usize = 2;
}

impl Sweep<'_> {
    pub(super) fn open_log(&mut self) -> Log {
        let (words, shape) = (self.add_argument("log", DType::U32, 2), self.add_argument("log_shape", DType::U32, 1));
        let builder = &mut self.builder;
        builder.function.kernel.shapes.fixed.push(FixedExtent { array: shape.0 as u8, axis: 0, extent: 2 });
        let cursor = Array { name: "cursor".into(), element: DType::U32, storage: Storage::Private { len: 1 } };
        let (cursor, zero, one) = (builder.declare(cursor), builder.word(0), builder.word(1));
        builder.store(cursor, zero, zero);
        let second = builder.input(Input::Stride(shape, 0));
        let column = builder.atomic(shape, AtomicOp::Add, Scope::Device, &[second, one]);
        Log { words, shape, cursor, column }
    }

    /// Ends the first run.
    pub(super) fn close_log(&mut self) {
        let Some(log) = self.log else { return };
        let (rows, index) = (self.log_position(), self.builder.function.kernel.index_type);
        let (first, capacity) = (self.builder.constant(index, 0), self.builder.input(Input::Dim(log.words, 0)));
        self.builder.atomic(log.shape, AtomicOp::Max, Scope::Device, &[first, rows]);
        let is_empty = self.builder.with_constant(if index.is_wide() { Op::LcmpEq } else { Op::IcmpEq }, capacity, 0);
        self.builder.exit_if(is_empty, Exit::Halt);
        let (before, zero) = (self.builder.offset_by(rows, -1), self.builder.word(0));
        let last = self.builder.pure(Op::Imax, &[before, zero]);
        let (_, fits) = self.entry(log, last);
        self.require(fits, "the log is too small: measure it with an empty one, and clear `log_shape` each time");
    }

    pub(super) fn log_position(&mut self) -> Value {
        let zero = self.builder.word(0);
        self.log.map_or(zero, |log| self.builder.load(log.cursor, zero))
    }

    pub(super) fn seek_log(&mut self, row: Value) {
        if let Some(log) = self.log {
            let zero = self.builder.word(0);
            self.builder.store(log.cursor, zero, row);
        }
    }

    pub(super) fn write_log(&mut self, value: Value) {
        for word in self.as_words(value) {
            let (words, offset, fits) = self.next_entry();
            self.builder.when(fits, |builder| builder.store(words, offset, word));
        }
    }

    pub(super) fn read_log(&mut self, ty: Type) -> Value {
        self.join(ty, |this| {
            let (words, offset, _) = this.next_entry();
            this.builder.load(words, offset)
        })
    }

    fn next_entry(&mut self) -> (ArrayId, Value, Value) {
        let (log, row) = (self.log.expect("a kernel that logs has a log"), self.log_position());
        // It stops short of wrapping, where no log can follow.
        let next = self.builder.offset_by(row, 1);
        let next = self.builder.with_constant(Op::Umin, next, i32::MAX as u64);
        self.seek_log(next);
        let (offset, fits) = self.entry(log, row);
        (log.words, offset, fits)
    }

    /// The offset of the thread's word in a row, and whether the log has it.
    fn entry(&mut self, log: Log, row: Value) -> (Value, Value) {
        let (index, builder) = (self.builder.function.kernel.index_type, &mut self.builder);
        let [below, times, plus] =
            if index.is_wide() { [Op::UlcmpLt, Op::Lmul, Op::Ladd] } else { [Op::UcmpLt, Op::Imul, Op::Iadd] };
        let [down, across] = [(0, row), (1, log.column)].map(|(axis, position)| {
            let position = builder.widen(position, index);
            let [extent, stride] = [Input::Dim, Input::Stride].map(|input| builder.input(input(log.words, axis)));
            (builder.pure(times, &[position, stride]), builder.pure(below, &[position, extent]))
        });
        (builder.pure(plus, &[down.0, across.0]), builder.pure(Op::Pand, &[down.1, across.1]))
    }
}
