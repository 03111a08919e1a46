//! A bound on the height of a syntax tree, from its tokens alone, so that no parser's recursion overflows the stack.

use crate::limits;

/// The count for the inside of one pair of brackets.
#[derive(Default)]
pub(crate) struct Height {
    /// The levels above the brackets.
    outer: usize,
    /// The levels that the tokens of the current item may add.
    run: usize,
    /// Those of them that go on past a comma.
    floor: usize,
    /// The tallest of the current item's closed brackets. Each later operator may be its ancestor: `(a + b) + c`.
    inner: usize,
    /// The tallest of the finished items.
    peak: usize,
}

impl Height {
    /// Counts a token that may cost a level.
    pub fn grow(&mut self) {
        self.run += 1;
    }

    /// Keeps the levels so far until the statement ends.
    pub fn span_commas(&mut self) {
        self.floor = self.run;
    }

    pub fn comma(&mut self) {
        self.peak = self.tallest();
        self.run = self.floor;
        if self.floor == 0 {
            self.inner = 0;
        }
    }

    pub fn end_statement(&mut self) {
        self.floor = 0;
        self.comma();
    }

    /// The count for brackets that open here.
    pub fn open(&self) -> Self {
        Self { outer: self.outer + self.run, ..Self::default() }
    }

    pub fn close(&mut self, inside: &Self) {
        self.inner = self.inner.max(inside.tallest());
    }

    pub fn is_excessive(&self) -> bool {
        self.outer + self.run + self.inner > limits::OPERATORS
    }

    fn tallest(&self) -> usize {
        self.peak.max(self.run + self.inner)
    }
}
