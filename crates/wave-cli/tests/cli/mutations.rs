//! Damaged input gives an error or a valid run, in every tool.

#[path = "../../../../fuzz/src/lib.rs"]
mod exercise;

use std::fs;
use std::panic::catch_unwind;

use wave_isa::codec::{decode, encode};
use wave_isa::tile::{self, Extent, Field, Index, Value};
use wave_isa::{DType, Guard, Instruction, Op, Version};

use crate::repository;

/// Larger sources would only make each trial slower.
const SEED_BYTES: usize = 1200;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Replaces, inserts, removes or swaps one to three items.
    fn mutate<T: Clone>(&mut self, items: &mut Vec<T>, mut new: impl FnMut(&mut Self, &T) -> T) {
        for _ in 0..=self.below(5) / 2 {
            let (at, other) = (self.below(items.len()), self.below(items.len()));
            let item = new(self, &items[at]);
            match self.below(8) {
                0 => items.insert(at, item),
                1 if items.len() > 1 => drop(items.remove(at)),
                2 => items.swap(at, other),
                _ => items[at] = item,
            }
        }
    }
}

fn sources(folders: &[&str], extension: &str) -> Vec<String> {
    let entries = folders.iter().flat_map(|folder| fs::read_dir(repository(folder)).unwrap());
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let chosen = paths.iter().filter(|path| path.extension().is_some_and(|other| other == extension));
    chosen.map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn assembly() -> Vec<String> {
    let all = sources(&["tests/corpus", "spec/conformance/cases"], "wave").into_iter();
    all.filter(|source| source.len() <= SEED_BYTES && !source.contains(".tiles")).collect()
}

fn tile_assembly() -> Vec<String> {
    sources(&["fuzz/seeds-tiles"], "wave")
}

fn binaries(sources: Vec<String>) -> Vec<Vec<u8>> {
    let assembled = sources.into_iter().filter_map(|source| wave_asm::assemble_binary(&source, "seed.wave").ok());
    assembled.map(|binary| binary.bytes().to_vec()).collect()
}

/// Runs the trials, and insists that some got through, or the later tools were never reached.
fn trials<T: std::fmt::Debug + std::panic::RefUnwindSafe>(
    count: usize,
    mut make: impl FnMut(&mut Random) -> T,
    run: fn(&T) -> bool,
) {
    let (mut random, mut accepted) = (Random(1), 0);
    for _ in 0..count {
        let input = make(&mut random);
        accepted += usize::from(catch_unwind(|| run(&input)).unwrap_or_else(|_| panic!("the input was {input:?}")));
    }
    assert!((count / 50..count).contains(&accepted), "{accepted} of {count} were accepted");
}

fn mutate_text(random: &mut Random, seeds: &[String]) -> String {
    const ODD: [&str; 14] = ["", "\n", "\"", "-", "0", "255", "4294967296", "1e999", "é", "\0", "(", "[", ":", "\\"];
    let is_boundary = |c: char| !c.is_alphanumeric() && c != '_';
    let seed = random.pick(seeds);
    let mut pieces: Vec<&str> = match random.below(3) {
        0 => seed.split_inclusive('\n').collect(),
        _ => seed.split_inclusive(is_boundary).collect(),
    };
    let others = pieces.clone();
    random.mutate(&mut pieces, |random, _| if random.below(5) == 0 { random.pick(&ODD) } else { random.pick(&others) });
    pieces.concat()
}

#[test]
fn every_truncated_binary_is_refused() {
    for bytes in binaries([assembly(), tile_assembly()].concat()) {
        for cut in (0..bytes.len()).map(|length| &bytes[..length]) {
            assert!(!exercise::wbin(cut) && !exercise::wbin(&exercise::resealed(cut)), "{cut:?}");
        }
    }
}

#[test]
fn every_truncated_source_is_refused_or_runs() {
    for source in [assembly(), tile_assembly()].concat() {
        let cuts = source.trim_end().char_indices().map(|(end, _)| &source[..end]);
        assert_eq!(cuts.into_iter().find(|cut| exercise::assembly(cut)), None);
    }
    for source in sources(&["fuzz/seeds"], "py") {
        source.char_indices().for_each(|(end, _)| _ = exercise::python(&source[..end]));
        assert!(exercise::python(&source));
    }
    for source in sources(&["fuzz/seeds-cpp"], "cpp") {
        source.char_indices().for_each(|(end, _)| _ = exercise::cpp(&source[..end]));
        assert!(exercise::cpp(&source));
    }
}

fn mutate_bytes(random: &mut Random, seeds: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = random.pick(seeds);
    random.mutate(&mut bytes, |random, &old| {
        let flipped = old ^ 1 << random.below(8);
        random.pick(&[flipped, flipped, old.wrapping_add(1), 0, 0xFF])
    });
    exercise::resealed(&bytes)
}

#[test]
fn mutated_bytes() {
    let seeds = binaries(assembly());
    trials(2000, |random| mutate_bytes(random, &seeds), |bytes| exercise::wbin(bytes));
}

#[test]
fn mutated_tile_bytes() {
    let seeds = binaries(tile_assembly());
    trials(600, |random| mutate_bytes(random, &seeds), |bytes| exercise::wbin(bytes));
}

#[test]
fn mutated_tile_assembly() {
    let seeds = tile_assembly();
    trials(400, |random| mutate_text(random, &seeds), |source| exercise::assembly(source));
}

/// Well-formed files, in which an operand, an axis, an extent or a type has changed.
#[test]
fn mutated_tile_programs() {
    let seeds = binaries(tile_assembly());
    let make = |random: &mut Random| {
        let mut module = decode(&random.pick(&seeds)).unwrap();
        let program = module.kernels[0].tiles.as_mut().unwrap();
        let (values, axis) = (program.types.len(), random.below(program.axes.len()));
        let extents = [Extent::Auto, Extent::Whole, Extent::Fixed(1), Extent::Fixed(32), Extent::Fixed(tile::EXTENT)];
        match random.below(8) {
            0 => program.axes[axis].extent = random.pick(&extents),
            1 => (program.waves, program.stages) = (random.pick(&[1, 3, 255]), random.pick(&[0, 1, 255])),
            2 => program.types[random.below(values)].axes ^= 1 << axis,
            3 => program.types[random.below(values)].element = random.pick(DType::ALL),
            _ => {
                let (chosen, mut positions) = (random.below(program.body.count()), 0..);
                program.body.walk_mut(&mut |instruction| {
                    if positions.next() == Some(chosen) {
                        change_operand(random, instruction, values, axis as u8);
                    }
                });
            }
        }
        encode(&module).unwrap_or_default()
    };
    trials(200, make, |bytes| exercise::wbin(bytes));
}

fn change_operand(random: &mut Random, instruction: &mut tile::Instruction, values: usize, axis: u8) {
    let (value, at) = (Value(random.below(values) as u32), random.below(8));
    let count = instruction.args.len();
    match instruction.operation.fields().pop() {
        Some(Field::View(view)) if at < 6 => match &mut view.indices[..] {
            [Index::Span(span), ..] if at == 0 => span.axis = axis,
            [.., Index::Span(span)] if at == 1 => span.end = Some(value),
            [.., Index::Span(span)] if at == 2 => span.start = value,
            [index, ..] if at < 5 => *index = Index::At(value),
            _ => view.mask = Some(value),
        },
        Some(Field::Axis(old)) => *old = axis,
        Some(Field::Bits(bits)) => *bits = random.pick(&[0, 1, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF]),
        _ if count > 0 => instruction.args[at % count] = value,
        _ => instruction.args.push(value),
    }
}

/// Well-formed files, in which any instruction may meet any operands.
#[test]
fn mutated_instructions() {
    let seeds = binaries(assembly());
    let make = |random: &mut Random| {
        let mut module = decode(&random.pick(&seeds)).unwrap();
        let kernel = &mut module.kernels[0];
        random.mutate(&mut kernel.code, |random, _| {
            let op = random.pick(Op::ALL);
            let operands: Vec<u32> = op.info().operands.iter().map(|_| random.below(4) as u32).collect();
            let guard =
                (random.below(4) == 0).then(|| Guard { predicate: random.below(4) as u8, when: random.below(2) == 0 });
            Instruction { guard, ..Instruction::new(op, &operands) }
        });
        (kernel.lines, module.version) = (Default::default(), Version::V2);
        encode(&module).unwrap_or_default()
    };
    trials(400, make, |bytes| exercise::wbin(bytes));
}

#[test]
fn mutated_assembly() {
    let seeds = assembly();
    trials(1000, |random| mutate_text(random, &seeds), |source| exercise::assembly(source));
}

#[test]
fn mutated_python() {
    let seeds = sources(&["fuzz/seeds"], "py");
    trials(1000, |random| mutate_text(random, &seeds), |source| exercise::python(source));
}

#[test]
fn mutated_rust() {
    let seeds = sources(&["examples/kernels"], "rs");
    trials(300, |random| mutate_text(random, &seeds), |source| exercise::rust(source));
}

#[test]
fn mutated_typescript() {
    let seeds = sources(&["examples/kernels"], "ts");
    trials(300, |random| mutate_text(random, &seeds), |source| exercise::typescript(source));
}
