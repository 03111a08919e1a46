//! Memory as C has it: an array's bytes as another type, shared memory that a launch sizes, and a module's globals.

use wave_ir::{ArrayId, Input};
use wave_isa::{Array, DType, Role, Storage, limits};

use super::iteration::text;
use super::value::{Memory, Scalar, Value};
use super::view::{Axis, View};
use super::{Checker, Flow};
use crate::syntax::{BinaryOp, CompareOp};

/// The elements of its first type that launch-sized memory has if the launch gives no size: two for each thread of the
/// largest workgroup.
const DEFAULT_SHARED_ELEMENTS: u32 = 2048;

fn row(value: &Value) -> Flow<View> {
    match View::of(value).filter(|view| view.axes.len() == 1) {
        Some(view) => Ok(view),
        None => bail!("only a 1-d array can be viewed as another type, not {}", value.describe()),
    }
}

impl Checker<'_> {
    /// All of an array with one axis.
    pub(super) fn whole_row(&mut self, id: ArrayId) -> Value {
        let kernel = &self.builder.function.kernel;
        let (array, root) = (&kernel.arrays[id.index()], kernel.root(id.index()));
        let (element, role, fixed) = (array.element, kernel.roles.get(&root), array.fixed_len());
        let known = match role {
            Some(&Role::Global { len, .. }) => {
                Some(u64::from(len) * kernel.arrays[root].element.size() as u64 / element.size() as u64)
            }
            Some(Role::SizedAtLaunch) => None,
            _ => fixed,
        };
        let may_have_gaps = array.is_argument() && !kernel.roles.contains_key(&id.index());
        let dtype = if array.is_argument() { self.index_type() } else { DType::I32 };
        let mut read = |input| Value::from(Scalar::new(dtype, self.builder.input(input)));
        let extent = known.map_or_else(|| read(Input::Dim(id, 0)), |len| Value::Int(len.into()));
        let stride = if may_have_gaps { read(Input::Stride(id, 0)) } else { Value::Int(1) };
        let axes = vec![Axis { extent, stride, number: Value::Int(0) }];
        View { axes, ..View::dense(Memory::Arrays(element, vec![id]), id.index(), &[]) }.into_value()
    }

    /// The array with one axis that has all the bytes of an array's root as these elements.
    pub(super) fn view_of(&mut self, array: ArrayId, element: DType) -> Flow<ArrayId> {
        let (root, kernel) = (self.builder.function.root(array), &self.builder.function.kernel);
        let declared = &kernel.arrays[root.index()];
        if declared.element == element && !matches!(declared.storage, Storage::Argument { rank: 0 | 2.. }) {
            return Ok(root);
        }
        if let Some((view, _)) =
            kernel.aliases().find(|&(view, of)| of == root.index() && kernel.arrays[view].element == element)
        {
            return Ok(ArrayId(view as u32));
        }
        let name = format!("{} as {element}", declared.name);
        self.declare_with(
            Array { name, element, storage: declared.storage_as(element) },
            Role::View { root: root.index() },
        )
    }

    fn declare_with(&mut self, array: Array, role: Role) -> Flow<ArrayId> {
        let id = self.declare(array)?;
        self.kernel().roles.insert(id.index(), role);
        Ok(id)
    }

    /// NumPy's `view`: the bytes of just this part.
    pub(super) fn view_as(&mut self, array: &Value, element: DType) -> Flow<Value> {
        let part = row(array)?;
        if part.memory.element() == element {
            return Ok(array.clone());
        }
        let Axis { extent, stride, .. } = &part.axes[0];
        let [old, new] = [part.memory.element(), element].map(|dtype| dtype.size() as i128);
        let is_contiguous = self.compare(CompareOp::Equal, stride, &Value::Int(1))?;
        self.insist(is_contiguous, "only a contiguous array can be viewed as another type")?;
        let mut rescaled = |count: &Value, complaint: &str| {
            if old >= new {
                return self.binary(BinaryOp::Multiply, count, &Value::Int(old / new));
            }
            let spare = self.binary(BinaryOp::Modulo, count, &Value::Int(new / old))?;
            let is_whole = self.compare(CompareOp::Equal, &spare, &Value::Int(0))?;
            self.insist(is_whole, &format!("to be viewed as {element}, an array must {complaint} {new} bytes"))?;
            self.binary(BinaryOp::FloorDivide, count, &Value::Int(new / old))
        };
        let (offset, extent) =
            (rescaled(&part.offset, "start at a multiple of")?, rescaled(extent, "have a multiple of")?);
        let whole = self.with_array(&part, |this, array| this.view_of(array, element).map(|it| this.whole_row(it)))?;
        let mut view = row(&whole)?;
        view.offset = self.as_offset(&view.memory, &offset)?;
        view.axes[0].extent = self.as_offset(&view.memory, &extent)?;
        Ok(view.into_value())
    }

    /// Fails now if a condition is known to be false, and otherwise in any thread where it is.
    fn insist(&mut self, condition: Scalar, message: &str) -> Flow<()> {
        if self.bits(condition) == Some(0) {
            bail!("{message}");
        }
        self.require(condition, &[text(message)])
    }

    /// An argument that is the bytes of any contiguous array.
    pub(super) fn untyped_argument(&mut self, name: &str) -> Flow<Value> {
        let array = Array { name: name.into(), element: DType::U8, storage: Storage::Argument { rank: 1 } };
        let id = self.declare_with(array, Role::Untyped)?;
        self.add_parameter(name, wave_isa::ParamKind::Array(id.0 as u8))?;
        Ok(self.whole_row(id))
    }

    /// The kernel's one buffer of shared memory whose size the launch gives, as these elements.
    pub(super) fn sized_at_launch(&mut self, element: DType) -> Flow<Value> {
        let bytes = match self.kernel().sized_at_launch() {
            Some(bytes) => ArrayId(bytes as u32),
            None => {
                let storage = Storage::Shared { len: DEFAULT_SHARED_ELEMENTS * element.size() as u32 };
                self.declare_with(Array { name: "shared".into(), element: DType::U8, storage }, Role::SizedAtLaunch)?
            }
        };
        self.check_total(bytes)?;
        let id = self.view_of(bytes, element)?;
        self.made.push(id);
        Ok(self.whole_row(id))
    }

    /// `_global`: the array of this name that all the kernels of a module share.
    pub(super) fn module_global(
        &mut self,
        name: &Value,
        element: DType,
        count: &Value,
        initial: &Value,
    ) -> Flow<Value> {
        let Value::Str(name) = name else { bail!("a global's name must be a string, not {}", name.describe()) };
        let most = limits::GLOBAL_BYTES / element.size() as u64;
        let Some(len) = self.known_length(count).filter(|&len| len as u64 <= most).map(|len| len as u32) else {
            bail!("the length of `{name}` must be known at compile time, and from 0 to {most}")
        };
        let kernel = &self.builder.function.kernel;
        let declared = kernel.roles.iter().find_map(|(&at, role)| match role {
            Role::Global { len, .. } if *kernel.arrays[at].name == **name => {
                Some((at, kernel.arrays[at].element, *len))
            }
            _ => None,
        });
        let id = match declared {
            Some((at, ..)) if declared == Some((at, element, len)) => ArrayId(at as u32),
            Some((_, element, len)) => bail!("`{name}` is already a global with {len} elements of {element}"),
            None => {
                let initial = self.first_contents(name, element, len, initial)?;
                let array = Array { name: name.to_string(), element, storage: Storage::Argument { rank: 1 } };
                self.declare_with(array, Role::Global { len, initial })?
            }
        };
        Ok(self.whole_row(id))
    }

    fn first_contents(&mut self, name: &str, element: DType, len: u32, initial: &Value) -> Flow<Vec<u8>> {
        let items = if let Value::None = initial { Some(&[][..]) } else { initial.as_tuple() };
        let Some(items) = items.filter(|items| items.len() <= len as usize) else {
            bail!("`{name}` has {len} elements, so it cannot start as {}", initial.describe())
        };
        let mut bytes = Vec::new();
        for item in items {
            let item = self.convert(item, element)?;
            let Some(bits) = self.bits(item) else {
                bail!("the first contents of `{name}` must be known at compile time")
            };
            bytes.extend(&bits.to_le_bytes()[..element.size()]);
        }
        Ok(bytes)
    }
}
