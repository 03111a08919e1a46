//! The text of source and assembly files.

use std::borrow::Cow;

/// Stands for bytes that are not text. It is a noncharacter, so a file's own U+FFFD is not mistaken for them.
pub const UNDECODED: char = '\u{FFFF}';
/// What a parser says of [`UNDECODED`] anywhere but in a comment.
pub const UNDECODED_MESSAGE: &str = "this is not UTF-8; save the file as UTF-8";

/// The text of UTF-8, or of UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged { text.replace(char::REPLACEMENT_CHARACTER, &UNDECODED.to_string()).into() } else { text }
}
