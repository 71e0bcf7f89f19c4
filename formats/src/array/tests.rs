use popops::workload::Number;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sim::{f16, nearest_f16};

use super::StoredType::*;
use super::*;

fn convert<T: sim::Element>(values: &[T], to: StoredType) -> Result<Converted, Problem> {
    Array::from(HostTensor::vector(values)).convert(to)
}

fn doubles(converted: &Converted) -> Vec<f64> {
    Number::all(&converted.tensor).map(Number::to_f64).collect()
}

#[test]
fn conversions_count_rounding_and_refuse_loss() {
    for to in [F16, Bf16, F8E5M2, F32] {
        assert_eq!(convert(&[0.1, 0.5, f64::NAN, f64::INFINITY], to).unwrap().rounded, 1, "{to}");
    }
    let too_large = [
        (7e4, F16),
        (1e39, F32),
        (1e39, Bf16),
        (500.0, F8E4M3),
        (f64::INFINITY, F8E4M3),
        (2f64.powi(63), I64),
    ];
    for (value, to) in too_large.into_iter().chain([(-1.0, U64), (128.0, I8), (-1.0, U8), (2.0, Bool)]) {
        let problem = convert(&[value], to).unwrap_err();
        assert!(matches!(problem, Problem::Overflow { to: named, .. } if named == to), "{value}: {problem}");
    }
    assert!(matches!(convert(&[0.5], I16), Err(Problem::Inexact { to: I16, .. })));
    assert_eq!(convert(&[0, 0xff_ffff, 0x100_0001], F32).unwrap().rounded, 1);
}

#[test]
fn doubles_beside_every_tie_become_the_nearest_half() {
    let halves = Vec::from_iter((0..0x7c00).map(|bits| f16::from_bits(bits).to_f64()));
    let ties = halves.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
    let doubles = Vec::from_iter(ties.flat_map(|tie| [tie.next_down(), -tie, tie.next_up()]));
    let Converted { tensor, rounded } = convert(&doubles, F16).unwrap();
    assert!(tensor == HostTensor::vector(&Vec::from_iter(doubles.iter().map(|&x| nearest_f16(x)))));
    assert_eq!(rounded, doubles.len());
}

#[test]
fn narrow_types_keep_their_values_as_every_type_of_the_chip() {
    for (dtype, zero_one_and_more, more) in [
        (Bool, &[0, 1, 9][..], 1.0),
        (I8, &[0, 1, 9], 9.0),
        (U8, &[0, 1, 200], 200.0),
        (I16, &[0, 0, 1, 0, 0, 1], 256.0),
        (U16, &[0, 0, 1, 0, 0, 0x80], 32768.0),
        (F8E4M3, &[0, 0x38, 0x7e], 448.0),
        (F8E4M3Fnuz, &[0, 0x40, 0x7f], 240.0),
        (F8E5M2Fnuz, &[0, 0x40, 0x7f], 57344.0),
        (F16, &[0, 0, 0, 0x3c, 0, 0x42], 3.0),
        (Bf16, &[0, 0, 0x80, 0x3f, 0x40, 0x40], 3.0),
    ] {
        for to in DType::ALL {
            let array = Array { byte_order: ByteOrder::Little, ..Array::new(zero_one_and_more, dtype, &[3]) };
            let converted = array.convert(to.into()).unwrap();
            assert_eq!(
                (doubles(&converted), converted.rounded),
                (vec![0.0, 1.0, more], 0),
                "{dtype} to {to}"
            );
        }
    }
}

#[test]
fn long_integers_are_counted_and_refused_exactly() {
    for to in [F32, F64] {
        assert_eq!(convert(&[i64::MIN, 1 << 60, (1 << 60) + 1, i64::MAX], to).unwrap().rounded, 2);
    }
    for (to, first) in [(F16, 65520), (I32, 1 << 31), (U32, -1)] {
        let error = convert(&[65519, first, i64::MIN], to).unwrap_err().to_string();
        assert_eq!(error, format!("{first} does not fit in {to}"));
    }
}

#[test]
fn every_narrow_value_comes_back_as_it_went() {
    for &dtype in StoredType::ALL.iter().filter(|&&dtype| !dtype.is_native() && dtype != Bool) {
        let count = 1 << (8 * dtype.bytes());
        let bytes = Vec::from_iter(
            (0..count).flat_map(|bits: u32| bits.to_le_bytes().into_iter().take(dtype.bytes())),
        );
        let wide = Array::new(bytes.clone(), dtype, &[count as usize]).convert(dtype).unwrap().tensor;
        let back = narrow(&wide, dtype);
        let pairs = back.chunks(dtype.bytes()).zip(bytes.chunks(dtype.bytes()));
        for (value, (back, sent)) in Number::all(&wide).zip(pairs) {
            assert!(back == sent || value.to_f64().is_nan(), "{dtype}: {value}");
        }
        assert_eq!(back.len(), bytes.len());
    }
}

#[test]
fn an_array_that_suits_the_chip_is_not_copied() {
    let tensor = HostTensor::vector(&[1f64; 6]);
    let layout = Layout::Strided { first: 16, strides: vec![16, 999, 8] };
    let view = Array { shape: vec![2, 1, 2], layout, ..tensor.clone().into() };
    assert_eq!(view.convert(F64).unwrap().tensor.bytes().as_ptr(), tensor.bytes()[16..].as_ptr());
}

#[test]
fn a_view_larger_than_a_threads_share_is_gathered_whole() {
    let source = HostTensor::vector(&Vec::from_iter(0..600_000));
    let layout = Layout::Strided { first: 4 * 599_999, strides: vec![-4000, -8] };
    let gathered = Array { shape: vec![600, 499], layout, ..source.into() }.convert(I32).unwrap().tensor;
    let expected = (0..600).flat_map(|row| (0..499).map(move |column| 599_999 - 1000 * row - 2 * column));
    assert!(gathered.values::<i32>().unwrap().iter().copied().eq(expected));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn strides_pick_the_elements_that_they_name(
        axes in prop::collection::vec((0..4usize, -9..17isize), 0..4),
        first in 0..64usize,
        dtype in prop::sample::select(vec![U8, U16, U32, U64]),
    ) {
        let bytes = Vec::from_iter(0..96u8);
        let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
        let starts = axes.iter().fold(vec![first as isize], |starts, &(len, stride)| {
            starts.iter().flat_map(|start| (0..len as isize).map(move |at| start + at * stride)).collect()
        });
        let element = |start: isize| {
            let element = bytes.get(usize::try_from(start).ok()?..)?.get(..dtype.bytes())?;
            Some(Number::Unsigned(element.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))))
        };
        let expected: Option<Vec<_>> = starts.into_iter().map(element).collect();
        let (byte_order, layout) = (ByteOrder::Big, Layout::Strided { first, strides });
        let found = Array { byte_order, layout, ..Array::new(bytes.clone(), dtype, &shape) }.convert(dtype);
        prop_assert_eq!(found.ok().map(|found| Vec::from_iter(Number::all(&found.tensor))), expected);
    }
}
