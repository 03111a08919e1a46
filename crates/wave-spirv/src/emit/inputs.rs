//! Where a thread is, and what its launch was given.

use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};
use wave_ir::Input;
use wave_ir::abi::Source;
use wave_isa::{Special, Type};

use super::Emitter;
use crate::Header;
use crate::module::Id;

/// The members of the push constants: the header's, and then the arguments or their address.
const FIRST_WORKGROUP: usize = 0;
const GRID: usize = 3;
const TABLES: usize = 6;
const ARGUMENTS: usize = 7;

fn integer_of(bytes: usize) -> Type {
    if bytes == 8 { Type::I64 } else { Type::I32 }
}

impl Emitter<'_> {
    pub(super) fn declare_push_constants(&mut self) {
        let mut members: Vec<(usize, usize)> = (0..TABLES).map(|at| (4, 4 * at)).chain([(8, 4 * TABLES)]).collect();
        if self.target.pushes(self.layout) {
            members.extend(self.layout.fields().iter().map(|field| (field.size, Header::BYTES + field.offset)));
        } else {
            members.push((8, Header::BYTES));
        }
        let members: Vec<_> =
            members.into_iter().map(|(size, offset)| (self.module.ty(integer_of(size)), offset as u32)).collect();
        let block = self.module.block(&members);
        self.push_constants = self.module.variable(StorageClass::PushConstant, block, None);
        self.interface.push(self.push_constants);
    }

    fn pushed(&mut self, member: usize, ty: Type) -> Id {
        let (ty, member) = (self.module.ty(ty), self.module.word(member as u32));
        let pointer = self.module.pointer(StorageClass::PushConstant, ty);
        let place = self.typed(Op::AccessChain, pointer, &[self.push_constants, member]);
        self.typed(Op::Load, ty, &[place])
    }

    pub(super) fn tables_address(&mut self) -> Id {
        self.pushed(TABLES, Type::I64)
    }

    /// A zero that a driver cannot see through.
    pub(super) fn opaque_zero(&mut self) -> Id {
        let first = self.pushed(FIRST_WORKGROUP, Type::I32);
        self.with_constant(Op::ShiftRightLogical, Type::I32, first, 31)
    }

    /// A zero that a driver must take to differ by lane. It is made before any branch could pin the lane down.
    pub(super) fn varying_zero(&mut self) -> Id {
        let zero = self.opaque_zero();
        let thread = self.built_in_axis(BuiltIn::LocalInvocationId, 0);
        self.op(Op::IMul, Type::I32, &[thread, zero])
    }

    /// A field of the arguments, as a type of its size.
    pub(super) fn argument(&mut self, source: Source, ty: Type) -> Result<Id, String> {
        let fields = self.layout.fields();
        let at = fields.iter().position(|field| field.source == source);
        let at = at.ok_or_else(|| format!("{source:?} is not an argument"))?;
        let stored = integer_of(fields[at].size);
        let bits = if self.target.pushes(self.layout) {
            self.pushed(ARGUMENTS + at, stored)
        } else {
            let block = self.pushed(ARGUMENTS, Type::I64);
            let address = self.with_constant(Op::IAdd, Type::I64, block, fields[at].offset as u64);
            let element = self.module.ty(stored);
            let place = self.cell(address, element, true);
            self.typed(Op::Load, element, &[place, spirv::MemoryAccess::ALIGNED.bits(), fields[at].size as u32])
        };
        Ok(self.bitcast(bits, stored, ty))
    }

    fn builtin(&mut self, builtin: BuiltIn, ty: Id) -> Id {
        let variable = *self.builtins.entry(builtin).or_insert_with(|| {
            let variable = self.module.variable(StorageClass::Input, ty, None);
            self.module.decorate(variable, Decoration::BuiltIn, &[builtin as u32]);
            self.interface.push(variable);
            variable
        });
        self.typed(Op::Load, ty, &[variable])
    }

    fn subgroup_builtin(&mut self, builtin: BuiltIn) -> Id {
        self.module.require(Capability::GroupNonUniform);
        let word = self.module.ty(Type::I32);
        self.builtin(builtin, word)
    }

    pub(super) fn lane(&mut self) -> Id {
        self.subgroup_builtin(BuiltIn::SubgroupLocalInvocationId)
    }

    fn built_in_axis(&mut self, builtin: BuiltIn, axis: usize) -> Id {
        let triple = self.module.word_vector(3);
        let triple = self.builtin(builtin, triple);
        self.op(Op::CompositeExtract, Type::I32, &[triple, axis as u32])
    }

    /// Vulkan does not say which invocations share a subgroup, so where that matters threads are numbered by lane.
    fn flat_thread(&mut self) -> Id {
        if !self.shape.uses_lanes {
            return self.built_in_axis(BuiltIn::LocalInvocationId, 0);
        }
        let (wave, lane) = (self.subgroup_builtin(BuiltIn::SubgroupId), self.lane());
        let first = self.with_constant(Op::IMul, Type::I32, wave, self.target.wave_width.into());
        self.op(Op::IAdd, Type::I32, &[first, lane])
    }

    fn thread_id(&mut self, axis: usize) -> Id {
        let (size, mut id) = (self.shape.workgroup, self.flat_thread());
        let [below, above] = [&size[..axis], &size[axis + 1..]].map(|others| others.iter().product::<u32>());
        if below > 1 {
            id = self.with_constant(Op::UDiv, Type::I32, id, below.into());
        }
        if above > 1 { self.with_constant(Op::UMod, Type::I32, id, size[axis].into()) } else { id }
    }

    pub(super) fn input(&mut self, input: Input, ty: Type) -> Result<Id, String> {
        let Input::Special(register) = input else { return self.argument(Source::Input(input), ty) };
        let axis = register.axis().unwrap_or(0);
        Ok(match register {
            Special::LaneId => self.lane(),
            Special::WaveId => self.subgroup_builtin(BuiltIn::SubgroupId),
            _ if Special::THREAD_ID.contains(&register) => self.thread_id(axis),
            _ if Special::WORKGROUP_SIZE.contains(&register) => self.module.word(self.shape.workgroup[axis]),
            _ if Special::GRID_SIZE.contains(&register) => self.pushed(GRID + axis, ty),
            _ if Special::WORKGROUP_ID.contains(&register) => {
                let parts = [self.pushed(FIRST_WORKGROUP + axis, ty), self.built_in_axis(BuiltIn::WorkgroupId, axis)];
                self.op(Op::IAdd, ty, &parts)
            }
            _ => return Err(format!("SPIR-V has no {register}")),
        })
    }
}
