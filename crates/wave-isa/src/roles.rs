//! Arrays that are more than their declarations say: views, untyped arguments, launch-sized buffers and globals.
//!
//! Each is declared as any array is, so loads, stores, atomics and checks treat them all alike. One in device memory
//! that the caller does not give has an *implied* parameter, which the host fills in.

use std::collections::HashMap;

use crate::error::require;
use crate::launch::{Argument, View};
use crate::validate::{Checked, at_most};
use crate::{Array, Convention, DType, Kernel, Param, ParamKind, Storage, limits};

/// What is special about an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It has no memory of its own: its elements are the bytes of an earlier array, which is no view.
    View {
        /// That array's position.
        root: usize,
    },
    /// An argument of `u8`, for which a launch takes the bytes of any contiguous array.
    Untyped,
    /// A shared array whose length is only what it has if the launch gives no size.
    SizedAtLaunch,
    /// An argument that the loaded module owns, one for each name and device.
    Global {
        /// The number of elements.
        len: u32,
        /// Its first elements when the module is loaded, little-endian. The others are zero.
        initial: Vec<u8>,
    },
    /// An argument that must share no memory with another.
    Distinct,
}

impl Array {
    /// The storage of a view of this array, which has as many whole elements as fit.
    pub fn storage_as(&self, element: DType) -> Storage {
        let len = self.fixed_bytes() / element.size() as u64;
        match &self.storage {
            Storage::Argument { .. } => Storage::Argument { rank: 1 },
            Storage::Shared { .. } => Storage::Shared { len: len as u32 },
            Storage::Private { .. } => Storage::Private { len: len as u32 },
            Storage::Constant { bytes } => Storage::Constant { bytes: bytes[..len as usize * element.size()].into() },
        }
    }
}

impl Kernel {
    /// The array whose memory an array is in: itself, unless it is a view.
    #[inline]
    pub fn root(&self, array: usize) -> usize {
        if let Some(&Role::View { root }) = self.roles.get(&array) { root } else { array }
    }

    /// The position of each view, and that of its root.
    #[inline]
    pub fn aliases(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let alias =
            |(&view, role): (&usize, &Role)| if let Role::View { root } = *role { Some((view, root)) } else { None };
        self.roles.iter().filter_map(alias)
    }

    /// The views of an array.
    #[inline]
    pub fn views_of(&self, array: usize) -> impl Iterator<Item = &Array> {
        self.aliases().filter(move |&(_, root)| root == array).map(|(view, _)| &self.arrays[view])
    }

    /// The arrays that have memory of their own. A view of a constant has a copy.
    pub fn own_arrays(&self) -> impl Iterator<Item = &Array> {
        let is_own =
            |&(at, array): &(usize, &Array)| self.root(at) == at || matches!(array.storage, Storage::Constant { .. });
        self.arrays.iter().enumerate().filter(is_own).map(|(_, array)| array)
    }

    /// Whether an array is an argument that the host provides.
    #[inline]
    pub fn is_implied(&self, array: usize) -> bool {
        matches!(self.roles.get(&array), Some(Role::View { .. } | Role::Global { .. }))
            && self.arrays.get(array).is_some_and(Array::is_argument)
    }

    /// The parameters that the host fills in, which follow those that a caller gives.
    #[inline]
    pub fn implied_params(&self) -> &[Param] {
        &self.params[self.given_params().len()..]
    }

    /// The shared array that a launch may size.
    pub fn sized_at_launch(&self) -> Option<usize> {
        self.roles.iter().find(|(_, role)| **role == Role::SizedAtLaunch).map(|(&array, _)| array)
    }

    /// Gives that array this many bytes, if there is one.
    pub fn set_shared_bytes(&mut self, bytes: u32) {
        if let Some(array) = self.sized_at_launch() {
            self.arrays[array].storage = Storage::Shared { len: bytes / self.arrays[array].element.size() as u32 };
            self.fit_views();
        }
    }

    /// Makes each view cover its root, after a change to that.
    pub fn fit_views(&mut self) {
        for (view, root) in self.aliases().collect::<Vec<_>>() {
            self.arrays[view].storage = self.arrays[root].storage_as(self.arrays[view].element);
        }
    }

    /// Sets the argument of each view from that of its root, which must be contiguous. There is one for each parameter.
    pub fn bind_views(&self, arguments: &mut [Argument]) {
        let param = |array: usize| self.params.iter().position(|param| param.kind == ParamKind::Array(array as u8));
        for (view, root) in self.aliases() {
            let (Some(to), Some(from)) = (param(view), param(root)) else { continue };
            let (Argument::Array(whole), &Storage::Argument { rank }) = (arguments[from], &self.arrays[root].storage)
            else {
                continue;
            };
            let bytes = whole.reach(rank.into()).end as usize * self.arrays[root].element.size();
            arguments[to] = Argument::Array(View::flat(whole.address, bytes / self.arrays[view].element.size()));
        }
    }
}

pub(crate) fn validate(kernel: &Kernel) -> Checked {
    require!(
        kernel.roles.is_empty() || kernel.convention == Convention::Named && kernel.tiles.is_none(),
        "only a thread-level kernel with a signature has views, globals, or untyped or launch-sized arrays"
    );
    let mut global_bytes = 0;
    for (&at, role) in &kernel.roles {
        require!(at < kernel.arrays.len(), "there is no array {at}");
        let Array { name, element, storage } = &kernel.arrays[at];
        let is_row = *storage == Storage::Argument { rank: 1 };
        match *role {
            Role::View { root } => {
                require!(
                    root < at && kernel.root(root) == root,
                    "view {name:?} must follow its root, which is no view"
                );
                require!(
                    *storage == kernel.arrays[root].storage_as(*element),
                    "view {name:?} must have one axis, the storage of {:?}, and as many elements as fit in it",
                    kernel.arrays[root].name
                );
            }
            Role::Untyped => {
                require!(is_row && *element == DType::U8, "untyped array {name:?} must be an argument of u8[:]");
            }
            Role::Distinct => require!(kernel.arrays[at].is_argument(), "distinct array {name:?} must be an argument"),
            Role::SizedAtLaunch => {
                require!(matches!(storage, Storage::Shared { .. }), "launch-sized array {name:?} must be shared");
                require!(kernel.sized_at_launch() == Some(at), "a kernel may have only one launch-sized array");
            }
            Role::Global { len, ref initial } => {
                let bytes = u64::from(len) * element.size() as u64;
                require!(is_row, "global {name:?} must be an argument with one axis");
                require!(
                    initial.len() as u64 <= bytes && initial.len() % element.size() == 0,
                    "the first contents of global {name:?} must be at most {len} whole elements"
                );
                at_most("bytes of a global's first contents", initial.len() as u64, limits::CONSTANT_BYTES)?;
                global_bytes += bytes;
            }
        }
    }
    at_most("bytes of globals", global_bytes, limits::GLOBAL_BYTES)
}

/// The kernels of a module must agree on what each of its globals is.
pub(crate) fn validate_globals<'a>(kernels: impl Iterator<Item = &'a Kernel>) -> Checked {
    let mut seen = HashMap::new();
    for kernel in kernels {
        for (&at, role) in kernel.roles.iter().filter(|(_, role)| matches!(role, Role::Global { .. })) {
            let Array { name, element, .. } = &kernel.arrays[at];
            require!(
                *seen.entry(name).or_insert((element, role)) == (element, role),
                "global {name:?} is declared twice, with different types, lengths or first contents"
            );
        }
    }
    Ok(())
}
