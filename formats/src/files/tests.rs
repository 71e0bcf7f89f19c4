use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{Cursor, Write};
use std::path::Path;

use popops::StoredType;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sim::{DType, HostTensor, f16};
use zip::CompressionMethod::{Deflated, Stored};

use super::*;
use crate::{Converted, FileError, Job, Problem};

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

fn load(name: &str, bytes: &[u8], dtype: Option<StoredType>) -> Result<Converted, FileError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    if name.ends_with(".onnx") {
        _ = Job::read(&path, Vec::new(), &[]).map(|job| job.prepare().is_ok());
    }
    load_from(&path, None, dtype)
}

fn load_from(path: &Path, tensor: Option<&str>, dtype: Option<StoredType>) -> Result<Converted, FileError> {
    let files = Files::default();
    TensorFile::open(path, &files)?.tensor(tensor)?.load(dtype, &files)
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
    let npy = [npy::header(StoredType::F32, &[2]), data.clone()].concat();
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
fn lying_headers_and_other_types_are_refused() {
    for (descr, shape, cause) in [
        ("<f4", "4294967296, 4294967296", "past the limit"),
        ("<f4", "1000000000,", "promises 4000000000 bytes"),
        ("<c8", "1,", "not supported"),
        ("<V2", "4,", "as it does with bfloat16"),
    ] {
        let error = load("a.npy", &npy(descr, "False", shape, &[0; 8]), None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_zip_member_is_held_to_its_checksum() {
    for method in [Stored, Deflated] {
        let mut bytes =
            npz(method, &[npy::header(StoredType::F32, &[2]), sample().bytes().to_vec()].concat());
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
    let loaded = onnx::describe(&tensor, Path::new("a.pb")).unwrap().load(None, &Files::default()).unwrap();
    assert_eq!(loaded.tensor.values::<f16>().unwrap(), [1.0, -2.0].map(f16::from_f32));
}

fn external(model: &Path, location: &str) -> Result<Converted, FileError> {
    let place = Place::External { location: location.into(), offset: 0, len: None };
    StoredTensor::new(model, "w", Ok(StoredType::F32), vec![2], place).load(None, &Files::default())
}

#[cfg(unix)]
#[test]
fn external_data_stays_beside_the_model_or_beside_what_it_links_to() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    for name in ["blobs/1", "blobs/2", "snapshot/own.bin", "secret"] {
        std::fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        std::fs::write(path(name), sample().bytes()).unwrap();
    }
    for (link, target) in [("m.onnx", "../blobs/1"), ("m.data", "../blobs/2"), ("leak", "../secret")] {
        std::os::unix::fs::symlink(target, path("snapshot").join(link)).unwrap();
    }
    let model = path("snapshot/m.onnx");
    for location in ["own.bin", "m.data"] {
        assert_eq!(external(&model, location).unwrap().tensor, sample());
    }
    for location in ["../secret", "leak", path("secret").to_str().unwrap()] {
        let error = external(&model, location).unwrap_err().to_string();
        assert!(error.contains("outside the model's folder"), "{error}");
    }
}

#[test]
fn a_file_that_is_replaced_is_still_the_one_that_was_opened() {
    // The first is read at once, and the second is kept open.
    for len in [4, 100_000] {
        let folder = tempfile::tempdir().unwrap();
        let (path, other) = (folder.path().join("a.npy"), folder.path().join("b.npy"));
        let ones = HostTensor::vector(&vec![1f32; len]);
        std::fs::write(&path, npy("<f4", "False", &format!("{len},"), ones.bytes())).unwrap();
        let files = Files::default();
        let opened = TensorFile::open(&path, &files).unwrap();
        std::fs::write(&other, npy("<i4", "False", &format!("{len},"), &vec![7; 4 * len])).unwrap();
        std::fs::rename(other, &path).unwrap();
        assert_eq!(opened.tensor(None).unwrap().load(None, &files).unwrap().tensor, ones);
        files.check_unchanged().unwrap();
    }
}

#[test]
fn a_file_that_is_cut_short_is_an_error_unless_it_is_mapped() {
    let folder = tempfile::tempdir().unwrap();
    let (path, files) = (folder.path().join("a.npy"), Files::default());
    std::fs::write(&path, npy("<f4", "False", "100000,", &vec![0; 400_000])).unwrap();
    let opened = TensorFile::open(&path, &files).unwrap();
    std::fs::write(&path, "").unwrap();
    assert!(matches!(opened.tensor(None).unwrap().load(None, &files).unwrap_err().problem, Problem::Changed));
    assert!(matches!(files.check_unchanged().unwrap_err().problem, Problem::Changed));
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
