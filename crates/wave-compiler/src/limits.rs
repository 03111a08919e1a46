//! What a kernel's source may hold. Source past a limit is refused with a message.

/// Bytes in one file or function.
pub const SOURCE_BYTES: usize = 4 << 20;
/// Variables in one function.
pub const VARIABLES: usize = 20_000;
/// Open brackets, as in CPython, and tuples inside one another.
pub const BRACKETS: usize = 200;
/// Levels of indentation, as in CPython.
pub const INDENTATION: usize = 100;
/// Operators in one expression, between commas.
pub const OPERATORS: usize = 2000;
/// Branches and loops inside one another, counting each `elif` and those of inlined calls.
pub const NESTING: usize = 200;
/// Calls inside one another.
pub const CALL_DEPTH: usize = 64;
/// Expressions inside one another, counted through calls.
pub const EXPRESSION_DEPTH: usize = 4000;
/// Statements and expressions that the type checker visits, counting a function once for each call.
pub const STEPS: usize = 4_000_000;
/// Numbers in a tuple, counted through the tuples inside it.
pub const TUPLE_ITEMS: usize = 65_536;
/// Numbers along an axis of a vector or a matrix.
pub const VECTOR_LENGTH: usize = 64;
/// Fields of a Rust struct or a TypeScript object type, counting those inside them.
pub const FIELDS: usize = 4096;
/// Bytes of Rust that are translated, counting a generic function once for each set of types.
pub const INSTANCE_BYTES: usize = 4 * SOURCE_BYTES;
/// Tokens that the macros of a C++ file give and take.
pub const MACRO_TOKENS: usize = 2_000_000;
/// Files of C++ that include one another.
pub const INCLUDE_DEPTH: usize = 200;
/// Bytes in a C++ file and all its headers.
pub const INCLUDED_BYTES: usize = 32 << 20;
/// Tokens in the headers of a C++ file, counting a header each time that it is included.
pub const INCLUDED_TOKENS: usize = 8_000_000;
/// Statements, expressions, types and templates of C++ inside one another.
pub const CPP_DEPTH: usize = 1024;
/// Classes and functions made from the templates of a C++ file.
pub const INSTANTIATIONS: usize = 20_000;
/// Numbers and pointers in a C++ object that is copied or initialised as a whole.
pub const OBJECT_PARTS: usize = 16_384;
