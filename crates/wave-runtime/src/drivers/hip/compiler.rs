//! hiprtc, which compiles HIP source to a code object.

use std::ffi::{CString, c_int};
use std::ptr::null;
use std::sync::Mutex;

use super::api::{self, Comgr, Handle, Rtc, describe};
use super::places::COMPILER;
use crate::drivers::library::text;
use crate::lock;
use crate::registry::Unavailable;

const OPTIONS: [&str; 6] = [
    "-O3",
    "-std=c++17",
    "-ffp-contract=off",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
    "-fno-gpu-flush-denormals-to-zero",
    "-fbracket-depth=2048",
];

pub struct Compiler {
    rtc: Mutex<Rtc>,
    /// The processors that it knows. Asking for any other crashes the process.
    processors: Vec<String>,
}

impl Compiler {
    /// The compiler that came with a runtime of this `HIP_VERSION`.
    pub fn load(version: c_int) -> Result<Self, Unavailable> {
        let (major, minor) = (version / 10_000_000, version / 100_000 % 100);
        let rtc = api::load("hiprtc", &[major], Rtc::bind)?;
        let comgr = api::load(COMPILER, if (major, minor) < (6, 4) { &[2, 3] } else { &[3, 2] }, Comgr::bind)?;
        let mut count = 0;
        // SAFETY: the pointer is to a local, which stays 0 on failure.
        unsafe { (comgr.amd_comgr_get_isa_count)(&mut count) };
        let processor = |index| {
            let mut name = null();
            // SAFETY: the function sets the pointer to a static string, or leaves it null.
            let name = unsafe {
                let status = (comgr.amd_comgr_get_isa_name)(index, &mut name);
                describe(name, status)
            };
            Some(name.split_once("--")?.1.to_owned())
        };
        Ok(Self { rtc: Mutex::new(rtc), processors: (0..count).filter_map(processor).collect() })
    }

    /// Whether it can compile for an architecture such as `gfx90a:sramecc+:xnack-`.
    pub fn knows(&self, architecture: &str) -> bool {
        self.processors.iter().any(|known| Some(known.as_str()) == architecture.split(':').next())
    }

    /// Compiles for an architecture that it knows.
    pub fn compile(&self, source: String, architecture: &str) -> Result<Vec<u8>, String> {
        let c_string = |text: String| CString::new(text).map_err(|error| error.to_string());
        let options = OPTIONS.map(str::to_owned).into_iter().chain([format!("--offload-arch={architecture}")]);
        let (source, options) = (c_string(source)?, options.map(c_string).collect::<Result<Vec<_>, _>>()?);
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (rtc, mut program) = (lock(&self.rtc), Handle::default());
        // SAFETY: the strings outlive the program, each buffer has the size that hiprtc asked for, and the program is
        // destroyed after its last use.
        unsafe {
            let check = |status| match status {
                0 => Ok(()),
                _ => Err(format!("hiprtc failed with {}", describe((rtc.hiprtcGetErrorString)(status), status))),
            };
            check((rtc.hiprtcCreateProgram)(&mut program, source.as_ptr(), c"kernel.hip".as_ptr(), 0, null(), null()))?;
            let fetch = |size_of: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
                         read: unsafe extern "C" fn(Handle, *mut u8) -> c_int| {
                let mut size = 0;
                check(size_of(program, &mut size))?;
                let mut bytes = vec![0; size + 1];
                check(read(program, bytes.as_mut_ptr()))?;
                bytes.truncate(size);
                Ok::<_, String>(bytes)
            };
            let code = match check((rtc.hiprtcCompileProgram)(program, options.len() as c_int, options.as_ptr())) {
                Ok(()) => fetch(rtc.hiprtcGetCodeSize, rtc.hiprtcGetCode),
                Err(error) => {
                    let log = fetch(rtc.hiprtcGetProgramLogSize, rtc.hiprtcGetProgramLog).unwrap_or_default();
                    Err(format!("{error}\n{}", text(&log)))
                }
            };
            (rtc.hiprtcDestroyProgram)(&mut program);
            code
        }
    }
}
