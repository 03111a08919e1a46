//! Backward kernels. They are compiled from source, so a module remembers what it was made from.

use std::sync::Arc;

use wave_compiler::{ArgumentType, CompileError, Compiled, Language, Program};
use wave_isa::{Binary, Param, ParamKind, Role, ValidKernel};
use wave_runtime::ensure;

use crate::compile::cached;
use crate::{Error, Gradients, Module, Options, Result};

#[derive(Debug, Hash)]
pub(crate) enum Origin {
    /// The text, and the name of its file.
    Source(String, String, Language, Options),
    Program(Program, Vec<ArgumentType>, Options),
}

impl Module {
    pub(crate) fn made_from(mut self, origin: Origin) -> Self {
        self.1 = Some(Arc::new(origin));
        self
    }

    /// Says why a kernel can have no backward kernel, whatever its code.
    #[doc(hidden)]
    pub fn require_source(&self, name: &str) -> Result<()> {
        ensure!(
            !self.kernel(name)?.code().roles.values().any(|role| matches!(role, Role::Global { .. })),
            Value,
            "kernel '{name}' uses a global, and has no gradient: pass that array as an argument"
        );
        self.origin_of(name).map(drop)
    }

    fn origin_of(&self, name: &str) -> Result<&Origin> {
        ensure!(
            self.kernel(name)?.code().tiles.is_none(),
            Value,
            "kernel '{name}' works on tiles, and has no gradient: write that step as a thread-level kernel"
        );
        self.1.as_deref().ok_or_else(|| {
            Error::Value(format!("kernel '{name}' has no source to take a gradient from: compile it in this program"))
        })
    }

    /// A module whose one kernel, `NAME_backward`, gives the gradients of a kernel of this one.
    ///
    /// It takes that kernel's arguments, as they were before its launch, and then an array for each gradient. Those
    /// hold the gradients of the arrays after the launch, and are turned into the gradients before it.
    pub fn backward(&self, name: &str, wanted: &Gradients) -> Result<Self> {
        let origin = self.origin_of(name)?;
        let position = self.kernels().iter().take_while(|kernel| kernel.name() != name).count();
        cached(&("backward", origin, position, wanted), || match origin {
            Origin::Source(text, file, language, options) => {
                let backward =
                    wave_compiler::compile_source_backward(text, file, *language, options, position, wanted)?;
                if backward.headers.is_some()
                    && wave_compiler::compile_source(text, file, *language, options)?.bytes() != self.binary().bytes()
                {
                    let error = CompileError::new(format!("a header of {file} has changed since it was compiled"));
                    return Err(error.hint("compile it again, and then take the gradient"));
                }
                Ok(backward)
            }
            Origin::Program(program, arguments, options) => {
                wave_compiler::compile_backward(program, arguments, options, wanted).map(Compiled::from)
            }
        })
    }

    /// These kernels, and the backward kernel of each that writes floats, for all its float parameters.
    pub fn with_backward(&self) -> Result<Self> {
        let mut kernels: Vec<_> = self.kernels().iter().map(|kernel| wave_isa::Kernel::clone(kernel.code())).collect();
        for code in self.kernels().iter().map(crate::Kernel::code) {
            let floats = || code.given_params().iter().enumerate().filter(|(_, param)| is_float(code, param));
            let is_written = |param: &Param| matches!(param.kind, ParamKind::Array(at) if code.summary().access[usize::from(at)].writes);
            if floats().any(|(_, param)| is_written(param)) {
                let wanted = Gradients { parameters: floats().map(|(at, _)| at).collect(), ..Gradients::default() };
                let backward = wave_isa::Kernel::clone(self.backward(&code.name, &wanted)?.only_kernel()?.code());
                let name = &backward.name;
                ensure!(self.kernel(name).is_err(), Value, "the module has a kernel '{name}' already");
                kernels.push(backward);
            }
        }
        Ok(Binary::from_module(&wave_isa::Module { version: self.binary().version(), kernels })?.into())
    }
}

fn is_float(kernel: &ValidKernel, param: &Param) -> bool {
    match param.kind {
        ParamKind::Scalar(dtype) => dtype.is_float(),
        ParamKind::Array(array) => kernel.arrays[usize::from(array)].element.is_float(),
        ParamKind::Fixed(_) => false,
    }
}
