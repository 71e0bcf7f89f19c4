//! What the assembler takes and refuses.

use proptest::prelude::*;
use sim::asm::{Arguments, Assembly};

use super::{assert_refused, result, run};
use crate::support::seeded;

/// Code, and what it leaves in `$m0`.
const PROGRAMS: [(&str, u32); 34] = [
    ("setzi $m0, 1 + 2 << 3", 17),
    ("setzi $m0, 4 + 1 & 1", 5),
    ("ldconst $m0, (2 < 3) + (1 && 2) * 10 + !5 + ~0 + 7 % 4", 11),
    ("setzi $m0, 0b101 + 0x1F + 010", 44),
    ("ldconst $m0, -1.5", 0xbfc0_0000),
    ("setzi $m0, 1.0h", 0x3c00),
    ("ldconst $m0, -(0.5)", 0xbf00_0000),
    ("ldconst $m0, - -(+1.0)", 0x3f80_0000),
    (".equ one, 1.0h; ldconst $m0, -one", 0xbc00),
    ("setzi $m0, -late; late = 1.0h", 0xbc00),
    ("ldconst $m0, (-1.0h << 16) | 2.0h", 0xbc00_4000),
    ("setzi $m0, 0x3c01; sub $m0, $m0, 1.0h", 1),
    ("setzi $m0, t; ld32 $m0, $m0, 0; .data; t: .byte 1; .balign 4, 0xff", 0xffff_ff01),
    ("setzi $m0, 2f - 1f; .data; 1: .int 0; .p2align 6,,4; .p2align 3,,4; 2:", 8),
    ("setzi $a0, 3 << 16 | 4; uput $FP_CTL, $a0; uget $a0, $FP_CTL; mov $m0, $a0", 4),
    ("setzi $m0, 1 # a comment\radd $m0, $m0, 1\r", 2),
    (".set n, 1; setzi $m0, n; .set n, n + 1; add $m0, $m0, n; .set n, 50", 3),
    ("setzi $m0, late; late = 2 * later; .equ later, 4", 8),
    ("1: nop; 1: setzi $m0, 1f - 1b; nop; 1:", 8),
    ("setzi $m0, 3 /* a\n comment */ // and ; another\n# and a third", 3),
    (".macro m a, b=5; setzi $m0, \\a * 10 + \\b; .endm; m 2", 25),
    (".macro m a b; setzi $m0, \\a * 10 + \\b; .endm; m b=1 a=(2 + 1)", 31),
    (".macro m a b; setzi $m0, \\a\\()\\b; .endm; m 1 + 2 3", 24),
    (".macro m rest:vararg; \\rest; .endm; m setzi $m0, 6; m \"add $m0, $m0, 1; add $m0, $m0, 1\"", 8),
    (".macro m; bri l\\@; trap 0; l\\@: add $m0, $m0, 1; .endm; zero $m0; m; m; .purgem m", 2),
    (".macro m n; .if \\n; add $m0, $m0, \\n; m \\n-1; .endif; .endm; zero $m0; m 4", 10),
    (".if 0; .if x; .else; trap 0; .endif; .elseif 1; setzi $m0, 2; .else; trap 0; .endif", 2),
    (".ifc \"a\", a; .ifnc a, b; .ifndef x; .ifeq . - go; setzi $m0, 1; .endif; .endif; .endif; .endif", 1),
    ("zero $m0; .rept 3; .irp k, 1, 10; add $m0, $m0, \\k; .endr; .endr", 33),
    (
        "setzi $m0, t; ld32 $m0, $m0, 1; .section .rodata; t: .int 1; .byte 2, -1; .ascii \"\\101;\"",
        0x3b41_ff02,
    ),
    ("setzi $m1, t; st32 $mzero, $m1, 0; ld32 $m0, $m1, 0; .data; t: .space 4, 9", 0),
    ("call $lr, f; .section .text.f; f: setzi $m0, 4; br $lr; .section .text.unused; bri nowhere", 4),
    (".allow_optimizations; zero $m0; { fnop; rpt 5, 0 }; { add $m0, $m0, 1; fnop }", 5),
    ("ldconst $m1, 0x10002; swap16 $m0, $m1; mov $mzero, $m1; movnz $m0, $mzero, $m1", 0x2_0001),
];

#[test]
fn it_takes_the_gnu_dialect() {
    for (code, value) in PROGRAMS {
        assert_eq!(result(code).map(|(value, _)| value), Ok(value), "{code}");
    }
}

#[test]
fn mistakes_name_their_line() {
    for (code, words) in [
        ("nop\nfrob $m0", "source:2: there is no instruction or macro `frob`"),
        ("add $m0, $m1", "`add` takes 3 operands, not 2"),
        ("add $m0, $a1, 1", "operand 2 of `add` must be like $m0"),
        ("and $a0, $m1, 1", "operand 2 of `and` must be like $a0"),
        ("ld32step $m0, $mzero, $m1, 1", "must be like $m0+="),
        ("ld64 $a1:2, $m0, 0", "an aligned pair"),
        ("add $m0, $m16, 1", "there is no register `$m16`"),
        ("and $m0, $m0, 4096", "4096 is out of range: it must be a number from 0 to 4095"),
        ("st32 $m0, $m1, $mzero, $m2", "operand 4 of `st32`"),
        ("bri nowhere", "`nowhere` is not defined"),
        ("go: nop", "`go` is already defined"),
        ("setzi $m0, 1 / 0", "division by zero"),
        ("ldconst $m0, 1.0 / 3.0", "`/` cannot be used on a float"),
        ("x = 1.5; ldconst $m0, 2 * x", "`*` cannot be used on a float"),
        ("ldconst $m0, 1.0e50", "`1.0e50` is too large"),
        ("setzi $m0, -70000.0h", "`70000.0h` is too large"),
        (".float 1e50", "`1e50` is too large"),
        (".warning \"careful\"", "source:1: .warning \"careful\""),
        ("nop\r\nnop\rfrob", "source:3:"),
        ("setzi $m0, 5; zero $m1; call $lr, __modsi3", "worker 0: division by zero"),
        ("a = b; b = a; setzi $m0, a", "circular"),
        (".if later; .endif; later = 1", "`later` is not defined"),
        ("{ fnop; nop }", "one main instruction, and then one aux"),
        ("{ nop }", "two instructions"),
        ("{ ldconst $m0, -1; fnop }", "two instructions"),
        ("{ ld32 $a0, $m0, 0; zero $a0:1 }", "both instructions write the same register"),
        ("ld2x64pace $a0:1, $a0:1, $m0:1+=, $m2, 0", "does not also write"),
        ("rpt 1, 0; { nop; fnop }", "8-byte boundary"),
        ("nop; rpt 1, 0\nnop; nop", "source:2: illegal repeat: its body may hold only bundles"),
        ("nop; rpt 1, 0; { bri go; fnop }", "may not branch"),
        (".byte 1; nop", "4-byte boundary"),
        (".if 1", "`.if` is never closed"),
        (".endm", "nothing to close"),
        ("nop\n#define A 1", "only on files named .S"),
        (".macro m\n.error \"no\"\n.endm\nm", "source:2: .error \"no\"\n  in a macro called at source:4"),
        (".macro m a; .endm; m 1, 2", "takes at most 1 arguments"),
        (".macro m; m; .endm; m", "nest more than 64 deep"),
        (".macro m a; m \\a\\a\\a\\a; .endm; m aaaaaaaa", "expands past the limit"),
        (".rept 1000000; .rept 1000000; .endr; .endr", "expands past the limit"),
        (".space 2000000; .space 2000000", "pass the limit"),
        (".space 300000", "only 212992 of a tile can hold code"),
        ("f16v4sisoamp $a0:1, $a0:1, $a0:1, 0", "`f16v4sisoamp` belongs to the matrix unit"),
        ("urand32 $a0", "the random number unit"),
        ("uput $PRNG_SEED, $azero", "the random number unit"),
        (".supervisor; add $sp, $sp, -8", "`add` belongs to the supervisor"),
    ] {
        assert_refused(result(code), words);
    }
    assert_refused(result(&format!("setzi $m0, {}1", "(".repeat(100_000))), "nests more than 64");
    assert_refused(run("one", "", "__runCodelet_Go: nop", &Arguments::default()), "it has `__runCodelet_Go`");
}

#[test]
fn files_are_preprocessed_and_share_their_globals() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    std::fs::create_dir(folder.path().join("inc")).unwrap();
    write(
        "v.ron",
        "\u{feff}(source: [\"a.S\", \"b.s\"], includes: [\"inc\"], defines: [\"N=4\"], entry: \"go\",\r\n workers: one, state: [Output(name: \"y\", dtype: u32, len: 1)])",
    );
    write(
        "a.S",
        "#include \"poplar/TileConstants.hpp\"\n#include \"names.h\"\n# It's a comment.\ngo: setzi $R, N * CTXT_WORKERS\nown: bri finish\n",
    );
    write(
        "b.s",
        ".globl finish\r\nown:\r\nfinish: ld32 $m1, $mvertex_base, 0\r\nst32 $m0, $m1, 0\r\nexitz $mzero\r\n",
    );
    let load = |names: &str| {
        write("inc/names.h", names);
        Assembly::load(folder.path().join("v.ron"))
    };
    let run = load("#define R m0\n").unwrap().run(&Arguments::default()).unwrap();
    assert_eq!(run.output::<u32>("y"), [24]);
    assert_eq!(
        (run.listing.lines()[0].line, &*run.listing.lines()[0].text),
        (4, "go: setzi $R, N * CTXT_WORKERS")
    );
    assert_refused(load("#define R x0\n"), "a.S:4: there is no register `$x0`");
    assert_refused(load("\n\nfrob\n"), "names.h:3: there is no instruction");
    assert_refused(load("#include \"absent.h\"\n"), "absent.h");
}

#[test]
fn compiled_code_can_divide_and_store_parts_of_words() {
    let edges = [0, 1, 2, 3, 7, 1000, 0x1234_5678, i32::MAX, i32::MIN, -1, -7, -1000];
    for (x, y) in edges.iter().flat_map(|&x| edges[1..].iter().map(move |&y| (x, y))) {
        let (a, b) = (x as u32, y as u32);
        let wanted = [a / b, a % b, x.wrapping_div(y) as u32, x.wrapping_rem(y) as u32];
        for (routine, wanted) in ["__udivsi3", "__umodsi3", "__divsi3", "__modsi3"].into_iter().zip(wanted) {
            let code = format!("ldconst $m0, {x}; ldconst $m1, {y}; call $lr, {routine}");
            assert_eq!(result(&code).unwrap().0, wanted, "{code}");
        }
    }
    for (routine, bytes, step) in
        [("8", 1, 1), ("16", 2, 2), ("16f", 2, 2), ("32_align1", 4, 1), ("32_align2", 4, 2)]
    {
        for offset in (0..4).step_by(step) {
            let value = if routine == "16f" { "$a0" } else { "$m1" };
            let source = format!(
                "go: ld32 $m0, $mvertex_base, 0; add $m0, $m0, {offset}; ldconst {value}, 0xd4c3b2a1; call $lr, __st{routine}; exitz $mzero"
            );
            let mut wanted = [1u32, 2, 3, 4, 5, 6, 7, 8];
            let run = run(
                "one",
                "InOut(name: \"x\", dtype: u8)",
                &source,
                &Arguments::default().input("x", &wanted),
            )
            .unwrap();
            wanted[offset..offset + bytes].copy_from_slice(&[0xa1, 0xb2, 0xc3, 0xd4][..bytes]);
            assert_eq!(run.output::<u32>("x"), wanted, "{source}");
        }
    }
}

/// Replaces some stretches of `text` with pieces of the programs above, or with awkward words.
fn mutated(text: &str, edits: &[(usize, usize, usize)]) -> String {
    const AWKWARD: &str = "{ } \" \\ ( ) : , $ . ; é 0 -1 65535 0x7fffffffffffffff 1b 1f $m15:0 $a14:15 $a12:15 .endm .else rpt /* 1.e";
    let lines = include_str!("rows.txt").lines().filter_map(|line| Some(line.split_once('|')?.0));
    let words =
        PROGRAMS.iter().map(|(code, _)| *code).chain(lines).flat_map(|code| code.split_inclusive([' ', ';']));
    let (words, awkward) = (Vec::from_iter(words), Vec::from_iter(AWKWARD.split(' ')));
    let mut text = Vec::from_iter(text.split_inclusive([' ', ',', ':']));
    for &(at, len, pick) in edits {
        let (at, from) = (at % text.len(), if pick % 2 == 0 { &words } else { &awkward });
        text.splice(at..text.len().min(at + len), [from[pick / 2 % from.len()]]);
    }
    text.concat()
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn mutated_text_never_panics(which: usize, edits in prop::collection::vec((0..999usize, 0..2usize, 0..99_999usize), 1..4)) {
        let rows = include_str!("rows.txt").lines().filter_map(|line| Some(line.split_once('|')?.0));
        let codes = Vec::from_iter(PROGRAMS.iter().cycle().take(100).map(|(code, _)| *code).chain(rows));
        _ = result(&mutated(codes[which % codes.len()], &edits)).map_err(|error| error.to_string());
    }
}
