//! Errors as JavaScript objects, which the package turns into its own classes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::Env;
use napi::bindgen_prelude::{JsValue, Object};
use wave_sdk::{Error, SourceLine};

pub type Outcome<T> = Result<T, Failure>;

#[derive(Clone)]
pub struct Failure {
    kind: &'static str,
    message: String,
    source: Option<SourceLine>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (kind, source) = match &error {
            Error::Compile(error) => {
                ("compile", error.place.as_ref().map(|place| SourceLine { file: place.file.clone(), line: place.line }))
            }
            Error::Kernel(error) => ("kernel", error.source.clone()),
            Error::Format(_) => ("format", None),
            Error::Device(_) | Error::OutOfMemory { .. } => ("device", None),
            Error::Type(_) => ("type", None),
            Error::Value(_) | Error::Index(_) => ("value", None),
            _ => ("other", None),
        };
        Self { kind, message: error.to_string(), source }
    }
}

impl Failure {
    pub fn other(message: String) -> Self {
        Self { kind: "other", message, source: None }
    }

    pub fn into_js(self, env: &Env) -> napi::Error {
        let describe = || {
            let mut object: Object = env.create_error(napi::Error::from_reason(self.message))?;
            object.set("kind", self.kind)?;
            if let Some(SourceLine { file, line }) = self.source {
                object.set("file", file)?;
                object.set("line", line)?;
            }
            Ok(object.to_unknown().into())
        };
        describe().unwrap_or_else(|error| error)
    }
}

/// Runs `work`, and takes a panic for its failure.
pub fn caught<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Failure::other(wave_sdk::panic_message(&*panic))))
}

/// Runs `work` on JavaScript's thread, and throws its failure.
pub fn throwing<T>(env: &Env, work: impl FnOnce() -> Outcome<T>) -> napi::Result<T> {
    caught(work).map_err(|failure| failure.into_js(env))
}
