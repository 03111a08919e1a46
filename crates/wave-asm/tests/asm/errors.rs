//! Bad source gets a message that points at it.

use wave_asm::{CompileError, assemble};
use wave_isa::limits;

fn refused(body: &str) -> CompileError {
    assemble(&format!(".kernel k\n{body}\n.end\n"), "k.wave").expect_err(body)
}

#[test]
fn an_error_shows_its_line_and_a_caret() {
    let expected = [
        "k.wave:3:6: unknown instruction `iad`; did you mean `iadd`?",
        "  |",
        "3 |     @p1 iad r1, r2, r3 ; é",
        "  |         ^^^",
    ];
    assert_eq!(refused("nop\r\n\t@p1 iad r1, r2, r3 ; é").to_string(), expected.join("\n"));
}

#[test]
fn each_mistake_is_named_and_underlined() {
    for (body, underlined, message) in [
        ("iadd r1, r2.lo, r3", "r2.lo", "half of a register"),
        ("iadd r1, sr_lane_id, r3", "sr_lane_id", "with `mov_sr`"),
        ("iadd r1, r2, 4", "4", "with `mov_imm`"),
        ("iadd r1, r2", "iadd r1, r2", "takes (register, register, register), but 2"),
        ("iadd r1 r2 r3", "r2", "expected `,`"),
        ("iadd r1, r2,\nhalt", ",", "an operand after this comma"),
        ("halt r1", "r1", "the end of the instruction"),
        ("mov r256, r0", "r256", "from r0 to r255"),
        ("@p4 nop", "p4", "from p0 to p3"),
        ("wave_any p0, !p1", "p1", "`!` applies only"),
        ("mov_sr r0, sr_laneid", "sr_laneid", "did you mean `sr_lane_id`"),
        ("mov_imm r0, 4294967296", "4294967296", "does not fit 32 bits"),
        ("mov_imm r0, -2147483649", "-2147483649", "does not fit 32 bits"),
        ("mov_imm r0, 1e39", "1e39", "too large for f32"),
        ("mov_imm r0, 1,5", "mov_imm r0, 1,5", "but 3 operands"),
        ("mov_imm r0, 0x", "0x", "not a number"),
        ("atomic_add r1, r2, r3", "atomic_add r1, r2, r3", "needs a scope"),
        ("iadd.sat r1, r2, r3", "iadd.sat", "no suffix `.sat`"),
        ("call setp\nstep: return", "setp", "did you mean `step`"),
        ("a: a: nop", "a", "defined twice"),
        ("load r0, a, r0", "a", "no array `a` is declared"),
        (".shared a, u8[1]\n.shared a, u8[1]\nload r0, a, r0", "a", "several arrays"),
        (".constant t, i8, 128", "128", "does not fit i8"),
        (".param a, i32\n.local_memory 4", ".local_memory", "use a `.shared` array"),
        (".registers 4\n.registers 8", ".registers", "already has"),
        (".register 4", ".register", "did you mean `.registers`"),
        (".registers 257", "257", "at most 256"),
        (".message m, \"\\q\"", "\"\\q\"", "unknown escape"),
        (".message m, \"open", "\"", "no closing quote"),
        (".line 3", ".line", "needs a `.file`"),
        (".kernel inner", ".kernel", "do not nest"),
        ("nop /* open", "/*", "never closed"),
        ("mov_imm r0, −1", "−", "unexpected character"),
        // From the validator.
        (".registers 4\nnop\ndadd r3, r0, r0", "dadd r3, r0, r0", "r4 is beyond the kernel's 4 registers"),
        ("nop\nif p0\nnop", "if p0", "never closed"),
        ("break p0", "break p0", "no loop"),
        ("@p1 loop\nendloop", "@p1 loop", "cannot have a guard"),
        ("f: call f", "call f", "recursive"),
        (".workgroup_size 64, 64", ".kernel k", "4096 threads in a workgroup"),
    ] {
        let error = refused(body);
        assert!(error.message.contains(message), "{error}");
        let place = error.place.as_ref().unwrap();
        let marked = place.excerpt.chars().skip(place.column as usize - 1).take(place.width as usize);
        assert_eq!(marked.collect::<String>(), underlined, "{error}");
    }
}

#[test]
fn mistakes_outside_a_kernel_are_named() {
    for (source, line, message) in [
        ("; nothing", 1, "has no kernel"),
        ("\nnop", 2, "expected `.kernel NAME`"),
        ("\n.kernel k\nnop", 2, "has no `.end`"),
        (".version 3", 1, "1 or 2"),
        (".version 1\n.kernel k\nnop\n@p0 nop\n.end", 4, "needs container version 2"),
    ] {
        let error = assemble(source, "k.wave").unwrap_err();
        assert!(error.message.contains(message) && error.place.as_ref().unwrap().line == line, "{error}");
    }
}

#[test]
fn limits_are_met_exactly() {
    let nested = |depth| format!(".kernel k\n{}{}.end", "loop\n".repeat(depth), "endloop\n".repeat(depth));
    let kernels = |count| ".kernel k .end\n".repeat(count);
    let calls = |depth| {
        format!(".kernel k\n{}.end", (0..depth).map(|at| format!("call f{at} return f{at}:\n")).collect::<String>())
    };
    let sources: [(&dyn Fn(usize) -> String, usize); 3] =
        [(&nested, limits::NESTING), (&kernels, limits::KERNELS), (&calls, limits::CALL_DEPTH)];
    for (source, limit) in sources {
        assemble(&source(limit), "k.wave").unwrap();
        assert!(assemble(&source(limit + 1), "k.wave").unwrap_err().message.contains(&limit.to_string()));
    }
    let doubling = |depth| (0..depth).map(|at| format!("call f{at} call f{at} return f{at}:\n")).collect::<String>();
    assert!(refused(&doubling(30)).message.contains("with calls written out"));
    let many = format!(".kernel k\n{}.end\n", doubling(18)).repeat(11);
    assert!(assemble(&many, "k.wave").unwrap_err().message.contains("in the file, with calls written out"));
    assert!(refused(&"x".repeat(1 << 20)).to_string().len() < 400);
}
