//! Matches arguments to parameters.

use std::ops::Range;

use wave_isa::{Param, ParamKind, ValidKernel};

use crate::{Arg, Error, Result};

/// Dots past this many stay in a member's name, so that a file cannot make these functions recurse far.
const TUPLE_DEPTH: usize = 32;

/// A parameter as it was written. A binary lists the members of a tuple `p` separately, as `p.x` or `p.0`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    name: String,
    /// Its positions among the binary's parameters.
    positions: Range<usize>,
    members: Vec<Parameter>,
    is_fixed: bool,
}

impl Parameter {
    /// Its name, with those of the tuples around it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its members, if it is a tuple.
    pub fn members(&self) -> &[Parameter] {
        &self.members
    }

    /// Its position in [`wave_isa::Kernel::params`], or those of its members.
    pub fn positions(&self) -> Range<usize> {
        self.positions.clone()
    }

    /// Whether its value was compiled in, so that a launch may leave it out.
    pub fn is_fixed(&self) -> bool {
        self.is_fixed
    }

    pub(crate) fn of(kernel: &ValidKernel) -> Vec<Self> {
        Self::group(&kernel.params, 0..kernel.given_params().len(), 0)
    }

    fn group(params: &[Param], mut rest: Range<usize>, depth: usize) -> Vec<Self> {
        let tuple_of = |position: usize| {
            let name = &params[position].name;
            name.match_indices('.').nth(depth).filter(|_| depth < TUPLE_DEPTH).map(|(dot, _)| &name[..dot])
        };
        let mut grouped = Vec::new();
        while !rest.is_empty() {
            let tuple = tuple_of(rest.start);
            let count = tuple.map_or(1, |_| rest.clone().take_while(|&next| tuple_of(next) == tuple).count());
            let positions = rest.start..rest.start + count;
            grouped.push(Self {
                name: tuple.unwrap_or(&params[rest.start].name).to_owned(),
                members: tuple.map_or_else(Vec::new, |_| Self::group(params, positions.clone(), depth + 1)),
                is_fixed: params[positions.clone()].iter().all(|param| matches!(param.kind, ParamKind::Fixed(_))),
                positions,
            });
            rest.start += count;
        }
        grouped
    }
}

/// Calls `visit` with each of the binary's parameters in order, and its argument.
#[inline]
pub(super) fn bind<'a>(
    kernel: &ValidKernel,
    parameters: &[Parameter],
    args: &'a [Arg<'a>],
    visit: &mut impl FnMut(usize, &'a Arg<'a>) -> Result<()>,
) -> Result<()> {
    // The common case. It also lets a language without tuples pass their members one by one.
    if args.len() == kernel.given_params().len()
        && (parameters.len() == args.len() && parameters.iter().all(|parameter| parameter.members.is_empty())
            || !args.iter().any(|arg| matches!(arg, Arg::Tuple(_))))
    {
        return args.iter().enumerate().try_for_each(|(position, arg)| visit(position, arg));
    }
    bind_group(kernel, None, parameters, args, visit)
}

fn bind_group<'a>(
    kernel: &ValidKernel,
    tuple: Option<&Parameter>,
    parameters: &[Parameter],
    args: &'a [Arg<'a>],
    visit: &mut impl FnMut(usize, &'a Arg<'a>) -> Result<()>,
) -> Result<()> {
    let (kernel_name, given) = (&kernel.name, args.len());
    let skips_fixed = given == parameters.iter().filter(|parameter| !parameter.is_fixed).count();
    if given > parameters.len() || tuple.is_some() && given < parameters.len() && !skips_fixed {
        let names = parameters.iter().map(Parameter::name).collect::<Vec<_>>().join(", ");
        let count = parameters.len();
        return Err(Error::Type(match tuple {
            Some(Parameter { name, .. }) => {
                format!("kernel '{kernel_name}': argument '{name}' must have {count} members ({names}), not {given}")
            }
            None if count == 1 => format!("kernel '{kernel_name}' takes 1 argument ({names}), not {given}"),
            None => format!("kernel '{kernel_name}' takes {count} arguments ({names}), not {given}"),
        }));
    }
    let mut args = args.iter();
    for parameter in parameters {
        let arg = if skips_fixed && parameter.is_fixed { None } else { args.next() }.unwrap_or(&Arg::Omitted);
        match (arg, &parameter.members[..]) {
            (_, []) => visit(parameter.positions.start, arg)?,
            (Arg::Tuple(items), members) => bind_group(kernel, Some(parameter), members, items, visit)?,
            (Arg::Omitted, _) => parameter.positions().try_for_each(|position| visit(position, arg))?,
            (other, members) => {
                let (name, count, found) = (&parameter.name, members.len(), other.describe());
                let message =
                    format!("kernel '{kernel_name}': argument '{name}' must be a tuple of {count}, not {found}");
                return Err(Error::Type(message));
            }
        }
    }
    Ok(())
}
