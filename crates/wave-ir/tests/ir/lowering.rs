//! Random divergent kernels give the emulator's results once lowered, for each kind of target.

use wave_ir::Function;
use wave_ir::abi::Variant;
use wave_ir::lower::{Presence, lower};
use wave_isa::launch::Geometry;

use crate::kernel;
use crate::lanes::{self, Machine};
use crate::launch::Launch;
use crate::model::Model;
use crate::parse::parse;

/// Writes assembly in which `r0` is the thread, `r1` gathers a hash, and `r8` onwards count loops.
struct Writer {
    seed: u64,
    text: String,
}

impl Writer {
    fn below(&mut self, end: u64) -> u64 {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.seed >> 33) % end
    }

    /// Sets `p1`, in about one of `rarity` threads, or one of `rarity` times in all of them.
    fn condition(&mut self, rarity: u64) {
        let (source, salt) = (if self.below(4) == 0 { 8 } else { 1 }, self.below(97));
        self.text += &format!(
            "| mov r2, {salt} | iadd r2, r2, r{source} | mov r3, {rarity} | umod r2, r2, r3 | mov r3, 0 | icmp_eq p1, r2, r3"
        );
    }

    fn statements(&mut self, depth: u32, in_loop: bool, may_call: bool) {
        for _ in 0..=self.below(4) {
            let choice = self.below(if depth < 3 { 14 } else { 10 });
            self.condition(match choice {
                6 | 7 => 11,
                8 | 9 => 4,
                _ => 2,
            });
            let (operand, counter) = (self.below(10), 8 + depth);
            let statement = match choice {
                0 => format!(
                    "mov r2, {operand} | wave_{} r4, r1, r2",
                    ["shuffle", "shuffle_up", "shuffle_down", "shuffle_xor"][self.below(4) as usize]
                ),
                1 => "mov r2, 7 | and r2, r2, r1 | wave_broadcast r4, r1, r2".to_owned(),
                2 => "wave_ballot64 r4, p1 | xor r4, r4, r5".to_owned(),
                3 => ["wave_sum r4, r1, u32", "@p1 wave_max r4, r1, i32", "wave_scan r4, r1, u32"]
                    [self.below(3) as usize]
                    .to_owned(),
                4 => "cvt_f32_u32 r4, r1 | wave_scan r5, r4, f32 | wave_sum r4, r4, f32 | xor r4, r4, r5".to_owned(),
                5 if may_call => "@p1 call helper".to_owned(),
                6 => "store out, r0, r1 | @p1 return".to_owned(),
                7 => "select r2, p1, r0, r3 | mov r3, 5 | check_i32 r2, r3, out, 0".to_owned(),
                8 if in_loop => "break p1".to_owned(),
                9 if in_loop => "continue p1".to_owned(),
                10 | 11 => {
                    self.text += "| if p1";
                    self.statements(depth + 1, in_loop, may_call);
                    self.text += "| else";
                    self.statements(depth + 1, in_loop, may_call);
                    "endif".to_owned()
                }
                12 | 13 => {
                    self.count_up(counter, if choice == 12 { "mov r2, 2" } else { "mov r2, 3 | and r2, r2, r0" });
                    self.statements(depth + 1, true, may_call);
                    "endloop".to_owned()
                }
                _ => "wave_all p2, p1 | wave_any p1, p1 | select r4, p1, r0, r3 | @p2 not r4, r4".to_owned(),
            };
            self.text += &format!("| {statement} | mov r2, 31 | imad r1, r1, r2, r4 | store out, r0, r1");
        }
    }

    fn count_up(&mut self, counter: u32, limit: &str) {
        self.text += &format!(
            "| mov r{counter}, 0 | loop | {limit} | icmp_ge p1, r{counter}, r2 | break p1 | mov r2, 1 | iadd r{counter}, r{counter}, r2"
        );
    }

    fn kernel(seed: u64) -> String {
        let mut writer = Self {
            seed,
            text: ".param out, u32[:] | .shared board, u32[128] | global_id r0, 0 | mov r1, r0".to_owned(),
        };
        writer.text += "| store board, r0, r0 | barrier";
        // A loop of barriers, which threads may leave only by ending. It is too long to unroll when its limit is computed.
        writer.count_up(
            20,
            if seed.is_multiple_of(2) {
                "mov r2, 2"
            } else {
                "mov_sr r2, sr_workgroup_id_x | mov r3, 2 | iadd r2, r2, r3"
            },
        );
        writer.statements(0, false, true);
        writer.text += "| store board, r0, r1 | barrier | mov r2, 1 | xor r2, r2, r0 | load r4, board, r2 | iadd r1, r1, r4 | barrier | endloop";
        writer.text += "| store out, r0, r1 | halt | helper:";
        let main = std::mem::take(&mut writer.text);
        writer.statements(1, false, false);
        // The helper counts its loops in registers of its own.
        main + &writer.text.replace("r9", "r13").replace("r10", "r14") + "| return"
    }
}

/// One workgroup, with an element of `out` for each thread.
fn launch(threads: u32) -> Launch {
    Launch { geometry: Geometry::whole([1; 3], [threads, 1, 1]), values: vec![vec![0; threads as usize]] }
}

/// Gives `out`. What runs is the function as its text reads back, so this also shows that the text leaves nothing out.
fn run(function: &Function, target: &Model, threads: u32) -> Vec<u64> {
    let function = &parse(&function.to_string()).unwrap();
    lanes::run(&Machine { function, target, is_expanded: true }, &launch(threads)).0.values.remove(0)
}

fn agrees(model: Model, threads: u32, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        // Where hardware decides which lanes are together, there is nothing here to model it by.
        let is_modelled = |line: &&str| model.presence != Presence::Barriers || !line.contains("wave_");
        let source = Writer::kernel(seed).split('|').filter(is_modelled).collect::<Vec<_>>().join("|");
        let kernel = kernel(&source);
        let variant = Variant { workgroup: Some([threads, 1, 1]), ..Variant::general(&kernel) };
        let function = lower(&kernel, &model, &variant).unwrap();
        let expected = launch(threads).emulate(&kernel, model.wave_width).values.remove(0);
        assert_eq!(run(&function, &model, threads), expected, "seed {seed}");
    }
}

#[test]
fn explicit_masks_name_exactly_the_active_lanes() {
    agrees(Model::new(8, Presence::Any), 20, 0..40);
    agrees(Model::new(32, Presence::Any), 32, 60..70);
    agrees(Model::new(64, Presence::Any), 70, 80..85);
}

#[test]
fn a_partly_unrolled_loop_runs_each_iteration_once_even_at_the_limits() {
    for (start, step) in [(0, 1), (-3, 2), (i32::MIN, 1), (i32::MAX - 19, 1)] {
        let kernel = kernel(&format!(
            ".param out, u32[:] | global_id r0, 0 | mov r2, {start} | iadd r3, r2, r0 | mov r4, {step} | mov r5, 31
            loop | icmp_ge p0, r2, r3 | break p0 | imad r1, r1, r5, r2 | iadd r2, r2, r4 | endloop | store out, r0, r1"
        ));
        let model = Model::new(8, Presence::Any);
        let function = lower(
            &kernel,
            &model,
            &Variant { workgroup: Some([20, 1, 1]), ragged: [false; 3], ..Variant::general(&kernel) },
        )
        .unwrap();
        let hash = |length| {
            (start..start + length).step_by(step).fold(0u32, |hash, i| hash.wrapping_mul(31).wrapping_add(i as u32))
        };
        assert_eq!(run(&function, &model, 20), (0..20).map(hash).map(u64::from).collect::<Vec<_>>());
    }
}

#[test]
fn threads_that_have_ended_still_reach_barriers() {
    agrees(Model::new(8, Presence::Barriers), 20, 100..130);
}

#[test]
fn every_lane_reaches_every_wave_operation() {
    agrees(Model::new(8, Presence::BarriersAndWaves), 20, 200..230);
    agrees(Model::new(64, Presence::BarriersAndWaves), 64, 240..243);
}

#[test]
fn a_tile_kernel_is_not_lifted_as_an_empty_one() {
    let tiles = crate::kernel(".param a, i32[] | .tiles | %x: i32 = tile_constant 1 | tile_store a[], %x");
    assert_eq!(wave_ir::lift(&tiles).err().unwrap().cause, "a tile kernel must first be lowered to threads");
}
