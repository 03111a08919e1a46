//! Thread-level kernels under construction.

use pyo3::prelude::*;
use wave_sdk::build;
use wave_sdk::compiler::ArgumentType;

use super::{Formula, Type};
use crate::interpreter::detached;
use crate::module::{Module, Options};

#[pyclass(module = "wave_gpu._native")]
pub struct KernelBuilder(build::KernelBuilder);

#[pymethods]
impl KernelBuilder {
    #[new]
    fn new(name: &str) -> Self {
        Self(build::KernelBuilder::new(name))
    }

    fn array(&mut self, name: &str, element: Type) -> Formula {
        Formula(self.0.array(name, element.0))
    }

    fn scalar(&mut self, name: &str, dtype: Type) -> Formula {
        Formula(self.0.parameter(name, ArgumentType::Scalar(dtype.0)))
    }

    fn variable(&mut self, value: Formula) -> Formula {
        Formula(self.0.variable(&value.0))
    }

    fn assign(&mut self, target: Formula, value: Formula) {
        self.0.assign(&target.0, &value.0);
    }

    fn evaluate(&mut self, effect: Formula) {
        self.0.evaluate(&effect.0);
    }

    fn begin_loop(&mut self, count: Formula) -> Formula {
        Formula(self.0.begin_loop(&count.0))
    }

    fn begin_if(&mut self, condition: Formula) {
        self.0.begin_if(&condition.0);
    }

    fn end(&mut self) {
        self.0.end();
    }

    fn finish(&mut self, py: Python<'_>, options: &Options) -> PyResult<Module> {
        let builder = std::mem::replace(&mut self.0, build::KernelBuilder::new(""));
        detached(py, || builder.finish(&options.options)).map(Module)
    }
}
