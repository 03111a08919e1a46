//! A launch along one axis, on arrays of one axis, and what the emulator makes of it.

use std::ops::Range;
use std::sync::Arc;

use wave_emu::{Error, Options, Print, Program};
use wave_isa::launch::{Argument, Fault, Filled, Geometry, View};
use wave_isa::{DType, Kernel, ParamKind, ValidKernel};

pub struct Launch {
    pub geometry: Geometry,
    /// For each parameter, the register bits of its elements. A scalar has one.
    pub values: Vec<Vec<u64>>,
}

/// All that a program can see of a launch.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// What has become of [`Launch::values`].
    pub values: Vec<Vec<u64>>,
    pub fault: Option<Fault>,
    pub prints: Vec<Filled>,
}

impl Launch {
    /// The arguments, given the address of each parameter's array.
    pub fn arguments(&self, kernel: &Kernel, address: impl Fn(usize) -> u64) -> Vec<Argument> {
        let argument = |(at, values): (usize, &Vec<u64>)| {
            let ParamKind::Array(_) = kernel.params[at].kind else { return Argument::Scalar(values[0]) };
            let mut view = View { address: address(at), ..View::default() };
            (view.shape[0], view.strides[0]) = (values.len() as i64, 1);
            Argument::Array(view)
        };
        self.values.iter().enumerate().map(argument).collect()
    }

    pub fn emulate(&self, kernel: &Arc<ValidKernel>, wave_width: u32) -> Outcome {
        let element = |at: usize| match kernel.params[at].kind {
            ParamKind::Array(array) => kernel.arrays[usize::from(array)].element,
            _ => DType::U64,
        };
        let (mut memory, mut places, mut prints) = (Vec::new(), Vec::new(), Vec::new());
        for (at, values) in self.values.iter().enumerate() {
            let start = memory.len();
            memory.extend(values.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(element(at).size())));
            places.push(start..memory.len());
            memory.resize(memory.len().next_multiple_of(8), 0);
        }
        let arguments = self.arguments(kernel, |at| places[at].start as u64);
        let mut print = |print: Print| prints.push(print.filled);
        let options = Options { wave_width, print: Some(&mut print), ..Options::default() };
        let fault = match Program::new(kernel.clone()).run_named(&self.geometry, &mut memory, &arguments, options) {
            Ok(_) => None,
            Err(Error::Fault(fault)) => Some(fault),
            Err(error) => panic!("the emulator stopped: {error:?}"),
        };
        let read = |(at, place): (usize, Range<usize>)| {
            element(at).elements(&memory[place]).map(|bits| element(at).extend(bits)).collect()
        };
        Outcome { values: places.into_iter().enumerate().map(read).collect(), fault, prints }
    }
}
