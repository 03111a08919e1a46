//! The Vulkan loader, opened at run time, and the one instance of the process.

use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::sync::Mutex;

use ash::vk;
use libloading::Library;

use crate::drivers::library::loader_message;
use crate::registry::Unavailable;
use crate::{Error, Result, environment, lock};

const LOADER: &str = match () {
    () if cfg!(windows) => "vulkan-1.dll",
    () if cfg!(target_os = "macos") => "libvulkan.1.dylib",
    () => "libvulkan.so.1",
};
const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// The instance functions that we call. `ash` aborts the process on a call to one that is missing.
const NEEDED: [&CStr; 8] = [
    c"vkEnumeratePhysicalDevices",
    c"vkEnumerateDeviceExtensionProperties",
    c"vkGetPhysicalDeviceProperties2",
    c"vkGetPhysicalDeviceFeatures2",
    c"vkGetPhysicalDeviceMemoryProperties",
    c"vkGetPhysicalDeviceQueueFamilyProperties",
    c"vkCreateDevice",
    c"vkGetDeviceProcAddr",
];

/// The first complaint of the validation layer that no caller has been told of.
static COMPLAINT: Mutex<Option<String>> = Mutex::new(None);

/// Names the call in a failure.
pub(super) trait Called<T> {
    fn called(self, function: &str) -> Result<T>;
}

impl<T> Called<T> for Result<T, vk::Result> {
    fn called(self, function: &str) -> Result<T> {
        self.map_err(|status| Error::Device(format!("Vulkan's {function} failed with {status:?}")))
    }
}

/// An instance that lasts as long as the process.
pub(super) fn create() -> Result<&'static ash::Instance, Unavailable> {
    let validates =
        environment::flag("WAVE_VULKAN_VALIDATE").map_err(|error| Unavailable::Misused(error.to_string()))?;
    let entry = load().map_err(Unavailable::Absent)?;
    let has = |instance, name: &CStr| {
        // SAFETY: the instance is null or live, and the name is a C string.
        let address = unsafe { entry.get_instance_proc_addr(instance, name.as_ptr()) };
        let lacking = || Unavailable::Absent(format!("the Vulkan loader has no {}", name.to_string_lossy()));
        address.map(drop).ok_or_else(lacking)
    };
    has(vk::Instance::null(), c"vkCreateInstance")?;
    // SAFETY: `ash` looks this function up itself, and does without it.
    if unsafe { entry.try_enumerate_instance_version() }.ok().flatten() < Some(vk::API_VERSION_1_3) {
        return Err(Unavailable::Absent("the Vulkan loader is older than 1.3".into()));
    }

    let application = vk::ApplicationInfo::default().engine_name(c"WAVE").api_version(vk::API_VERSION_1_3);
    let layers = [VALIDATION_LAYER.as_ptr()];
    let extensions = [ash::ext::debug_utils::NAME, ash::ext::validation_features::NAME].map(CStr::as_ptr);
    let mut checks = vk::ValidationFeaturesEXT::default()
        .enabled_validation_features(&[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION]);
    let mut request = vk::InstanceCreateInfo::default().application_info(&application);
    if validates {
        request = request.enabled_layer_names(&layers).enabled_extension_names(&extensions).push_next(&mut checks);
    }
    // SAFETY: the function exists, and the request points only to locals.
    let instance = unsafe { entry.create_instance(&request, None) }.map_err(|status| match status {
        vk::Result::ERROR_LAYER_NOT_PRESENT => {
            Unavailable::Misused("WAVE_VULKAN_VALIDATE is set, and Vulkan's validation layer cannot be loaded".into())
        }
        vk::Result::ERROR_INCOMPATIBLE_DRIVER => Unavailable::Absent("the Vulkan loader finds no driver".into()),
        status => Unavailable::Absent(format!("Vulkan's vkCreateInstance failed with {status:?}")),
    })?;
    NEEDED.into_iter().try_for_each(|name| has(instance.handle(), name))?;
    if validates {
        has(instance.handle(), c"vkCreateDebugUtilsMessengerEXT")?;
        listen(&entry, &instance).map_err(|error| Unavailable::Misused(error.to_string()))?;
    }
    Ok(Box::leak(Box::new(instance)))
}

pub(super) fn loader() -> PathBuf {
    std::env::var_os("WAVE_VULKAN_LOADER").filter(|file| !file.is_empty()).map_or(LOADER.into(), PathBuf::from)
}

pub(super) fn load() -> Result<ash::Entry, String> {
    let unloadable = |error| format!("the Vulkan loader cannot be loaded: {}", loader_message(&error));
    // SAFETY: this is the loader, whose initialisers ask nothing of their caller and whose one entry has this type.
    // It is never unloaded.
    unsafe {
        let library = Library::new(loader()).map_err(unloadable)?;
        let get_instance_proc_addr = *library.get(c"vkGetInstanceProcAddr").map_err(unloadable)?;
        std::mem::forget(library);
        Ok(ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }))
    }
}

fn listen(entry: &ash::Entry, instance: &ash::Instance) -> Result<()> {
    type Severity = vk::DebugUtilsMessageSeverityFlagsEXT;
    type Kind = vk::DebugUtilsMessageTypeFlagsEXT;
    unsafe extern "system" fn keep(
        _: Severity,
        _: Kind,
        data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
        _: *mut c_void,
    ) -> vk::Bool32 {
        // SAFETY: the layer's data and its message are valid during the call.
        let message = unsafe { (*data).message_as_c_str() }.unwrap_or_default();
        lock(&COMPLAINT).get_or_insert_with(|| message.to_string_lossy().into_owned());
        vk::FALSE
    }
    let request = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(Kind::VALIDATION | Kind::PERFORMANCE)
        .pfn_user_callback(Some(keep));
    // SAFETY: the instance has the extension, and outlives the messenger, which is never destroyed.
    let messenger =
        unsafe { ash::ext::debug_utils::Instance::new(entry, instance).create_debug_utils_messenger(&request, None) };
    messenger.map(drop).called("vkCreateDebugUtilsMessengerEXT")
}

/// Fails if the validation layer has complained since this was last asked.
pub(super) fn validated() -> Result<()> {
    let complaint = lock(&COMPLAINT).take();
    complaint.map_or(Ok(()), |complaint| Err(Error::Device(format!("Vulkan's validation layer reports: {complaint}"))))
}
