//! Where each mapping puts elements, and what is said of a bad one.

use std::path::Path;

use popops::{Builder, Mapping, Region, Result};
use sim::{DType, Target};

/// The tile of each `f32` element, on a machine of four.
fn tiles(mapping: &Mapping, shape: &[usize]) -> Result<Vec<usize>> {
    let mut b = Builder::new(&Target::mk2().with_tiles(4))?;
    let x = b.input("x", DType::F32, shape, mapping)?;
    (0..x.len()).map(|at| Ok(b.graph().tile_of(&x, at)?)).collect()
}

fn parse(text: &str) -> Result<Mapping> {
    Mapping::parse(text, Path::new(""))
}

fn regions(regions: &[(usize, usize, usize)]) -> Mapping {
    Mapping::Regions(regions.iter().map(|&(tile, start, end)| Region { tile, start, end }).collect())
}

#[test]
fn each_spelling_puts_elements_where_it_says() {
    let check = |text: &str, tile: fn(usize) -> usize| {
        let mapping = parse(text).unwrap();
        assert_eq!(mapping.to_string(), text);
        assert_eq!(tiles(&mapping, &[4, 8, 16]).unwrap(), (0..512).map(tile).collect::<Vec<_>>(), "{text}");
    };
    check("linear", |at| at / 128);
    check("transposed", |at| at % 16 / 4);
    check("permuted:1,2,0", |at| at / 16 % 8 / 2);
    check("tile:3", |_| 3);
    check("cyclic:5", |at| at / 5 % 4);
}

#[test]
fn a_linear_mapping_leaves_tiles_empty_before_giving_one_under_128_bytes() {
    assert_eq!(tiles(&Mapping::Linear, &[63]).unwrap(), [[0; 32].as_slice(), &[1; 31]].concat());
    assert_eq!(tiles(&Mapping::Linear, &[40]).unwrap(), [0; 40]);
}

#[test]
fn regions_are_read_from_a_file_in_any_order() {
    let folder = tempfile::tempdir().unwrap();
    let text = "\u{feff}[\r\n(tile: 0, start: 4, end: 6), // the end\r\n(tile: 2, start: 0, end: 4),\r\n]";
    std::fs::write(folder.path().join("map.ron"), text).unwrap();
    let mapping = Mapping::parse("map.ron", folder.path()).unwrap();
    assert_eq!(tiles(&mapping, &[2, 3]).unwrap(), [2, 2, 2, 2, 0, 0]);
    assert!(Mapping::parse("absent.ron", folder.path()).unwrap_err().to_string().contains("absent.ron"));
}

#[test]
fn a_bad_mapping_names_the_elements_or_the_rule() {
    for (mapping, expected) in [
        (regions(&[(0, 0, 4), (1, 6, 10)]), "elements 4..6 are not mapped to any tile"),
        (regions(&[(0, 0, 7)]), "elements 7..10 are not mapped to any tile"),
        (regions(&[]), "elements 0..10 are not mapped to any tile"),
        (regions(&[(0, 0, 6), (1, 4, 10)]), "elements 4..6 are mapped twice, to tiles 0 and 1"),
        (regions(&[(0, 0, 12)]), "elements 0..12 are mapped, but there are only 10"),
        (regions(&[(0, 10, 0)]), "a region ends before it starts"),
        (Mapping::Tile(4), "elements 0..10 are mapped to tile 4, but the machine has 4 tiles"),
        (Mapping::Tile(usize::MAX), "but the machine has 4 tiles"),
        (Mapping::Cyclic(0), "a grain and a tile count of at least 1"),
        (Mapping::Permuted(vec![0, 0]), "must name each axis once"),
        (Mapping::Permuted(vec![0]), "must name each axis once"),
    ] {
        let message = tiles(&mapping, &[2, 5]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    for text in ["", "round-robin", "tile:", "tile:-1", "cyclic:x", "permuted:1,,0"] {
        assert!(parse(text).unwrap_err().to_string().contains("is not a mapping"), "{text}");
    }
}
