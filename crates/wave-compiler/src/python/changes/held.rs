//! What is known of the lists and arrays that a value may hold.

/// Past this depth nothing is counted, so no index is known to reach a number.
const DEEPEST: u8 = 16;

/// The statements that made some lists and arrays, a bit for each. In a long file several share a bit, which can
/// only refuse more.
pub(super) type Sites = u128;

/// A value that holds no list or array has no sites, containers or axes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Held {
    pub sites: Sites,
    /// The indices of lists and tuples, and then of an array, after which only what cannot change is left.
    containers: u8,
    axes: u8,
    /// The axes that it would have as an array.
    rank: u8,
}

fn shallower(depth: u8) -> u8 {
    if depth == DEEPEST { depth } else { depth.saturating_sub(1) }
}

impl Held {
    pub fn or(self, other: Self) -> Self {
        Self {
            sites: self.sites | other.sites,
            containers: self.containers.max(other.containers),
            axes: self.axes.max(other.axes),
            rank: self.rank.max(other.rank),
        }
    }

    /// A list of such values that is made at `site`, or with no site a tuple.
    pub fn gathered(self, site: Sites) -> Self {
        let (sites, deeper) = (self.sites | site, |depth: u8| DEEPEST.min(depth + 1));
        Self {
            sites,
            containers: if sites == 0 { 0 } else { deeper(self.containers) },
            rank: deeper(self.rank),
            ..self
        }
    }

    /// A new array of its numbers.
    pub fn as_array(self, site: Sites) -> Self {
        Self { sites: site, containers: 0, axes: self.rank.max(1), rank: self.rank.max(1) }
    }

    /// What an integer index or a loop gives.
    pub fn item(self) -> Self {
        let axes = if self.containers == 0 { shallower(self.axes) } else { self.axes };
        let (containers, rank) = (shallower(self.containers), shallower(self.rank));
        Self { sites: if containers + axes == 0 { 0 } else { self.sites }, containers, axes, rank }
    }

    /// A copy or a sum. That of a list shares its items, and that of an array shares nothing.
    pub fn copied(self, site: Sites) -> Self {
        if self.containers == 0 { Self { rank: self.rank, ..Self::default() } } else { self.item().gathered(site) }
    }

    /// A slice, which copies a list and is a view of an array.
    pub fn sliced(self, site: Sites) -> Self {
        if self.axes == 0 { self.copied(site) } else { self.or(self.copied(site)) }
    }

    /// Anything that may lead back to it, such as a bound method.
    pub fn hidden(self) -> Self {
        if self.sites == 0 { self } else { Self { containers: DEEPEST, axes: DEEPEST, ..self } }
    }

    /// Itself, if it may be an array.
    pub fn if_array(self) -> Self {
        if self.axes == 0 { Self::default() } else { self }
    }
}
