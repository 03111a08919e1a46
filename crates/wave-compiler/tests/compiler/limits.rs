//! Source at the limits compiles, and source past them is refused. Tests run on small stacks, which is the point.

use wave_compiler::limits;

use crate::{compile, kernel};

fn refusal(source: &str) -> String {
    compile(source).unwrap_err().message
}

/// `depth` copies of a heading, each inside the last, around a body.
fn nested(heading: impl Fn(usize) -> String, depth: usize, body: &str) -> String {
    let headings: String = (0..depth).map(|level| format!("{}{}\n", " ".repeat(level), heading(level))).collect();
    format!("{headings}{}{body}\n", " ".repeat(depth))
}

/// Functions `h1` to `h{count}`, each with this body, where `g` is the one before.
fn chain(count: usize, body: &str) -> String {
    let helpers: String =
        (1..=count).map(|at| format!("def h{at}(v):\n    {}\n", body.replace('g', &format!("h{}", at - 1)))).collect();
    format!("def h0(v):\n    return v + 1\n{helpers}{}", kernel(&format!("a[0] = h{count}(x)")))
}

#[test]
fn deep_syntax_is_refused_before_it_is_parsed() {
    let many = 200_000;
    let too_long = format!("more than {} operators in one expression", limits::OPERATORS);
    for piece in ["x + ", "-", "not ", "x if n else ", "x ** ", "lambda p, q: "] {
        assert_eq!(refusal(&kernel(&format!("a[0] = {}x", piece.repeat(many / 2)))), too_long);
    }
    for piece in [".y", "[0]", "()"] {
        assert_eq!(refusal(&kernel(&format!("a[0] = x{}", piece.repeat(many)))), too_long);
    }
    for piece in ["(", "[", "f'{"] {
        assert_eq!(
            refusal(&kernel(&format!("a[0] = {}", piece.repeat(many)))),
            "more than 200 brackets inside one another"
        );
    }
    let error = compile(&kernel(&nested(|_| "if n:".into(), 500, "pass"))).unwrap_err();
    assert_eq!((&*error.message, error.place.unwrap().line), ("more than 100 levels of indentation", 103));
    assert!(refusal(&"#".repeat(limits::SOURCE_BYTES + 1)).contains("over the limit"));
}

#[test]
fn long_chains_of_branches_are_refused() {
    let elifs = |count| kernel(&format!("if n == 0:\n a[0] = 0\n{}", "elif m[0, 0] > n:\n a[0] = 1\n".repeat(count)));
    compile(&elifs(limits::NESTING - 1)).unwrap();
    assert_eq!(refusal(&elifs(20_000)), "more than 200 branches inside one another");
    let conditionals = kernel(&format!("a[0] = {}x", "1 if n else ".repeat(300)));
    assert_eq!(refusal(&conditionals), "more than 200 branches and loops inside one another");
}

#[test]
fn the_longest_expression_compiles() {
    compile(&kernel(&format!("a[0] = {}x", "x + ".repeat(limits::OPERATORS - 10)))).unwrap();
}

#[test]
fn inlining_is_bounded() {
    compile(&chain(limits::CALL_DEPTH - 1, "return g(v)")).unwrap();
    assert_eq!(refusal(&chain(500, "return g(v)")), "more than 64 calls inside one another");
    assert!(refusal(&chain(60, "return g(g(v))")).contains("operations once its calls are inlined"));
    let deep = format!("return {}g(v)", "-".repeat(1000));
    assert_eq!(refusal(&chain(10, &deep)), "more than 4000 expressions inside one another");
}

#[test]
fn tuples_cannot_grow_without_bound() {
    for growth in ["t = t + t\n", "t = (t, t)\n", "t = t * 10**30\n"] {
        assert_eq!(refusal(&kernel(&format!("t = (1,)\n{}", growth.repeat(100)))), "a tuple has more than 65536 items");
    }
}

#[test]
fn tuples_cannot_nest_without_bound() {
    let wrapped = |depth| kernel(&format!("t = 1\n{}", "t = (t,)\n".repeat(depth)));
    compile(&wrapped(limits::BRACKETS)).unwrap();
    assert_eq!(refusal(&wrapped(limits::BRACKETS + 1)), "more than 200 tuples inside one another");
}

#[test]
fn the_least_constant_does_not_overflow() {
    let error = refusal(&kernel("a[0] = round(n, -2**126 - 2**126)"));
    assert_eq!(error, "the digits of `round` must be a constant from -18 to 18");
}

/// Each level changes the type of the total, so a checker that started inner loops afresh would never finish.
#[test]
fn nested_loops_do_not_take_exponential_work() {
    let loops = nested(|level| format!("for i{level} in range(n):"), 60, "total += wg.f64(x)");
    compile(&kernel(&format!("total = 0\n{loops}a[0] = total"))).unwrap();
}

/// The step limit bounds the checker's work, so passing under it shows that this is not quadratic.
#[test]
fn five_thousand_statements_in_a_loop_compile() {
    let start: String = (0..=2500).map(|at| format!("v{at} = 0\n")).collect();
    let copies: String = (0..2500).map(|at| format!(" v{at} = v{} + 1\n", at + 1)).collect();
    compile(&kernel(&format!("{start}for i in range(n):\n{copies} v2500 = i\na[0] = v0"))).unwrap();
}

#[test]
fn work_on_each_item_or_letter_counts_as_steps() {
    for work in ["a[0] = max(t)", "a[0] = t == t", "print(text)"] {
        let source = format!("t, text = (1,) * 60000, '{}'\nfor _ in (0,) * 60000:\n {work}", "x".repeat(60_000));
        assert!(refusal(&kernel(&source)).contains("operations once its calls are inlined"), "{work}");
    }
    let long = format!("print(*('{}',) * 20000)", "x".repeat(5000));
    assert_eq!(refusal(&kernel(&long)), "a message may have at most 65535 bytes of text in a row");
    assert_eq!(refusal(&kernel("print(f'{x:1101}')")), "a format's width and precision may be at most 1100");
}
