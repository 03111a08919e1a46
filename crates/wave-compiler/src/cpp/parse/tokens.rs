//! The tokens of a unit, and moving through them without reading them.

use super::specifiers::is_keyword;
use crate::cpp::Result;
use crate::cpp::preprocess::{Kind, Preprocessed, Token};
use crate::limits;

/// A `<` with no `>` within so many steps is taken for a comparison, which keeps the outline linear.
const LONGEST_ANGLES: usize = 500;

pub(in crate::cpp) struct Tokens<'a> {
    all: Vec<Token<'a>>,
    /// For each opening bracket, the position of its closing one. For any other token, its own.
    partners: Vec<usize>,
    first_own: usize,
    packing: Vec<usize>,
    pub requests: Vec<(&'a str, usize)>,
    pub missing: Vec<&'a str>,
}

impl<'a> Tokens<'a> {
    pub fn new(Preprocessed { tokens: all, first_own, requests, packing, missing }: Preprocessed<'a>) -> Result<Self> {
        let (mut partners, mut open): (Vec<_>, Vec<usize>) = ((0..all.len()).collect(), Vec::new());
        for (at, token) in all.iter().enumerate() {
            match (token.text, open.last().map(|&opener| all[opener])) {
                ("(" | "[" | "{", _) if open.len() == limits::CPP_DEPTH => {
                    refuse!(token.span, "more than {} brackets inside one another", limits::CPP_DEPTH)
                }
                ("(" | "[" | "{", _) => open.push(at),
                (")" | "]" | "}", Some(opener))
                    if ["()", "[]", "{}"].contains(&&*[opener.text, token.text].concat()) =>
                {
                    open.pop().into_iter().for_each(|opener| partners[opener] = at);
                }
                (")" | "]" | "}" | "", Some(opener)) => refuse!(opener.span, "this `{}` is never closed", opener.text),
                (")" | "]" | "}", None) => refuse!(token.span, "this `{}` closes nothing", token.text),
                _ => {}
            }
        }
        Ok(Self { all, partners, first_own, packing, requests, missing })
    }

    pub fn get(&self, at: usize) -> Token<'a> {
        self.all[at.min(self.all.len() - 1)]
    }

    pub fn text(&self, at: usize) -> &'a str {
        self.get(at).text
    }

    pub fn is_word(&self, at: usize) -> bool {
        self.get(at).kind == Kind::Word
    }

    pub fn rename(&mut self, at: usize, text: &'a str) {
        self.all[at].text = text;
    }

    /// The position of the file's `End`.
    pub fn file_end(&self) -> usize {
        self.requests.first().map_or(self.all.len(), |request| request.1) - 1
    }

    pub fn is_built_in(&self, at: usize) -> bool {
        at < self.first_own
    }

    pub fn last_built_in(&self) -> usize {
        self.first_own - 1
    }

    pub fn is_packed(&self, at: usize) -> bool {
        self.packing.partition_point(|&change| change <= at) % 2 == 1
    }

    /// What follows a token, or a whole pair of brackets.
    pub fn after(&self, at: usize) -> usize {
        self.partners.get(at).map_or(at, |&partner| partner + 1)
    }

    fn is_closing(&self, at: usize) -> bool {
        matches!(self.text(at), ")" | "]" | "}" | "")
    }

    /// What follows the `>` that seems to close a `<`.
    pub fn after_angles(&self, open: usize) -> Option<usize> {
        let (mut at, mut depth) = (open + 1, 1);
        for _ in 0..LONGEST_ANGLES {
            match self.text(at) {
                "<" if self.is_word(at - 1) => depth += 1,
                ">" if depth == 1 => return Some(at + 1),
                ">" => depth -= 1,
                ";" => break,
                _ if self.is_closing(at) => break,
                _ => {}
            }
            at = self.after(at);
        }
        None
    }

    /// Where the namespaces before a name start.
    pub fn qualified_start(&self, mut at: usize) -> usize {
        while self.text(at - 1) == "::" && self.is_word(at - 2) && !is_keyword(self.text(at - 2)) {
            at -= 2;
        }
        at
    }

    /// Whether a name is used as a trait is: `is_x<T>`, `x<T>::y`, `x_v<T>` or `x_t<T>`.
    pub fn is_like_a_trait(&self, mut at: usize) -> bool {
        while self.text(at + 1) == "::" {
            at += 2;
        }
        let (name, end) = (self.text(at), (self.text(at + 1) == "<").then(|| self.after_angles(at + 1)).flatten());
        end.is_some_and(|end| {
            self.text(end) == "::" || name.starts_with("is_") || name.ends_with("_v") || name.ends_with("_t")
        })
    }

    /// The first of some marks outside all brackets, or else the end of the brackets around the start.
    pub fn find(&self, mut at: usize, marks: &[&str]) -> usize {
        while !marks.contains(&self.text(at)) && !self.is_closing(at) {
            at = self.after(at);
        }
        at
    }

    /// The same, passing over what seem to be template arguments too.
    pub fn find_outside_angles(&self, mut at: usize, marks: &[&str]) -> usize {
        while !marks.contains(&self.text(at)) && !self.is_closing(at) {
            let opens = self.text(at) == "<" && self.is_word(at - 1);
            at = opens.then(|| self.after_angles(at)).flatten().unwrap_or(self.after(at));
        }
        at
    }

    /// What follows an attribute, if one starts here.
    pub fn after_attribute(&self, at: usize) -> Option<usize> {
        match (self.text(at), self.text(at + 1)) {
            ("[", "[") => Some(self.after(at)),
            (
                "alignas" | "__attribute__" | "__declspec" | "__launch_bounds__" | "__maxnreg__" | "__cluster_dims__",
                "(",
            ) => Some(self.after(at + 1)),
            _ => None,
        }
    }

    /// The name of the operator after the word `operator`, and what follows it. A conversion has none.
    pub fn operator_name(&self, at: usize) -> Option<(&'a str, usize)> {
        match (self.get(at + 1).kind, self.text(at + 1)) {
            (_, "(") => Some(("()", at + 3)),
            (_, "[") => Some(("[]", at + 3)),
            (Kind::HalfShift, _) => Some((">>", at + 3)),
            (Kind::Mark, mark) if mark != "::" => Some((mark, at + 2)),
            (_, word @ ("new" | "delete")) => Some((word, self.find(at, &["("]))),
            _ => None,
        }
    }
}
