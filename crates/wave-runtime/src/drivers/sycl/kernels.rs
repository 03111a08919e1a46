//! From kernels to their entries in shared libraries.
//!
//! The compiler takes seconds to start. So a kernel is compiled once for all launches, and many go in one library. The
//! disk cache has an entry for each library, and a small one for each kernel that says where it is.

use std::ffi::c_void;

use libloading::Library;
use rustc_hash::FxHashMap;
use wave_cfamily::Dialect;
use wave_ir::abi::Variant;

use super::compiler::{Compiler, Digest};
use crate::cache::{Cache, Key};
use crate::driver::Source;
use crate::drivers::Handle;
use crate::drivers::cfamily::translate;
use crate::drivers::common::cannot_load;
use crate::{DeviceInfo, Error, Result, Vendor};

/// A library of more kernels than this, or of more source, might not fit the cache.
const BATCH_KERNELS: usize = 64;
const BATCH_BYTES: usize = 2 << 20;

pub struct Kernels {
    compiler: &'static Compiler,
    dialect: Dialect,
    for_tiles: Dialect,
    info: DeviceInfo,
    entries: FxHashMap<Key, Handle>,
    /// Never unloaded, since SYCL may use one's copy of a kernel for another's.
    libraries: FxHashMap<Digest, &'static Library>,
}

impl Kernels {
    pub fn new(compiler: &'static Compiler, dialect: Dialect, for_tiles: Dialect, info: DeviceInfo) -> Self {
        Self { compiler, dialect, for_tiles, info, entries: FxHashMap::default(), libraries: FxHashMap::default() }
    }

    fn dialect(&self, source: &Source) -> Dialect {
        if source.kernel().tiles.is_some() { self.for_tiles } else { self.dialect }
    }

    fn key(&self, source: &Source, variant: &Variant) -> Key {
        source.cache_key(&("sycl entry", self.compiler, self.dialect(source), self.info.vendor, variant))
    }

    /// A kernel's entry. One serves every launch of a thread-level kernel, and if it must be compiled, so are the next
    /// kernels of its file.
    pub fn entry(&mut self, source: &Source, variant: &Variant) -> Result<Handle> {
        let (cache, kernel) = (Cache::from_environment()?, source.kernel());
        let variant = if kernel.tiles.is_some() { *variant } else { Variant::general(kernel) };
        if let Some(entry) = self.find(&cache, source, &variant) {
            return Ok(entry);
        }
        translate(self.dialect(source), &self.info, kernel, &variant)?;
        let following = Source::all(source.binary()).skip_while(|other| !std::ptr::eq(&**other.kernel(), &**kernel));
        let compiled = match kernel.tiles {
            Some(_) => self.build(&cache, &[(source, variant)]),
            None => self.compile(&following.take(BATCH_KERNELS).collect::<Vec<_>>()),
        };
        compiled.map_err(|error| cannot_load(kernel, error))?;
        self.find(&cache, source, &variant).ok_or_else(|| cannot_load(kernel, "its library has no such entry"))
    }

    /// Compiles those that are new. One that the device refuses is left for its launch to report.
    pub fn compile(&mut self, sources: &[Source]) -> Result<()> {
        let (cache, mut batch, mut bytes) = (Cache::from_environment()?, Vec::new(), 0);
        for source in sources.iter().filter(|source| source.kernel().tiles.is_none()) {
            let (kernel, variant) = (source.kernel(), Variant::general(source.kernel()));
            if self.info.admit(kernel).is_err() || self.find(&cache, source, &variant).is_some() {
                continue;
            }
            let Ok((text, _)) = translate(self.dialect, &self.info, kernel, &variant) else {
                continue;
            };
            batch.push((source, variant));
            bytes += text.len();
            if batch.len() == BATCH_KERNELS || bytes > BATCH_BYTES {
                self.build(&cache, &std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        if batch.is_empty() { Ok(()) } else { self.build(&cache, &batch) }
    }

    fn build(&mut self, cache: &Cache, sources: &[(&Source, Variant)]) -> Result<()> {
        let kernels: Vec<_> = sources.iter().map(|(source, variant)| (&**source.kernel(), *variant)).collect();
        // A tile kernel is built alone.
        let unit = wave_cfamily::translate(self.dialect(sources[0].0), &kernels)
            .map_err(|error| Error::Device(error.to_string()))?;
        let define = if self.info.vendor == Vendor::Intel { "" } else { "#define WAVE_CPU_RUNTIME\n" };
        let (digest, built) = self.compiler.build(cache, &format!("{define}{}", unit.text)).map_err(Error::Device)?;
        let library = built.open().map_err(Error::Device)?;
        self.libraries.insert(digest, Box::leak(Box::new(library)));
        for ((source, variant), entry) in sources.iter().zip(unit.entries) {
            let (key, place) = (self.key(source, variant), [&digest, entry.name.as_bytes()].concat());
            cache.put(&key, &place);
            self.resolve(cache, key, &place);
        }
        Ok(())
    }

    fn find(&mut self, cache: &Cache, source: &Source, variant: &Variant) -> Option<Handle> {
        let key = self.key(source, variant);
        self.entries.get(&key).copied().or_else(|| self.resolve(cache, key, &cache.get(&key)?))
    }

    /// `place` is a library's digest, and then the name of an entry.
    fn resolve(&mut self, cache: &Cache, key: Key, place: &[u8]) -> Option<Handle> {
        let (digest, name) = place.split_first_chunk()?;
        if !self.libraries.contains_key(digest) {
            self.libraries.insert(*digest, Box::leak(Box::new(self.compiler.cached(cache, digest)?.open().ok()?)));
        }
        // SAFETY: only the symbol's address is read.
        let entry = Handle(unsafe { self.libraries[digest].get::<*const c_void>(name) }.ok()?.expose_provenance());
        self.entries.insert(key, entry);
        Some(entry)
    }
}
