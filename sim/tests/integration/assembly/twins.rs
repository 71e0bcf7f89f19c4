//! Generated straight-line programs, each as a Rust vertex and in assembly. The two must agree in bits, flags and slots.

use proptest::prelude::*;
use sim::asm::Assembly;
use sim::prelude::*;

use crate::support::seeded;

/// Values of each kind that are live at once.
const LIVE: usize = 3;

/// Lists methods of the worker, each with its instruction and how many operands it takes.
macro_rules! operations {
    ($table:ident, $apply:ident<$($T:ident)?>($value:ty): $($method:ident($($operand:tt),*) = $mnemonic:literal,)*) => {
        const $table: &[(&str, usize)] = &[$(($mnemonic, [$($operand),*].len())),*];

        fn $apply<$($T: Float)?>(w: &mut Worker, mnemonic: &str, operands: [Reg<$value>; 2]) -> Reg<$value> {
            match mnemonic {
                $($mnemonic => w.$method($(operands[$operand]),*),)*
                _ => unreachable!(),
            }
        }
    };
}

operations! {
    INTEGERS, integer<>(u32): iadd(0, 1) = "add", isub(0, 1) = "sub", imul(0, 1) = "mul", shl(0, 1) = "shl", shr(0, 1) = "shr",
    sar(0, 1) = "shrs", iand(0, 1) = "and", iand_not(0, 1) = "andc", ior(0, 1) = "or", ixor(0, 1) = "xor", ieq(0, 1) = "cmpeq",
    ine(0, 1) = "cmpne", ilt(0, 1) = "cmpslt", ult(0, 1) = "cmpult", imin(0, 1) = "min", imax(0, 1) = "max",
    pack_halves(0, 1) = "sort4x16lo", pack_high_halves(0, 1) = "sort4x16hi", roll_halves(0, 1) = "roll16", pop_count(0) = "popc",
    leading_zeros(0) = "clz",
}

operations! {
    FLOATS, float<T>(T): add(0, 1) = "add", sub(0, 1) = "sub", mul(0, 1) = "mul", min(0, 1) = "min", max(0, 1) = "max",
    abs_max(0, 1) = "absmax", abs_add(0, 1) = "absadd", less_than(0, 1) = "cmplt", less_equal(0, 1) = "cmple", equal(0, 1) = "cmpeq",
    not_equal(0, 1) = "cmpne", exp(0) = "exp", exp2(0) = "exp2", ln(0) = "ln", log2(0) = "log2", tanh(0) = "tanh", sigmoid(0) = "sigm",
}

operations! {
    SINGLES, single<>(f32): div(0, 1) = "div", reciprocal(0) = "oox", sqrt(0) = "sqrt", reciprocal_sqrt(0) = "oorx",
    uint_to_float(0) = "fromui32", int_to_float(0) = "fromi32",
}

const TABLES: [&[(&str, usize)]; 4] = [INTEGERS, FLOATS, FLOATS, SINGLES];

/// A table (integers, halves, singles or singles alone), an operation in it, and the destination and the operands.
#[derive(Clone, Debug, Hash)]
struct Twin(Vec<(usize, usize, [usize; 3])>);

impl Twin {
    fn steps(&self) -> impl Iterator<Item = (usize, (&'static str, usize), [usize; 3])> {
        self.0
            .iter()
            .map(|&(table, which, places)| (table, TABLES[table][which % TABLES[table].len()], places))
    }

    fn assembly(&self) -> Assembly {
        let mut source = "go: ld32 $m8, $mvertex_base, 0; ld32 $m9, $mvertex_base, 1; ld32 $m10, $mvertex_base, 2; ld32 $m11, $mvertex_base, 3\n".to_owned();
        for at in 0..LIVE {
            source += &format!(
                "ld32 $m{at}, $m8, {at}; ldb16 $a{at}, $m9, {at}; ld32 $a{}, $m10, {at}\n",
                LIVE + at
            );
        }
        for (at, (table, (mnemonic, count), places)) in self.steps().enumerate() {
            let (shape, file, first) = [("", 'm', 0), ("f16v2", 'a', 0), ("f32", 'a', LIVE)][table.min(2)];
            let names = places.map(|place| format!("${file}{}", first + place));
            // A half is widened so that it fills a word.
            let (widen, result) = if table == 1 {
                (format!("f16tof32 $a7, {}", names[0]), "$a7")
            } else {
                (String::new(), &*names[0])
            };
            source += &format!(
                "{shape}{mnemonic} {}; {widen}; st32 {result}, $m11, {at}\n",
                names[..=count].join(", ")
            );
        }
        source += &format!(
            "uput $FP_CTL, $azero; uget $a7, $FP_STS; atom $m0, $a7; and $m0, $m0, 1; st32 $m0, $m11, {}; exitz $mzero",
            self.0.len()
        );
        let description = r#"(entry: "go", workers: one, state: [Input(name: "words", dtype: u32), Input(name: "halves", dtype: f16),
            Input(name: "singles", dtype: f32), Output(name: "results", dtype: u32)])"#;
        Assembly::from_text(description, &source).unwrap()
    }
}

impl Vertex for Twin {
    fn name(&self) -> &'static str {
        "twin"
    }

    fn fields(&self) -> Vec<Field> {
        let inputs = [("words", DType::U32), ("halves", DType::F16), ("singles", DType::F32)];
        inputs
            .map(|(name, dtype)| Field::input(name, dtype))
            .into_iter()
            .chain([Field::output("results", DType::U32)])
            .collect()
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (words, halves, singles) =
            (tile.input::<u32>("words"), tile.input::<f16>("halves"), tile.input::<f32>("singles"));
        let results = tile.output::<u32>("results");
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", 5);
            let results = w.claim(results);
            let mut words: [_; LIVE] = std::array::from_fn(|at| w.load(words, at));
            let mut halves: [_; LIVE] = std::array::from_fn(|at| w.load(halves, at));
            let mut singles: [_; LIVE] = std::array::from_fn(|at| w.load(singles, at));
            for (at, (table, (mnemonic, _), [to, x, y])) in self.steps().enumerate() {
                match table {
                    0 => words[to] = integer(w, mnemonic, [words[x], words[y]]),
                    1 => halves[to] = float(w, mnemonic, [halves[x], halves[y]]),
                    2 => singles[to] = float(w, mnemonic, [singles[x], singles[y]]),
                    _ => singles[to] = single(w, mnemonic, [singles[x], singles[y]]),
                }
                if table == 0 {
                    w.store(results, at, words[to]);
                } else {
                    let result = if table == 1 { w.widen(halves[to]) } else { singles[to] };
                    w.store(results.cast::<f32>(), at, result);
                }
            }
            let invalid = w.invalid_flag();
            w.store(results, self.0.len(), invalid);
        });
    }
}

fn bench(vertex: impl Vertex + Clone, steps: usize, (words, halves, singles): Inputs) -> sim::BenchRun {
    let bench = Bench::new(vertex).input("words", &words).input("halves", &halves.map(f16::from_bits));
    bench.input("singles", &singles).output("results", steps + 1).run().unwrap()
}

type Inputs = ([u32; LIVE], [u16; LIVE], [f32; LIVE]);

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_core_and_the_rust_worker_agree(
        steps in prop::collection::vec((0..4usize, 0..1000usize, [0..LIVE, 0..LIVE, 0..LIVE]), 1..24),
        words in prop::array::uniform3(prop_oneof![any::<u32>(), 0..40u32]),
        halves in prop::array::uniform3(prop_oneof![4 => any::<u16>(), 1 => prop::sample::select(&[0, 0x8000, 0x7c00, 0x7bff][..])]),
        singles in prop::array::uniform3(prop_oneof![-9f32..9.0, prop::num::f32::NORMAL | prop::num::f32::ZERO | prop::num::f32::INFINITE | prop::num::f32::QUIET_NAN]),
    ) {
        let (twin, inputs) = (Twin(steps), (words, halves, singles));
        let (rust, assembly) = (bench(twin.clone(), twin.0.len(), inputs), bench(twin.assembly(), twin.0.len(), inputs));
        prop_assert_eq!(rust.cycles, assembly.cycles);
        // Rust vertices keep the subnormal singles that the chip flushes, so the two may part at the first.
        let [rust, assembly] = [&rust, &assembly].map(|run| run.output::<u32>("results"));
        let parts = twin.steps().zip(rust).position(|((table, ..), &bits)| table > 1 && f32::from_bits(bits).is_subnormal());
        let len = parts.unwrap_or(rust.len());
        prop_assert_eq!(&rust[..len], &assembly[..len]);
    }
}
