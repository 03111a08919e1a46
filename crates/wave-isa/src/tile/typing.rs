//! The types that each tile instruction takes and gives.

use super::{Axes, Fold, Index, Instruction, Operation, Program, Span, TileType, Value, View, function, members};
use crate::error::require;
use crate::validate::Checked;
use crate::{Action, DType, FormatError, Kernel, Op, ParamKind, Storage, Type};

pub(super) const INDEX: TileType = TileType { element: DType::I32, axes: 0 };
const CONDITION: TileType = TileType { element: DType::Bool, axes: 0 };
/// A message lists no more types than this.
const LISTED: usize = 12;

impl Program {
    /// A type as assembly writes it, such as `f32[M, N]`.
    pub fn spell(&self, ty: TileType) -> String {
        let names: Vec<&str> = members(ty.axes).map(|axis| self.axis_name(axis)).collect();
        if names.is_empty() { ty.element.to_string() } else { format!("{}[{}]", ty.element, names.join(", ")) }
    }

    fn axis_name(&self, axis: u8) -> &str {
        self.axes.get(usize::from(axis)).map_or("?", |axis| &axis.name)
    }
}

/// Checks instructions whose operands, results and fields are known to exist.
#[derive(Clone, Copy)]
pub(super) struct Checker<'a> {
    pub kernel: &'a Kernel,
    pub program: &'a Program,
}

impl Checker<'_> {
    pub fn types(self, values: &[Value]) -> Vec<TileType> {
        values.iter().map(|&value| self.program.ty(value)).collect()
    }

    fn list(self, types: &[TileType]) -> String {
        let spelled: Vec<String> = types.iter().take(LISTED).map(|&ty| self.program.spell(ty)).collect();
        match types.len() {
            0 => "nothing".into(),
            1 => spelled.concat(),
            count => format!("({}{})", spelled.join(", "), if count > LISTED { ", …" } else { "" }),
        }
    }

    /// `claim` is the start of the message, such as "tile_pad takes".
    pub fn all_are(self, claim: &str, values: &[Value], wanted: &[TileType]) -> Checked {
        let found = self.types(values);
        require!(found == wanted, "{claim} {}, not {}", self.list(wanted), self.list(&found));
        Ok(())
    }

    /// `carried` holds the types of the loop in whose body the instruction stands directly.
    pub fn instruction(self, instruction: &Instruction, carried: Option<&[TileType]>) -> Checked {
        let (program, operation) = (self.program, &instruction.operation);
        let (mnemonic, args) = (operation.mnemonic(), self.types(&instruction.args));
        let takes = |wanted: &[TileType]| self.all_are(&format!("{mnemonic} takes"), &instruction.args, wanted);
        let gives = |wanted: &[TileType]| self.all_are(&format!("{mnemonic} gives"), &instruction.results, wanted);
        // Where the instruction does not settle its result's type, the declared one is checked instead.
        let declared = || match instruction.results[..] {
            [result] => Ok(program.ty(result)),
            ref others => Err(FormatError::new(format!("{mnemonic} has one result, not {}", others.len()))),
        };
        let axes = args.iter().fold(0, |axes, arg| axes | arg.axes);
        let result = match *operation {
            Operation::Constant(bits) => {
                let ty = takes(&[]).and(declared())?;
                require!(ty.element.extend(bits) == bits, "{bits:#x} are not the register bits of {}", ty.element);
                ty
            }
            Operation::Param(param) => {
                let param = &self.kernel.params[usize::from(param)];
                let ParamKind::Scalar(element) = param.kind else {
                    return Err(FormatError::new(format!("parameter {:?} is not a scalar", param.name)));
                };
                takes(&[]).map(|()| TileType { element, axes: 0 })?
            }
            Operation::Dim { array, axis } => self.array_has(array, axis).and(takes(&[])).map(|()| INDEX)?,
            Operation::Extent(_) => takes(&[]).map(|()| INDEX)?,
            Operation::Group => takes(&[INDEX]).map(|()| INDEX)?,
            Operation::Coordinate(axis) => takes(&[]).map(|()| TileType { axes: 1 << axis, ..INDEX })?,
            Operation::Apply(op) => TileType { element: self.apply(op, &args, declared()?.element)?, axes },
            Operation::Map(function) => TileType { element: self.call(function, &args)?, axes },
            Operation::Broadcast => {
                let [tile] = exactly(mnemonic, &args)?;
                TileType { axes: axes | declared()?.axes, ..tile }
            }
            Operation::Load(ref view) => takes(&[]).and(self.view(view))?,
            Operation::Store(ref view) => return self.written(mnemonic, view, &args).and(gives(&[])),
            Operation::Atomic(ref view, op) => {
                require!(operation.row().is_some(), "there is no compare-and-swap on tiles");
                let ty = self.written(mnemonic, view, &args)?;
                require!(op.supports(ty.element), "{mnemonic} does not take {} elements", ty.element);
                ty
            }
            Operation::Fence => return takes(&[]).and(gives(&[])),
            Operation::Pad(span) => {
                let [tile, _] = exactly(mnemonic, &args)?;
                require!(span.end.is_some(), "the span of tile_pad needs an end");
                self.span(span).and(self.has(mnemonic, tile, span.axis))?;
                takes(&[tile, TileType { axes: 0, ..tile }]).map(|()| tile)?
            }
            Operation::Mma => self.mma(exactly(mnemonic, &args)?)?,
            Operation::Reduce(_, axis) | Operation::Scan(axis) => {
                let [tile] = exactly(mnemonic, &args)?;
                require!(tile.element.size() >= 4, "{mnemonic} takes elements of 32 or 64 bits, not {}", tile.element);
                let keeps_nan = matches!(operation, Operation::Reduce(Fold::Minimum | Fold::Maximum, _));
                require!(tile.element.is_float() || !keeps_nan, "{mnemonic} takes floats, not {}", tile.element);
                self.has(mnemonic, tile, axis)?;
                let removed: Axes = if matches!(operation, Operation::Reduce(..)) { 1 << axis } else { 0 };
                TileType { axes: tile.axes & !removed, ..tile }
            }
            Operation::Combine { axis, is_scan, .. } => {
                let are_alike = !args.is_empty() && args.iter().all(|arg| arg.axes == axes);
                require!(are_alike, "{mnemonic} takes tiles that have the same axes, not {}", self.list(&args));
                self.has(mnemonic, args[0], axis)?;
                let axes = if is_scan { axes } else { axes & !(1 << axis) };
                return gives(&args.iter().map(|&arg| TileType { axes, ..arg }).collect::<Vec<_>>());
            }
            Operation::For(_) => return takes(&[&[INDEX; 3], &self.types(&instruction.results)[..]].concat()),
            Operation::Break => {
                let carried = carried.ok_or_else(|| FormatError::new("tile_break stands directly in a loop's body"))?;
                return takes(&[&[CONDITION], carried].concat()).and(gives(&[]));
            }
            Operation::If(_) => return takes(&[CONDITION]),
            Operation::Narrow => {
                let [TileType { element, .. }] = exactly(mnemonic, &args)?;
                require!(element.register() == Type::I64, "{mnemonic} takes 64-bit integers, not {element}");
                TileType { axes, ..INDEX }
            }
            Operation::Minimum | Operation::Maximum => {
                let [a, b] = exactly(mnemonic, &args)?;
                require!(
                    a.element == b.element && matches!(a.element, DType::F32 | DType::F64),
                    "{mnemonic} takes two tiles of f32 or two of f64, not {}",
                    self.list(&args)
                );
                TileType { axes, ..a }
            }
            Operation::Require(message) => {
                let values = self.kernel.messages[usize::from(message)].values();
                let wanted: Vec<_> =
                    [CONDITION].into_iter().chain(values.map(|element| TileType { element, axes: 0 })).collect();
                return takes(&wanted).and(gives(&[]));
            }
            Operation::Check { array, axis } => {
                let [_, TileType { element, .. }] = exactly(mnemonic, &args)?;
                require!(
                    element.is_integer() && element.size() >= 4,
                    "{mnemonic} takes indices of 32 or 64 bits, not {element}"
                );
                return self.array_has(array, axis).and(self.masked(mnemonic, &args)).and(gives(&[]));
            }
            Operation::Assert(function) => return self.call(function, self.masked(mnemonic, &args)?).and(gives(&[])),
        };
        gives(&[result])
    }

    fn array_has(self, array: u8, axis: u8) -> Checked {
        let array = &self.kernel.arrays[usize::from(array)];
        let has_axis = matches!(array.storage, Storage::Argument { rank } if axis < rank);
        require!(has_axis, "array {:?} has no axis {axis}", array.name);
        Ok(())
    }

    /// The element type of a function's result.
    fn call(self, function: u16, args: &[TileType]) -> Checked<DType> {
        let function = &self.program.functions[usize::from(function)];
        let wanted: Vec<_> = function::operands(function).map(|element| TileType { element, axes: 0 }).collect();
        require!(
            wanted.iter().map(|ty| ty.element).eq(args.iter().map(|ty| ty.element)),
            "function {:?} takes elements of {}, not {}",
            function.name,
            self.list(&wanted),
            self.list(args)
        );
        Ok(function.arrays[0].element)
    }

    /// The operands that follow a mask.
    fn masked<'t>(self, mnemonic: &str, args: &'t [TileType]) -> Checked<&'t [TileType]> {
        let axes = args.iter().fold(0, |axes, arg| axes | arg.axes);
        require!(
            args.first() == Some(&TileType { axes, ..CONDITION }),
            "{mnemonic} takes first a bool mask with all its operands' axes, not {}",
            self.list(args)
        );
        Ok(&args[1..])
    }

    fn has(self, mnemonic: &str, tile: TileType, axis: u8) -> Checked {
        let program = self.program;
        require!(
            tile.axes >> axis & 1 != 0,
            "{mnemonic} works along {}, which {} lacks",
            program.axis_name(axis),
            program.spell(tile)
        );
        Ok(())
    }

    /// The element type of the result.
    fn apply(self, op: Op, args: &[TileType], declared: DType) -> Checked<DType> {
        let mnemonic = op.mnemonic();
        let result = op.result_type().filter(|_| op.action() == Action::Pure);
        let result = result.ok_or_else(|| FormatError::new(format!("{mnemonic} is not pure, and takes no tiles")))?;
        if matches!(op, Op::Select | Op::Select64) {
            let [condition, yes, no] = exactly(mnemonic, args)?;
            require!(
                condition.element == DType::Bool && yes.element == no.element,
                "{mnemonic} takes a bool and two tiles of one element type, not {}",
                self.list(args)
            );
            return Ok(yes.element);
        }
        let holds = |wanted: Type, element: DType| match wanted {
            Type::Pred => element == DType::Bool,
            _ => element.register() == wanted,
        };
        let wanted: Vec<Type> = op.argument_types().collect();
        require!(
            wanted.len() == args.len() && wanted.iter().zip(args).all(|(&ty, arg)| holds(ty, arg.element)),
            "{mnemonic} takes elements of ({}), not {}",
            wanted.iter().map(|&ty| usual_element(ty).name()).collect::<Vec<_>>().join(", "),
            self.list(args)
        );
        Ok(if declared.size() >= 4 && declared.register() == result { declared } else { usual_element(result) })
    }

    fn mma(self, [a, b, c]: [TileType; 3]) -> Checked<TileType> {
        let found = || self.list(&[a, b, c]);
        let sum = match a.element {
            DType::F64 => Some(DType::F64),
            narrow if narrow.is_float() => Some(DType::F32),
            narrow => (narrow.is_integer() && narrow.size() <= 4).then_some(DType::I32),
        };
        require!(
            (a.element == b.element || a.element.is_float8() && b.element.is_float8()) && sum == Some(c.element),
            "tile_mma adds products of one type: f64 to f64, other floats to f32, and integers of up to 32 bits to i32; \
             not {}",
            found()
        );
        let along = a.axes & b.axes & !c.axes;
        require!(
            along.count_ones() == 1 && c.axes == (a.axes | b.axes) & !along,
            "tile_mma sums along one axis that both factors have, and the sum has all their others; not {}",
            found()
        );
        Ok(c)
    }

    fn span(self, span: Span) -> Checked {
        span.values().try_for_each(|value| self.all_are("a span starts and ends at a scalar", &[value], &[INDEX]))
    }

    /// The type of the tile that a view stands for.
    fn view(self, view: &View) -> Checked<TileType> {
        let (program, array) = (self.program, &self.kernel.arrays[usize::from(view.array)]);
        let rank = if let Storage::Argument { rank } = array.storage { rank.into() } else { 0 };
        require!(view.indices.len() == rank, "array {:?} takes {rank} indices, not {}", array.name, view.indices.len());
        let has_elements = |what: &str, value: Value, element: DType| {
            let ty = program.ty(value);
            require!(ty.element == element, "{what} has {element} elements, and this one is {}", program.spell(ty));
            Ok(())
        };
        let mut spanned: Axes = 0;
        for &index in &view.indices {
            match index {
                Index::Span(span) => {
                    let name = program.axis_name(span.axis);
                    require!(spanned >> span.axis & 1 == 0, "a view has two spans along {name}");
                    spanned |= 1 << span.axis;
                    self.span(span)?;
                }
                Index::At(value) => has_elements("an index", value, DType::I32)?,
            }
        }
        view.mask.into_iter().try_for_each(|mask| has_elements("a mask", mask, DType::Bool))?;
        Ok(TileType { element: array.element, axes: program.axes_of(view) })
    }

    fn written(self, mnemonic: &str, view: &View, args: &[TileType]) -> Checked<TileType> {
        let (ty, [tile]) = (self.view(view)?, exactly(mnemonic, args)?);
        require!(
            tile.element == ty.element && tile.axes & !ty.axes == 0,
            "{mnemonic} cannot write {} to a view of {}",
            self.program.spell(tile),
            self.program.spell(ty)
        );
        Ok(ty)
    }
}

fn exactly<const N: usize>(mnemonic: &str, args: &[TileType]) -> Checked<[TileType; N]> {
    let plural = if N == 1 { "" } else { "s" };
    args.try_into().map_err(|_| FormatError::new(format!("{mnemonic} takes {N} value{plural}, not {}", args.len())))
}

fn usual_element(ty: Type) -> DType {
    match ty {
        Type::Pred => DType::Bool,
        Type::I32 => DType::I32,
        Type::I64 => DType::I64,
        Type::F32 => DType::F32,
        Type::F64 => DType::F64,
    }
}
