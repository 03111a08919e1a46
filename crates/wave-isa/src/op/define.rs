//! The macro that turns the table's rows into `Op`, its descriptions and its evaluator.

/// A row is `Name "mnemonic" [opcode modifier since] {form} "meaning";`.
///
/// The form of a pure instruction is a closure, whose types are those of fields B onwards and of the result A.
/// Any other form is a list of operands and an `Action`.
macro_rules! instructions {
    ($($category:ident {$(
        $name:ident $mnemonic:literal [$opcode:literal $modifier:literal $since:ident] $form:tt $meaning:literal;
    )+})+) => {
        /// An instruction of the WAVE instruction set.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op {
            $($(#[doc = $meaning] $name,)+)+
        }

        pub(super) static ROWS: &[OpInfo] = &[$($(OpInfo {
            mnemonic: $mnemonic,
            opcode: $opcode,
            modifier: $modifier,
            category: Category::$category,
            since: Version::$since,
            operands: form!(operands $form),
            action: form!(action $form),
            meaning: $meaning,
        },)+)+];

        impl Op {
            /// Every instruction, in the order of the table.
            pub const ALL: &'static [Op] = &[$($(Op::$name,)+)+];

            /// Hands a pure instruction to the visitor as a type. Gives `None` for any other instruction.
            pub fn visit<V: Visitor>(self, visitor: V) -> Option<V::Output> {
                match self {
                    $($(Op::$name => form!(visit visitor $form),)+)+
                }
            }
        }
    };
}

macro_rules! form {
    (operands {|$($arg:ident: $ty:ty),+| -> $result:ty $body:block}) => {
        &[
            Operand { slot: Slot::A, kind: Kind::Def(Ty::Fixed(<$result>::TYPE)) },
            $(Operand { slot: form!(slot $arg), kind: Kind::Use(Ty::Fixed(<$ty>::TYPE)) }),+
        ]
    };
    (operands {$($slot:ident: $kind:expr),* => $action:expr}) => {
        &[$(Operand { slot: Slot::$slot, kind: $kind }),*]
    };
    (action {|$($closure:tt)+}) => { Action::Pure };
    (action {$($slot:ident: $kind:expr),* => $action:expr}) => { $action };
    (visit $visitor:ident {|$($arg:ident: $ty:ty),+| -> $result:ty $body:block}) => {{
        struct Meaning;
        impl Function for Meaning {
            type Args = ($($ty,)+);
            type Result = $result;
            #[inline(always)]
            fn apply(($($arg,)+): Self::Args) -> $result $body
        }
        Some(<($($ty,)+)>::visit::<Meaning, _>($visitor))
    }};
    (visit $visitor:ident $other:tt) => { None };
    (slot b) => { Slot::B };
    (slot c) => { Slot::C };
    (slot d) => { Slot::D };
    (slot e) => { Slot::E };
}
