use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{Cursor, Write};
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sim::nearest_f16;
use sim::{DType, HostTensor, f16};
use zip::CompressionMethod::{Deflated, Stored};

use super::*;

thread_local!(static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) });

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: every call goes to the system's allocator unchanged.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn load(name: &str, bytes: &[u8], dtype: Option<DType>) -> Result<stored::Loaded, FileError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    _ = crate::onnx::Model::read(&path);
    TensorFile::open(&path)?.tensor(None)?.load(dtype)
}

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x02\0", &(text.len() as u32).to_le_bytes()[..], text.as_bytes(), data].concat()
}

fn npz(method: zip::CompressionMethod, npy: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("w.npy", zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
    archive.write_all(npy).unwrap();
    archive.finish().unwrap().into_inner()
}

fn zip_directory(archive: &[u8]) -> usize {
    archive.windows(4).rposition(|signature| signature == b"PK\x01\x02").unwrap()
}

fn sample() -> HostTensor {
    HostTensor::vector(&[1.5f32, -2.0])
}

/// [`sample`] in every format.
fn valid_files() -> Vec<(&'static str, Vec<u8>)> {
    let data = sample().bytes().to_vec();
    let npy = [npy_header(&sample()), data.clone()].concat();
    let json = br#"{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}} "#;
    let pb = [b"\x08\x02\x10\x01\x42\x01w\x4a\x08", &data[..]].concat();
    let graph = [b"\x0a\x0b\x0a\x01w\x12\x01y\x22\x03Abs\x62\x03\x0a\x01y\x2a\x11", &pb[..]].concat();
    vec![
        ("a.npz", npz(Stored, &npy)),
        ("a.npz", npz(Deflated, &npy)),
        ("a.npy", npy),
        ("a.safetensors", [&(json.len() as u64).to_le_bytes()[..], json, &data].concat()),
        ("a.onnx", [&[0x3a, graph.len() as u8], &graph[..]].concat()),
        ("a.pb", pb),
    ]
}

#[test]
fn every_format_loads_whole_and_fails_truncated() {
    for (name, bytes) in valid_files() {
        assert_eq!(load(name, &bytes, None).unwrap().tensor, sample(), "{name}");
        for end in 0..bytes.len() {
            assert!(load(name, &bytes[..end], None).is_err(), "{name} cut at {end}");
        }
    }
}

#[test]
fn big_endian_fortran_data_comes_out_row_major() {
    let row_major = |at: i32| at % 300 * 498 + at / 300 % 3 * 166 + at / 900 % 2 * 83 + at / 1800;
    let data: Vec<u8> = (0..149_400).flat_map(|at| row_major(at).to_be_bytes()).collect();
    let loaded = load("a.npy", &npy(">i4", "True", "300, 3, 1, 2, 83", &data), None).unwrap();
    assert!(loaded.tensor.values::<i32>().unwrap().iter().copied().eq(0..149_400));
}

#[test]
fn lying_headers_are_refused() {
    for (descr, shape, cause) in [
        ("<f4", "4294967296, 4294967296", "past the limit"),
        ("<f4", "1000000000,", "promises 4000000000 bytes"),
        ("<c8", "1,", "not supported"),
    ] {
        let error = load("a.npy", &npy(descr, "False", shape, &[0; 8]), None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn conversions_count_rounding_and_refuse_loss() {
    let convert = |values: &[f64], to| {
        let data = Data::Memory(values.iter().flat_map(|value| value.to_le_bytes()).collect());
        StoredTensor::new(Path::new("w"), "x", Ok(StoredType::F64), vec![values.len()], data).load(Some(to))
    };
    for to in [DType::F16, DType::F32] {
        let notes = convert(&[0.1, 0.5, f64::NAN, f64::INFINITY], to).unwrap().notes;
        assert!(notes[0].ends_with(&format!("f64 to {to}, which rounded 1 of 4 values")), "{notes:?}");
    }
    for (value, to) in
        [(7e4, DType::F16), (1e39, DType::F32), (-1.0, DType::U64), (2f64.powi(63), DType::I64)]
    {
        assert!(matches!(convert(&[value], to).unwrap_err().problem, Problem::Overflow { .. }), "{value}");
    }
    assert!(matches!(convert(&[0.5], DType::I32).unwrap_err().problem, Problem::Inexact { .. }));
    let integers = npy("<i4", "False", "3,", bytemuck::cast_slice(&[0, 0xff_ffff, 0x100_0001]));
    assert!(load("a.npy", &integers, Some(DType::F32)).unwrap().notes[0].contains("rounded 1 of 3"));
}

#[test]
fn doubles_beside_every_tie_become_the_nearest_half() {
    let halves = Vec::from_iter((0..0x7c00).map(|bits| f16::from_bits(bits).to_f64()));
    let ties = halves.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
    let doubles = Vec::from_iter(ties.flat_map(|tie| [tie.next_down(), -tie, tie.next_up()]));
    let file = npy("<f8", "False", &format!("{},", doubles.len()), bytemuck::cast_slice(&doubles));
    let loaded = load("a.npy", &file, Some(DType::F16)).unwrap();
    assert!(loaded.tensor == HostTensor::vector(&Vec::from_iter(doubles.iter().map(|&x| nearest_f16(x)))));
    assert!(loaded.notes[0].contains(&format!("rounded {0} of {0}", doubles.len())));
}

#[test]
fn narrow_types_keep_their_values_as_every_type_of_the_chip() {
    use StoredType::*;
    for (stored, zero_one_and_more, more) in [
        (Bool, &[0, 1, 9][..], 1),
        (I8, &[0, 1, 9], 9),
        (U8, &[0, 1, 200], 200),
        (I16, &[0, 0, 1, 0, 0, 1], 256),
        (U16, &[0, 0, 1, 0, 0, 0x80], 32768),
        (F16, &[0, 0, 0, 0x3c, 0, 0x42], 3),
        (Bf16, &[0, 0, 0x80, 0x3f, 0x40, 0x40], 3),
    ] {
        for to in DType::ALL {
            let data = Data::Memory(zero_one_and_more.into());
            let loaded =
                StoredTensor::new(Path::new("w"), "", Ok(stored), vec![3], data).load(Some(to)).unwrap();
            assert!(loaded.notes.iter().all(|note| note.contains("rounded 0 of 3")), "{loaded:?}");
            let shown = format!("{:?}", loaded.tensor).replace(".0", "");
            assert!(shown.ends_with(&format!("[0, 1, {more}]")), "{stored:?}: {shown}");
        }
    }
}

#[test]
fn long_integers_are_counted_and_refused_exactly() {
    let longs = |values: &[i64], to| {
        load(
            "a.npy",
            &npy("<i8", "False", &format!("{},", values.len()), bytemuck::cast_slice(values)),
            Some(to),
        )
    };
    let notes = longs(&[i64::MIN, 1 << 60, (1 << 60) + 1, i64::MAX], DType::F32).unwrap().notes;
    assert!(notes[0].contains("rounded 2 of 4"), "{notes:?}");
    for (to, first) in [(DType::F16, 65520), (DType::I32, 1 << 31), (DType::U32, -1)] {
        let error = longs(&[65519, first, i64::MIN], to).unwrap_err().to_string();
        assert!(error.ends_with(&format!(": {first} does not fit in {to}")), "{error}");
    }
}

#[test]
fn a_zip_member_is_held_to_its_checksum() {
    for method in [Stored, Deflated] {
        let mut bytes = npz(method, &[npy_header(&sample()), sample().bytes().to_vec()].concat());
        let checksum = zip_directory(&bytes) + 16;
        bytes[checksum] ^= 1;
        let error = load("a.npz", &bytes, None).unwrap_err().to_string();
        assert!(error.contains("checksum"), "{error}");
    }
}

#[test]
fn halves_in_int32_data_are_bit_patterns() {
    let tensor = onnx::proto::Tensor {
        dims: vec![2],
        data_type: 10,
        int32_data: vec![0x3c00, 0xc000],
        ..Default::default()
    };
    let loaded = onnx::describe(&tensor, Path::new("a.pb")).unwrap().load(None).unwrap();
    assert_eq!(loaded.tensor.values::<f16>().unwrap(), [1.0, -2.0].map(f16::from_f32));
}

#[test]
fn external_data_stays_in_the_models_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("model")).unwrap();
    let external = |location: &str| {
        std::fs::write(folder.path().join("model").join(location), sample().bytes()).unwrap();
        let data = Data::External { location: location.into(), offset: 0, len: None };
        StoredTensor::new(&folder.path().join("model/a.onnx"), "w", Ok(StoredType::F32), vec![2], data)
            .load(None)
    };
    assert_eq!(external("w.bin").unwrap().tensor, sample());
    assert!(matches!(external("../w.bin").unwrap_err().problem, Problem::Outside(_)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn mutated_files_neither_panic_nor_allocate_much(edits in prop::collection::vec(any::<(usize, u8)>(), 1..4)) {
        for (name, mut bytes) in valid_files() {
            let len = bytes.len();
            edits.iter().for_each(|&(at, byte)| bytes[at % len] = byte);
            LARGEST_ALLOCATION.set(0);
            let loaded = load(name, &bytes, None).map_or(0, |loaded| loaded.tensor.bytes().len());
            prop_assert!(loaded.max(LARGEST_ALLOCATION.get()) < 1 << 20, "{name}");
        }
    }
}

#[test]
fn a_zip_member_that_lies_about_its_size_is_not_given_the_memory() {
    let noise = sim::random::tensor(DType::U32, &[1 << 18], Default::default(), 0).unwrap();
    // Deflate could expand this member to the first size, but not to the second.
    for claimed in [900u32 << 20, 3 << 30] {
        let header = npy("<u4", "False", &format!("{},", claimed / 4), &[]);
        let mut bytes = npz(Deflated, &[&header, noise.bytes()].concat());
        for size in [22, zip_directory(&bytes) + 24] {
            bytes[size..size + 4].copy_from_slice(&(claimed + header.len() as u32).to_le_bytes());
        }
        LARGEST_ALLOCATION.set(0);
        let problem = load("lie.npz", &bytes, None).unwrap_err().problem;
        assert_eq!(matches!(problem, Problem::Length { .. }), claimed > 1 << 30, "{problem}");
        assert!(LARGEST_ALLOCATION.get() < 4 << 20);
    }
    // A mapping bypasses the allocator, so check the pages that the process has ever held too.
    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap();
        assert!(peak.parse::<u32>().unwrap() < 450 << 10, "{peak} kB");
    }
}
