//! Kernels that are built from parts.

use wave_sdk::build::{Built, Extent, Formula, Index, KernelBuilder, Operator, Schedule, Size, Symbol, TileBuilder};
use wave_sdk::{Array, DType, Launch, Module, Options};

use crate::{Random, emulator, ints, isolate, read};

/// Runs the kernel that stores `index(position)` at each of so many positions.
fn tabulated(count: usize, index: impl FnOnce(Index) -> Index) -> Vec<i32> {
    let build = || -> Built<Module> {
        let mut kernel = TileBuilder::new("tabulate");
        let out = kernel.array("out", DType::I32, 1);
        let length = kernel.length(out, 0);
        let axis = kernel.axis("N", Some(length.clone()), Extent::Auto)?;
        let start = kernel.share_out(axis, &length)?;
        let position = kernel.coordinate(axis)? + &start;
        let value = kernel.integer(&index(position))?;
        let (value, span) = (kernel.broadcast(value, &[axis])?, kernel.span(axis, &start, None)?);
        let view = kernel.view(out, &[span.into()], None)?;
        kernel.store(&view, value);
        kernel.finish(Schedule::default())
    };
    let device = emulator();
    let out = Array::zeros(&device, &[count], DType::I32).unwrap();
    build().unwrap().only_kernel().unwrap().launch(&device, &[(&out).into()], &Launch::default()).unwrap();
    read(&out)
}

#[test]
fn division_rounds_as_in_python() {
    let floor = |a: i32, b: i32| (f64::from(a) / f64::from(b)).floor() as i32;
    for divisor in [-8, -3, 1, 4, 7] {
        let expected = |value: &dyn Fn(i32) -> i32| (-20..20).map(value).collect::<Vec<_>>();
        let computed = |op| tabulated(40, |position| (position - 20).with(op, divisor));
        assert_eq!(computed(Operator::FloorDivide), expected(&|a| floor(a, divisor)));
        assert_eq!(computed(Operator::CeilDivide), expected(&|a| -floor(-a, divisor)));
        assert_eq!(computed(Operator::Modulo), expected(&|a| a - floor(a, divisor) * divisor));
    }
}

/// As a tree, the index would have 2^200 leaves.
#[test]
fn a_part_that_is_used_twice_is_computed_once() {
    let computed = tabulated(9, |position| (0..200).fold(position, |x, level| (&x * &x + x + level) % 1009));
    assert_eq!(computed, (0..9).map(|x| (0..200).fold(x, |x, level| (x * x + x + level) % 1009)).collect::<Vec<_>>());
}

#[test]
fn a_chain_may_be_longer_than_the_stack_is_deep() {
    let x = Index::from(Symbol { name: "x".into(), ..Symbol::default() });
    let chain = (0..100_000).fold(x.clone(), |sum, _| sum + &x);
    assert_eq!(chain.sum().terms, [(x, 100_001.into())]);
    assert_eq!(chain.substitute(|leaf| leaf.symbol().map(|_| 3.into())).number(), Some(300_003));
    assert!(chain.to_string().len() < 1000);
}

fn size(name: &str) -> Index {
    Symbol { name: name.into(), is_size: true, bounds: Some((2, 1 << 20)), ..Symbol::default() }.into()
}

fn position(name: &str, below: &Index) -> Index {
    Symbol { name: name.into(), below: Some(below.clone()), ..Symbol::default() }.into()
}

#[test]
fn the_normal_form_keeps_values_and_limits() {
    let (m, n, mut random) = (size("m"), size("n"), Random(0));
    let sizes =
        [2.into(), 3.into(), 4.into(), 12.into(), m.clone(), n.clone(), &m + 1, &m * 2 + 2, &m * &n, &n * 3, &n - 1];
    let pick = |random: &mut Random| sizes[random.below(sizes.len())].clone();
    for _ in 0..300 {
        let extents = [pick(&mut random) * pick(&mut random), pick(&mut random)];
        let (x, y) = (position("x", &extents[0]), position("y", &extents[1]));
        // Each index stands beside the same one, as it was written.
        let mut known = vec![(x.clone(), x.clone()), (y.clone(), y.clone())];
        for _ in 0..6 {
            let [(a, left), (b, right)] = [(); 2].map(|()| known[random.below(known.len())].clone());
            let by = pick(&mut random);
            let divisor = Size::of(&by).unwrap();
            known.push(match random.below(6) {
                0 => ((a * &by + b).sum().normal(), left * &by + right),
                1 => ((a - b - &by).sum().normal(), left - right - by),
                2 => (a.quotient(&divisor), left.with(Operator::FloorDivide, by)),
                3 => (a.remainder(&divisor), left % by),
                4 => ((a.quotient(&divisor) * &by + a.remainder(&divisor)).sum().normal(), left),
                _ => (
                    a.with(Operator::Max, 0).with(Operator::Min, &by),
                    left.with(Operator::Max, 0).with(Operator::Min, by),
                ),
            });
        }
        let (index, written) = known.pop().unwrap();
        let limits = index.limits().map(|limit| limit.index());
        for _ in 0..30 {
            let mut values = vec![(m.clone(), 2 + random.below(4) as i128), (n.clone(), 2 + random.below(6) as i128)];
            let value = |index: &Index, values: &[(Index, i128)]| {
                index.substitute(|leaf| Some(values.iter().find(|each| each.0 == *leaf)?.1.into())).number().unwrap()
            };
            for (symbol, extent) in [&x, &y].into_iter().zip(&extents) {
                let last = value(extent, &values) - 1;
                values.push((symbol.clone(), [0, last, random.below(last as usize + 1) as i128][random.below(3)]));
            }
            let expected = value(&written, &values);
            assert_eq!(value(&index, &values), expected, "{written} became {index}");
            assert!(
                (value(&limits[0], &values)..=value(&limits[1], &values)).contains(&expected),
                "{index}: {limits:?}"
            );
        }
    }
}

#[test]
fn division_by_sizes_cancels() {
    let (length, heads) = (size("length") + 1, size("heads"));
    let address = position("at", &(&length * &heads * 64));
    let [inner, middle, outer] = [64.into(), length.clone(), heads].map(|each| Size::of(&each).unwrap());
    let stride = &inner * &middle;
    let digits = [
        address.quotient(&stride).remainder(&outer),
        address.quotient(&inner).remainder(&middle),
        address.remainder(&inner),
    ];
    assert_eq!(digits[0], address.with(Operator::FloorDivide, stride.index()));
    assert_eq!((&digits[0] * &length * 64 + &digits[1] * 64 + &digits[2]).sum().normal(), address);
}

#[test]
fn threads_loop_branch_and_fail() {
    isolate();
    let mut kernel = KernelBuilder::new("triangular");
    let cell = kernel.array("numbers", DType::I32).item(Formula::call("wave_gpu.thread_id", &[]));
    let is_natural = cell.compare(wave_sdk::build::CompareOp::GreaterEqual, 0);
    let (count, total) = (
        kernel.variable(&cell.require(&is_natural, "{} is negative", std::slice::from_ref(&cell))),
        kernel.variable(&0.into()),
    );
    kernel.begin_if(&count);
    let counter = kernel.begin_loop(&count);
    kernel.assign(&total, &(&total + counter + 1));
    kernel.end();
    kernel.assign(&cell, &total);
    let (module, device) = (kernel.finish(&Options::default()).unwrap(), emulator());
    let run = |numbers: &[i32]| {
        let numbers = ints(&device, numbers);
        module.only_kernel()?.launch(&device, &[(&numbers).into()], &Launch::default())?;
        numbers.to_vec::<i32>()
    };
    assert_eq!(run(&[0, 1, 4, 100]).unwrap(), [0, 1, 10, 5050]);
    assert!(run(&[3, -5]).unwrap_err().to_string().contains("-5 is negative"));
}

#[test]
fn mistakes_are_errors() {
    let message = |result: Built<Module>| result.unwrap_err().message;
    let mut open = TileBuilder::new("open");
    open.begin_if(&true.into()).unwrap();
    assert_eq!(message(open.finish(Schedule::default())), "a loop or a branch is still open");

    let mut kernel = TileBuilder::new("kernel");
    assert_eq!(kernel.end_loop(&[]).unwrap_err().message, "no loop or branch is open");
    let unknown = Index::from(Symbol { name: "M".into(), ..Symbol::default() });
    assert_eq!(kernel.integer(&unknown).unwrap_err().message, "`M` has no value as an integer");
    let x = kernel.scalar("x", DType::F32);
    let mut map = |formula: Formula| kernel.map(&formula.into(), &[x], DType::F32).unwrap_err().message;
    assert!(map(Formula::operand(1)).contains("an operand that was not given"));
    assert!(map(Formula::call("wave_gpu.no_such", &[])).contains("no_such"));

    let out = kernel.array("out", DType::I32, 0);
    let view = kernel.view(out, &[], None).unwrap();
    kernel.store(&view, x);
    assert!(message(kernel.finish(Schedule::default())).contains("tile_store"));
}
