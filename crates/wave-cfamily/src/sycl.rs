//! SYCL, for Intel GPUs. An entry point is a host function that submits its kernel to a queue.
//!
//! Only a one-dimensional work-group is cut into sub-groups in a known way, so each workgroup is launched as a row.

use wave_isa::Capabilities;

use crate::dialect::{Parts, Syntax};

pub(crate) static SYNTAX: Syntax = Syntax {
    name: "SYCL",
    prelude: include_str!("prelude/sycl.h"),
    matrix_prelude: "",
    capabilities: Capabilities::all().difference(Capabilities::FORWARD_PROGRESS),
    // Intel's GPUs take 2048 bytes of parameters, and the functor has other members.
    argument_bytes: 1984,
    positions: ["thread_id", "workgroup_id", "workgroup_size", "grid_size"],
    device: "",
    shared: "",
    fenced_device: "",
    table: "static constexpr ",
    has_shared_float_add: true,
    has_opaque: true,
    kernel,
};

fn kernel(parts: &Parts) -> String {
    let Parts { entry, arguments, shared_words, declarations, body, .. } = parts;
    let attribute =
        parts.wave_width.map(|width| format!("[[sycl::reqd_sub_group_size({width})]] ")).unwrap_or_default();
    let [member, pointer, accessor] = match shared_words {
        0 => Default::default(),
        _ => [
            "    sycl::local_accessor<u64> block;\n".to_owned(),
            "    u64* const shared = &block[0];\n".to_owned(),
            format!(", sycl::local_accessor<u64>({shared_words}, handler)"),
        ],
    };
    // The runtime finds a kernel by its type's name among all the libraries in the process.
    let digest = hmac_sha256::Hash::hash(format!("{declarations}{attribute}{body}{accessor}").as_bytes());
    let digest: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    let functor = format!("kernel_{digest}_{entry}");
    format!(
        "struct {functor} {{
    {arguments} arguments;
    wave::Triple workgroup_size;
{member}    {attribute}void operator()(sycl::nd_item<3> item) const;
}};

#ifdef __SYCL_DEVICE_ONLY__
inline void {functor}::operator()(sycl::nd_item<3> item) const {{
    const wave::Triple thread_id = wave::in_workgroup(u32(item.get_local_id(2)), workgroup_size);
    const wave::Triple workgroup_id = wave::reversed(item.get_group().get_group_id());
    const wave::Triple grid_size = wave::reversed(item.get_group_range());
{pointer}{body}}}
#else
inline void {functor}::operator()(sycl::nd_item<3>) const {{}}
#endif

extern \"C\" void {entry}(sycl::queue& queue, const {arguments}& arguments, wave::Triple grid, wave::Triple workgroup) {{
    queue.submit([&](sycl::handler& handler) {{
        handler.parallel_for(wave::rows(grid, workgroup), {functor}{{arguments, workgroup{accessor}}});
    }});
}}
"
    )
}
