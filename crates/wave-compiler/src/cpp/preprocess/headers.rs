//! Finding and reading the files of `#include`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::macros::spelling;
use super::{OpenFile, Preprocessor, Token};
use crate::cpp::Result;
use crate::limits;
use crate::syntax::{Origin, Span};

/// Headers of C, POSIX and NVIDIA's toolkit, which people also include with quotes. Kernels need nothing of theirs
/// that is not built in. So is any name with no extension, as C++'s own have.
const SYSTEM_HEADERS: &str = "assert complex ctype endian errno fcntl float inttypes limits malloc math memory mpi omp pthread \
    signal stdarg stdbool stddef stdint stdio stdlib string strings time unistd windows builtin_types cooperative_groups \
    cuComplex cuda cudaEGL cudaGL cuda_bf16 cuda_fp16 cuda_fp8 cuda_gl_interop cuda_profiler_api cuda_runtime cuda_runtime_api cublas \
    cublas_v2 cublasLt cudnn cufft curand curand_kernel cusolverDn cusparse device_functions device_launch_parameters \
    driver_types math_constants math_functions mma nccl nvml nvrtc nvToolsExt vector_functions vector_types wave";
const SYSTEM_FOLDERS: [&str; 12] =
    ["ATen", "GL", "c10", "cooperative_groups", "cub", "cuda", "nvtx3", "pybind11", "sys", "thrust", "torch", "wave"];

fn is_of_the_system(name: &str) -> bool {
    match (name.split_once('/'), name.strip_suffix(".h")) {
        (Some((folder, _)), _) => SYSTEM_FOLDERS.contains(&folder),
        (_, Some(stem)) => SYSTEM_HEADERS.split(' ').any(|known| known == stem),
        _ => !name.contains('.'),
    }
}

/// Whether a folder has the headers of NVIDIA's toolkit or of PyTorch, which the built-in ones stand for.
pub(super) fn is_a_toolkits(folder: &Path) -> bool {
    ["crt/host_config.h", "ATen/ATen.h", "torch/torch.h"].iter().any(|header| folder.join(header).is_file())
}

/// The name of a header, and whether it is in quotes.
fn header_name(tokens: &[Token]) -> Option<(String, bool)> {
    match tokens {
        [open, name @ .., close] if open.text == "<" && close.text == ">" => Some((spelling(name), false)),
        [quoted, ..] => Some((quoted.text.strip_prefix('"')?.strip_suffix('"')?.into(), true)),
        [] => None,
    }
}

impl<'a> Preprocessor<'a, '_> {
    fn find(&mut self, name: &str, is_quoted: bool) -> Option<PathBuf> {
        self.source.searched_folders |= is_quoted || !self.options.include_dirs.is_empty();
        let beside = self.files.last().and_then(|file| file.path.parent()).filter(|_| is_quoted);
        let folders = beside.into_iter().chain(self.folders.iter().copied());
        folders.map(|folder| folder.join(name.replace('\\', "/"))).find(|path| path.is_file())
    }

    pub(super) fn has_header(&mut self, tokens: &[Token]) -> bool {
        header_name(tokens).is_some_and(|(name, quoted)| is_of_the_system(&name) || self.find(&name, quoted).is_some())
    }

    pub(super) fn include(&mut self, directive: Span, line: &[Token<'a>]) -> Result<()> {
        let named = match header_name(line) {
            None => header_name(&self.expand_alone(line, directive)?),
            written => written,
        };
        let (Some((name, is_quoted)), [first, .., last] | [first @ last]) = (named, line) else {
            refuse!(directive, "`#include` needs a name in quotes or angle brackets")
        };
        let at = first.span.to(last.span);
        let Some(path) = self.find(&name, is_quoted) else {
            match (is_of_the_system(&name), is_quoted) {
                (true, _) => {}
                (false, false) => self.output.missing.push(self.arena.alloc_str(&name)),
                (false, true) => refuse!(at, "cannot find `{name}`"; "give its folder with `-I` or `include_dirs`"),
            }
            return Ok(());
        };
        let tokens = self.header(&path, at)?;
        self.file_tokens += tokens.len() + 1;
        if self.files.len() >= limits::INCLUDE_DEPTH {
            refuse!(at, "more than {} files include one another", limits::INCLUDE_DEPTH; "add `#pragma once` to `{name}`");
        } else if self.file_tokens > limits::INCLUDED_TOKENS {
            refuse!(at, "more than {} tokens are included", limits::INCLUDED_TOKENS);
        }
        self.files.push(OpenFile { tokens, at: 0, path, sections: Vec::new() });
        Ok(())
    }

    fn header(&mut self, path: &Path, at: Span) -> Result<Rc<[Token<'a>]>> {
        let key = path.canonicalize().unwrap_or_else(|_| path.into());
        if let Some(tokens) = self.headers.get(&key) {
            return Ok(tokens.clone());
        }
        let (mut bytes, most) = (Vec::new(), limits::SOURCE_BYTES as u64 + 1);
        match std::fs::File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)) {
            Err(cause) => refuse!(at, "cannot read {}: {cause}", path.display()),
            Ok(read) if read > limits::SOURCE_BYTES => {
                refuse!(at, "more than {} bytes in one file", limits::SOURCE_BYTES)
            }
            Ok(_) => {}
        }
        let text = wave_isa::source::decode(&bytes);
        let tokens: Rc<[Token]> = self.add_text(&text, &path.to_string_lossy(), Origin::Included(at), at)?.into();
        self.headers.insert(key, tokens.clone());
        Ok(tokens)
    }
}
