//! Random programs that ignore types. Each must compile to IR that verifies, or be refused with a place.

use crate::compile;

/// `E` stands for an expression, `V` for a variable and `B` for a block.
const LEAVES: &str =
    "n|x|V|V|V|0|1|-1|300|2**63|0.1|1e300|True|None|dt|a|m|s|h[0]|w|'f32'|wg.u8|(1, 2)|(0.5, 1.5)|T|g|min";
const EXPRESSIONS: &str = "E + E|E * E - E|E // E|E % E|E / E|E ** E|E << E|E & E|-E|~E|not E|E < E|E == E|E < E <= E|\
    E in E|E is E|E and E|E or E|E if E else E|(V := E)|(E, E)|E[E]|E[E:E]|E[::E]|E[E, E]|a[E]|m[E]|T[E]|E.shape|E.dtype|\
    E.x|P(E, E)|E._replace(x=E)|E(E)|E(*E)|g(E)|g(E, E)|len(E)|abs(E)|int(E)|float(E)|round(E)|round(E, E)|min(E, E)|max(E)|\
    sum(E)|any(E)|tuple(E)|divmod(E, E)|pow(E, E, E)|range(E)|range(E, E, E)|zip(E, E)|enumerate(E)|reversed(E)|\
    wg.bf16(E)|wg.u64(E)|wg.i8(E)|wg.sqrt(E)|wg.exp(E)|wg.bitcast(E, E)|wg.clz(E)|wg.cdiv(E, E)|wg.maximum(E, E)|\
    math.gcd(E, E)|math.frexp(E)|math.ldexp(E, E)|wg.private(E, E)|wg.atomic_add(E, E, E)|wg.wave_shuffle(E, E)|\
    wg.workgroup_reduce_min(E)|np.array(E)|f'{E}'";
const STATEMENTS: &str = "V = E|V = E|V += E|V, V = E|V, V = E, E|a[0] = E|a[0] = V|E[E] = E|print(E)|assert E, E|\
    if E:B|if n:Belse:B|if E:Belif x:B|while E:B|while n:Belse:B|for V in E:B|for V in range(n):B|for V in (1, x):Belse:B|\
    if x: break|if x: continue|if n: return|wg.barrier()";
const PRELUDE: &str = "P = namedtuple('P', 'x y')\nT = np.array([[1, 2], [3, 4]])\n\
    def g(p, q=1):\n for i in range(3):\n  if i == q:\n   return p\n return q\n\
    @wg.kernel\ndef k(a: f32[:], m: i32[:, :], h: f16[:], n: i32, x: f32, dt: float, w: u64):\n \
    s = wg.shared(4, wg.f32)\n u, v = 0, x";

struct Generator(u64);

impl Generator {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % count
    }

    fn expand(&mut self, choices: &str, depth: usize, indent: usize, in_loop: bool) -> String {
        let allowed = |choice: &&str| {
            (indent < 4 || !choice.contains('B'))
                && (in_loop || !choice.contains("break") && !choice.contains("continue"))
        };
        let choices: Vec<_> = choices.split('|').filter(allowed).collect();
        let choice = choices[self.below(choices.len())];
        let mut is_body = choice.starts_with("for") || choice.starts_with("while");
        let mut text = String::new();
        for letter in choice.chars() {
            match letter {
                'V' => text += ["u", "v", "z"][self.below(5) / 2],
                'E' => {
                    let choices = if self.below(3) < depth { EXPRESSIONS } else { LEAVES };
                    text += &format!("({})", self.expand(choices, depth.saturating_sub(1), 0, false));
                }
                'B' => {
                    text += &self.block(indent + 1, in_loop | std::mem::take(&mut is_body));
                    text += &format!("\n{}", " ".repeat(indent));
                }
                _ => text.push(letter),
            }
        }
        text
    }

    fn block(&mut self, indent: usize, in_loop: bool) -> String {
        let count = 1 + self.below(2);
        (0..count).map(|_| format!("\n{}{}", " ".repeat(indent), self.expand(STATEMENTS, 2, indent, in_loop))).collect()
    }
}

#[test]
fn no_program_makes_the_compiler_panic() {
    let count = std::env::var("WAVE_NONSENSE").map_or(600, |count| count.parse().unwrap());
    let mut compiled = 0;
    for seed in 0..count {
        let source = format!("{PRELUDE}{}\n a[1] = u\n", Generator(seed).block(1, false));
        match std::panic::catch_unwind(|| compile(&source)).unwrap_or_else(|_| panic!("{source}")) {
            Ok(_) => compiled += 1,
            Err(error) => assert!(error.place.is_some() && !error.message.contains("syntax"), "{source}\n{error}"),
        }
    }
    assert!(compiled > count / 10, "only {compiled} programs got past the type checker");
}
