//! The words of a SPIR-V module, section by section, with each type and constant declared once.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op, StorageClass};
use wave_isa::Type;

pub(crate) type Id = u32;

/// From 1.6, the subgroup size may vary unless the pipeline fixes it.
const VERSION_1_5: u32 = 0x0001_0500;
/// The `GLSL.std.450` instruction set.
pub(crate) const GLSL: Id = 1;
/// An instruction states its length in 16 bits.
pub(crate) const MOST_OPERANDS: usize = 0xFFFE;

/// A sequence of instructions.
#[derive(Default)]
pub(crate) struct Section(pub Vec<u32>);

impl Section {
    pub fn push(&mut self, op: Op, operands: &[u32]) {
        self.0.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.0.extend(operands);
    }
}

/// A string as operands, with its terminator.
pub(crate) fn literal(text: &str) -> Vec<u32> {
    let byte = |at: usize| text.as_bytes().get(at).copied().unwrap_or(0);
    (0..=text.len() / 4).map(|word| u32::from_le_bytes([0, 1, 2, 3].map(|at| byte(4 * word + at)))).collect()
}

#[derive(Default)]
pub(crate) struct Module {
    last_id: Id,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    pub entries: Section,
    pub modes: Section,
    pub decorations: Section,
    pub globals: Section,
    pub code: Section,
    declared: FxHashMap<(Op, Vec<u32>), Id>,
    cells: FxHashMap<(Id, bool), Id>,
}

impl Module {
    pub fn new() -> Self {
        use Capability::*;
        let capabilities = [Shader, Int64, VulkanMemoryModel, PhysicalStorageBufferAddresses].into();
        Self { last_id: GLSL, capabilities, ..Self::default() }
    }

    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn extend_with(&mut self, extension: &'static str) {
        self.extensions.insert(extension);
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.push(Op::Decorate, &[&[id, decoration as u32], operands].concat());
    }

    /// A type, or with `of_type` a constant.
    fn declare(&mut self, op: Op, of_type: Option<Id>, operands: &[u32]) -> Id {
        let key = (op, [of_type.as_slice(), operands].concat());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.id();
        self.globals.push(op, &[of_type.as_slice(), &[id], operands].concat());
        self.declared.insert(key, id);
        id
    }

    pub fn declare_type(&mut self, op: Op, operands: &[u32]) -> Id {
        self.declare(op, None, operands)
    }

    /// All integers are unsigned: instructions say how they read them.
    pub fn integer(&mut self, bits: u32) -> Id {
        match bits {
            8 => self.require(Capability::Int8),
            16 => self.require(Capability::Int16),
            _ => {}
        }
        self.declare_type(Op::TypeInt, &[bits, 0])
    }

    pub fn float(&mut self, bits: u32) -> Id {
        match bits {
            16 => self.require(Capability::Float16),
            64 => self.require(Capability::Float64),
            _ => {}
        }
        self.declare_type(Op::TypeFloat, &[bits])
    }

    pub fn ty(&mut self, ty: Type) -> Id {
        match ty {
            Type::Pred => self.declare_type(Op::TypeBool, &[]),
            Type::I32 | Type::I64 => self.integer(32 * ty.words()),
            Type::F32 | Type::F64 => self.float(32 * ty.words()),
        }
    }

    pub fn word_vector(&mut self, length: u32) -> Id {
        let word = self.integer(32);
        self.declare_type(Op::TypeVector, &[word, length])
    }

    pub fn pointer(&mut self, class: StorageClass, to: Id) -> Id {
        self.declare_type(Op::TypePointer, &[class as u32, to])
    }

    /// A new structure with an explicit layout, from the type and offset of each member.
    pub fn block(&mut self, members: &[(Id, u32)]) -> Id {
        let id = self.id();
        let operands: Vec<Id> = [id].into_iter().chain(members.iter().map(|member| member.0)).collect();
        self.globals.push(Op::TypeStruct, &operands);
        self.decorate(id, Decoration::Block, &[]);
        for (at, &(_, offset)) in (0..).zip(members) {
            self.decorations.push(Op::MemberDecorate, &[id, at, Decoration::Offset as u32, offset]);
        }
        id
    }

    /// A pointer to one element of device memory. The block around it is what can say that it never changes.
    pub fn cell_pointer(&mut self, element: Id, is_unchanging: bool) -> Id {
        if let Some(&id) = self.cells.get(&(element, is_unchanging)) {
            return id;
        }
        let cell = self.block(&[(element, 0)]);
        if is_unchanging {
            self.decorations.push(Op::MemberDecorate, &[cell, 0, Decoration::NonWritable as u32]);
        }
        let id = self.pointer(StorageClass::PhysicalStorageBuffer, cell);
        self.cells.insert((element, is_unchanging), id);
        id
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        let of_type = Some(self.ty(ty));
        match ty {
            Type::Pred => self.declare(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, of_type, &[]),
            _ => self.declare(Op::Constant, of_type, &[bits as u32, (bits >> 32) as u32][..ty.words() as usize]),
        }
    }

    pub fn zero(&mut self, of_type: Id) -> Id {
        self.declare(Op::ConstantNull, Some(of_type), &[])
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.constant(Type::I32, value.into())
    }

    pub fn composite(&mut self, ty: Id, parts: &[Id]) -> Id {
        self.declare(Op::ConstantComposite, Some(ty), parts)
    }

    /// A variable outside any function.
    pub fn variable(&mut self, class: StorageClass, ty: Id, initial: Option<Id>) -> Id {
        let (pointer, id) = (self.pointer(class, ty), self.id());
        self.globals.push(Op::Variable, &[&[pointer, id, class as u32], initial.as_slice()].concat());
        id
    }

    pub fn finish(self) -> Vec<u32> {
        let mut head = Section(vec![spirv::MAGIC_NUMBER, VERSION_1_5, 0, self.last_id + 1, 0]);
        self.capabilities.into_iter().for_each(|capability| head.push(Op::Capability, &[capability as u32]));
        self.extensions.into_iter().for_each(|extension| head.push(Op::Extension, &literal(extension)));
        head.push(Op::ExtInstImport, &[vec![GLSL], literal("GLSL.std.450")].concat());
        head.push(Op::MemoryModel, &[AddressingModel::PhysicalStorageBuffer64 as u32, MemoryModel::Vulkan as u32]);
        [head, self.entries, self.modes, self.decorations, self.globals, self.code].map(|section| section.0).concat()
    }
}
