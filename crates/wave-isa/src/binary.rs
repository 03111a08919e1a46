//! A `.wbin` that has been read and validated.

use std::ops::Deref;
use std::sync::Arc;

use crate::error::require;
use crate::validate::validate;
use crate::{FormatError, Kernel, Module, Summary, Version, codec, limits};

/// The bytes of a `.wbin`, and its kernels.
#[derive(Clone, Debug)]
pub struct Binary {
    bytes: Arc<[u8]>,
    version: Version,
    kernels: Vec<Arc<ValidKernel>>,
}

impl Binary {
    /// Decodes and validates a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        let module = codec::decode(bytes)?;
        Ok(Self { bytes: bytes.into(), version: module.version, kernels: validate_all(module.kernels)? })
    }

    /// Validates a module and writes it out.
    pub fn from_module(module: &Module) -> Result<Self, FormatError> {
        validate_all(module.kernels.clone())?;
        Self::from_bytes(&codec::encode(module)?)
    }

    /// The file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The container version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The kernels, in the order of the file.
    pub fn kernels(&self) -> &[Arc<ValidKernel>] {
        &self.kernels
    }

    /// The first kernel with this name.
    pub fn kernel(&self, name: &str) -> Option<&Arc<ValidKernel>> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

fn validate_all(kernels: Vec<Kernel>) -> Result<Vec<Arc<ValidKernel>>, FormatError> {
    require!(kernels.len() <= limits::KERNELS, "{} kernels are over the limit of {}", kernels.len(), limits::KERNELS);
    let (numbered, mut instructions) = (kernels.into_iter().enumerate(), 0);
    let valid: Vec<_> = numbered
        .map(|(index, kernel)| {
            let partners = validate(&kernel, &mut instructions).map_err(|error| error.within(index, &kernel.name))?;
            Ok(Arc::new(ValidKernel { summary: Summary::of(&kernel), kernel, partners }))
        })
        .collect::<Result<_, FormatError>>()?;
    crate::roles::validate_globals(valid.iter().map(|valid| &valid.kernel))?;
    Ok(valid)
}

/// A kernel whose operands are all in range, whose control flow nests, and whose calls end.
#[derive(Debug)]
pub struct ValidKernel {
    kernel: Kernel,
    summary: Summary,
    partners: Vec<u32>,
}

impl ValidKernel {
    /// What its code does, in brief.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The position that a control instruction pairs with. For `if` it is the `else`, or the `endif` if there is
    /// none; for `else` the `endif`; for `endif` the `if`; for `loop` the `endloop`; and for `endloop`, `break` and
    /// `continue` the `loop`.
    pub fn partner(&self, instruction: usize) -> usize {
        self.partners[instruction] as usize
    }
}

impl Deref for ValidKernel {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}
