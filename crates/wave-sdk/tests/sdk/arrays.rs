//! Views, copies and conversions.

use std::sync::Arc;

use wave_sdk::{Array, DType, Device, Index, Layout, Scalar, bf16, f16};

use crate::{Random, devices, emulator, ints, mock, read, refusal};

fn counting(device: &Device, shape: &[isize]) -> Array {
    ints(device, &(0..shape.iter().product::<isize>() as i32).collect::<Vec<_>>()).reshape(shape).unwrap()
}

fn slice(start: impl Into<Option<isize>>, stop: impl Into<Option<isize>>, step: isize) -> Index {
    Index::Slice { start: start.into(), stop: stop.into(), step }
}

#[test]
fn indexing_follows_numpy() {
    for device in devices() {
        let a = counting(&device, &[2, 3, 4]);
        let cases: [(&[Index], &[usize], &[i32]); 9] = [
            (&[1.into(), (-1).into()], &[4], &[20, 21, 22, 23]),
            (&[Index::Ellipsis, 1.into()], &[2, 3], &[1, 5, 9, 13, 17, 21]),
            (&[slice(None, None, -1), 0.into(), slice(None, None, -2)], &[2, 2], &[15, 13, 3, 1]),
            (&[0.into(), Index::NewAxis, (1..99).into(), slice(-1, -3, -1)], &[1, 2, 2], &[7, 6, 11, 10]),
            (&[0.into(), 0.into(), slice(99, -99, -3)], &[2], &[3, 0]),
            (&[0.into(), 0.into(), slice(1, None, isize::MAX)], &[1], &[1]),
            (&[0.into(), 0.into(), slice(None, None, isize::MIN)], &[1], &[3]),
            (&[slice(2, 1, 1), (..).into(), 3.into()], &[0, 3], &[]),
            (&[1.into(), 2.into(), 3.into()], &[], &[23]),
        ];
        for (indices, shape, values) in cases {
            let view = a.index(indices).unwrap();
            assert_eq!((view.shape(), &read(&view)[..]), (shape, values), "{indices:?}");
        }
        assert_eq!(a.get(&[1, 0, -2]).unwrap(), Scalar::Int(14));
        assert_eq!(read(&counting(&device, &[2, 3]).transpose().unwrap()), [0, 3, 1, 4, 2, 5]);
    }
}

#[test]
fn bad_views_are_refused() {
    let a = counting(&emulator(), &[2, 3]);
    assert_eq!(refusal(a.get(&[0, -4])), "IndexError: index -4 is out of bounds for axis 1, whose extent is 3");
    assert!(refusal(a.index(&[0.into(); 3])).starts_with("IndexError: too many indices"));
    assert!(refusal(a.index(&[Index::Ellipsis; 2])).starts_with("IndexError"));
    assert!(refusal(a.index(&[slice(0, 1, 0)])).starts_with("ValueError"));
    assert!(refusal(a.index(&[Index::NewAxis; 7])).contains("at most 8 axes"));
    for shape in [&[4, -1][..], &[-1, -1], &[-2, -3], &[0, -1], &[isize::MAX, 4]] {
        assert!(refusal(a.reshape(shape)).contains("cannot take the shape"));
    }
    assert!(refusal(a.permute(&[0, 0])).starts_with("ValueError"));
    assert_eq!(refusal(a.broadcast_to(&[3, 3])), "ValueError: cannot broadcast an array of shape [2, 3] to [3, 3]");
    assert_eq!(refusal(a.broadcast_to(&[4, 2, 3]).unwrap().fill(0)), "ValueError: the array is read-only");
    assert_eq!(refusal(a.to_vec::<f32>()), "TypeError: the array holds i32, not f32");
    assert_eq!(refusal(a.fill(1i64 << 31)), "ValueError: 2147483648 does not fit i32");
}

#[test]
fn reshape_is_a_view_where_strides_allow() {
    let device = emulator();
    let a = counting(&device, &[4, 6]);
    let left = a.index(&[(..).into(), (0..4).into()]).unwrap();
    for (shape, is_view) in [(&[2, 2, 2, -1][..], true), (&[4, 1, 4], true), (&[16], false), (&[2, 8], false)] {
        let reshaped = left.reshape(shape).unwrap();
        assert_eq!((read(&reshaped), reshaped.address() == a.address()), (read(&left), is_view), "{shape:?}");
    }
    assert_eq!(ints(&device, &[]).reshape(&[3, 0, 2]).unwrap().shape(), [3, 0, 2]);
    assert_eq!(ints(&device, &[5]).reshape(&[]).unwrap().item().unwrap(), Scalar::Int(5));
}

/// Each element starts as its own offset, so a view's strides say what it must hold.
#[test]
fn assignment_between_overlapping_views_reads_before_it_writes() {
    let offsets = |base: &Array, view: &Array| {
        let mut offsets = vec![(view.address() - base.address()) as isize / 4];
        for (&extent, stride) in view.shape().iter().zip(view.strides()) {
            offsets =
                offsets.iter().flat_map(|outer| (0..extent as isize).map(move |at| outer + at * stride)).collect();
        }
        offsets
    };
    let mut random = Random(2);
    for device in [emulator(), mock::gpu().0] {
        for _ in 0..100 {
            let (a, shape) = (counting(&device, &[6, 6, 6]), [(); 3].map(|()| 1 + random.below(3) as isize));
            let [target, source] = [(); 2].map(|()| {
                let turned = a.permute(&[[0, 1, 2], [2, 0, 1], [1, 0, 2]][random.below(3)]).unwrap();
                let stepped =
                    turned.index(&[(); 3].map(|()| slice(None, None, [1, 1, -1, 2][random.below(4)]))).unwrap();
                stepped.index(&shape.map(|extent| slice(0, extent, 1))).unwrap()
            });
            let mut expected: Vec<i32> = (0..216).collect();
            for (to, from) in offsets(&a, &target).into_iter().zip(offsets(&a, &source)) {
                expected[to as usize] = from as i32;
            }
            target.assign(&source).unwrap();
            assert_eq!(read(&a), expected);
        }
        let a = counting(&device, &[5]);
        a.index(&[(1..5).into()]).unwrap().assign(&a.index(&[(0..4).into()]).unwrap()).unwrap();
        assert_eq!(read(&a), [0, 0, 1, 2, 3]);
    }
}

#[test]
fn assignment_broadcasts_converts_and_crosses_devices() {
    for device in devices() {
        let a = Array::zeros(&device, &[2, 3], DType::I32).unwrap();
        a.assign(&Array::from_slice(&emulator(), &[1.9f32, -2.9, 3e10]).unwrap()).unwrap();
        assert_eq!(read(&a), [1, -2, i32::MAX, 1, -2, i32::MAX]);
        a.transpose().unwrap().assign_host(&(&[7u8, 8][..]).into()).unwrap();
        let mut host = [0; 6];
        a.read_into(&wave_sdk::ArrayRef::from(&mut host[..]).reshape(&[2, 3]).unwrap()).unwrap();
        assert_eq!(host, [7, 7, 7, 8, 8, 8]);
    }
}

#[test]
fn every_type_fills_and_converts_to_every_other() {
    let device = emulator();
    for &from in DType::ALL {
        let a = Array::zeros(&device, &[4], from).unwrap();
        a.index(&[slice(1, None, 2)]).unwrap().fill(96).unwrap();
        for &to in DType::ALL {
            let value = if from == DType::Bool || to == DType::Bool { 1.0 } else { 96.0 };
            let converted = a.astype(to).unwrap().astype(DType::F64).unwrap();
            assert_eq!(converted.to_vec::<f64>().unwrap(), [0.0, value, 0.0, value], "{from} to {to}");
        }
    }
    for device in devices() {
        let full = |dtype, value: Scalar| Array::full(&device, &[3], dtype, value).unwrap();
        assert_eq!(full(DType::F64, 0.1.into()).to_vec::<f64>().unwrap(), [0.1; 3]);
        assert_eq!(full(DType::I64, (-1).into()).to_vec::<i64>().unwrap(), [-1; 3]);
        assert_eq!(full(DType::F16, 0.5.into()).to_vec::<f16>().unwrap(), [f16::from_f32(0.5); 3]);
        assert_eq!(full(DType::Bool, 2.into()).to_vec::<bool>().unwrap(), [true; 3]);
        assert_eq!(
            full(DType::I32, 259.into()).astype(DType::BF16).unwrap().to_vec::<bf16>().unwrap(),
            [bf16::from_f32(260.0); 3]
        );
    }
}

#[test]
fn foreign_memory_is_shared_and_its_owner_outlives_every_view() {
    let mut memory = vec![1, 2, 3, 4];
    let (last, owner) = (memory.as_mut_ptr() as u64 + 12, Arc::new(memory));
    let backwards = Layout::strided(DType::I32, &[4], &[-1]).unwrap();
    // SAFETY: the layout spans the vector, which the owner keeps.
    let a = unsafe { Array::from_raw(&emulator(), last, backwards, true, owner.clone()) }.unwrap();
    let first = a.index(&[0.into()]).unwrap();
    assert_eq!(read(&a), [4, 3, 2, 1]);
    drop(a);
    first.fill(9).unwrap();
    assert_eq!(Arc::strong_count(&owner), 2);
    drop(first);
    assert_eq!(Arc::into_inner(owner).unwrap(), [1, 2, 3, 9]);
}
