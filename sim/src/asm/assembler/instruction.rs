//! An instruction as it is written: its operands, its aliases, and the check against its row.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::expression::{Expression, Value};
use super::statements::first_word;
use crate::asm::Problem;
use crate::asm::core::{AUX, Argument, Instruction, MAIN_ZERO, Spread};
use crate::isa::control::register;
use crate::isa::operand::{self, A, AA, AAA, AAAA, B, BL, BU, H12, M, MARKS, MM, RANGES};
use crate::isa::{self, Meaning, Operand, Pipe, Row};

const AUX_ZERO: u8 = AUX + 15;

/// The forms of registers, each with an example.
const SHAPES: [(Operand, &str); 9] = [
    (M, "$m0"),
    (MM, "$m0:1"),
    (A, "$a0"),
    (AA, "$a0:1"),
    (AAA, "$a1:3"),
    (AAAA, "$a0:3"),
    (B, "$a0:B"),
    (BL, "$a0:BL"),
    (BU, "$a0:BU"),
];

#[derive(Clone)]
pub(super) enum Written {
    Registers { first: u8, count: u8, form: Operand, mark: Option<Operand> },
    Number(Expression),
}

impl Written {
    fn registers(first: u8, count: u8) -> Option<Self> {
        let form = match (first >= AUX, count, first % 4) {
            (false, 1, _) => M,
            (false, 2, 0 | 2) => MM,
            (true, 1, _) => A,
            (true, 2, 0 | 2) => AA,
            (true, 3, 1) => AAA,
            (true, 4, 0) => AAAA,
            _ => return None,
        };
        Some(Self::Registers { first, count, form, mark: None })
    }

    pub(super) fn number(number: i64) -> Self {
        Self::Number(Value::from(number).into())
    }

    fn zero(first: u8, count: u8) -> Self {
        Self::registers(first + 1 - count, count).expect("the zero registers are aligned")
    }

    fn is(&self, forms: Operand) -> bool {
        matches!(self, Self::Registers { form, .. } if forms.allows(*form))
    }

    fn is_aux(&self) -> bool {
        matches!(self, Self::Registers { first: AUX.., .. })
    }

    /// Parses what follows a `$`.
    pub(super) fn parse_register(text: &str) -> Result<Self, Problem> {
        let whole: String = text.split_whitespace().collect();
        let marked = MARKS.iter().find_map(|&(mark, suffix)| Some((whole.strip_suffix(suffix)?, Some(mark))));
        let (unmarked, mark) = marked.unwrap_or((&whole, None));
        if let Some(&(_, number)) = register::ALL.iter().find(|(name, _)| *name == whole) {
            return Ok(Self::number(number.into()));
        }
        let (name, suffix) = first_word(unmarked);
        let number = |digits: &str| digits.parse().ok().filter(|number: &u8| *number < 16);
        let first = match name {
            "fp" => Some(9),
            "lr" => Some(10),
            "sp" => Some(11),
            "mworker_base" => Some(12),
            "mvertex_base" => Some(13),
            "mzero" => Some(MAIN_ZERO),
            "azero" => Some(AUX_ZERO),
            "azeros" => Some(AUX_ZERO - 1),
            _ => name
                .strip_prefix('m')
                .and_then(number)
                .or_else(|| Some(AUX + number(name.strip_prefix('a')?)?)),
        };
        let first = first.ok_or_else(|| Problem::unknown("register", &format!("${whole}")))?;
        let spread = |form| (first >= AUX).then_some(Self::Registers { first, count: 1, form, mark });
        let parsed = match suffix {
            "" => Self::registers(first, 1 + u8::from(name == "azeros")),
            ":B" => spread(B),
            ":BL" => spread(BL),
            ":BU" => spread(BU),
            _ => suffix
                .strip_prefix(':')
                .and_then(number)
                .and_then(|last| Self::registers(first, (last + 1).checked_sub(first % AUX)?)),
        };
        match parsed {
            Some(Self::Registers { first, count, form, .. }) => {
                Ok(Self::Registers { first, count, form, mark })
            }
            _ => {
                Err(Problem::expected("a register, or an aligned pair or four of them", &format!("${whole}")))
            }
        }
    }
}

/// An instruction whose numbers may not be known yet.
pub(super) struct Pending {
    pub(super) row: &'static Row,
    pub(super) pipe: Pipe,
    pub(super) operands: Vec<Written>,
}

fn row(mnemonic: &str) -> Option<&'static Row> {
    static ROWS: LazyLock<FxHashMap<&str, &Row>> =
        LazyLock::new(|| isa::table().map(|row| (row.mnemonic, row)).collect());
    ROWS.get(mnemonic).copied()
}

/// The instruction that an alias stands for.
fn unaliased(mnemonic: &str, mut operands: Vec<Written>) -> (&str, Vec<Written>) {
    let (main_zero, aux_zero, aux_zeros) =
        (Written::zero(MAIN_ZERO, 1), Written::zero(AUX_ZERO, 1), Written::zero(AUX_ZERO, 2));
    let zero_like = |to: &Written| {
        if to.is(AA) {
            &aux_zeros
        } else if to.is(A) {
            &aux_zero
        } else {
            &main_zero
        }
        .clone()
    };
    let or = |to: &Written| if to.is(AA) { "or64" } else { "or" };
    let is_plain_access =
        row(mnemonic).is_some_and(|row| matches!(row.meaning, Meaning::Memory(_)) && row.operands.len() == 4);
    match (mnemonic, operands.as_slice()) {
        ("nop", []) => ("setzi", vec![main_zero, Written::number(0)]),
        ("fnop", []) => ("setzi", vec![aux_zero, Written::number(0)]),
        ("zero", [to]) => (or(to), vec![to.clone(), zero_like(to), zero_like(to)]),
        ("mov", [to, from]) if to.is(M) && from.is(A) => ("atom", operands),
        ("mov", [_, Written::Number(_)]) => ("setzi", operands),
        ("mov", [to, from]) => (or(to), vec![to.clone(), from.clone(), zero_like(to)]),
        ("sub", [to, from, Written::Number(number)]) => {
            ("add", vec![to.clone(), from.clone(), Written::Number(number.clone().negated())])
        }
        ("swap16", [to, from]) => ("roll16", vec![to.clone(), from.clone(), from.clone()]),
        ("movnz", _) => ("movz", operands),
        ("get", [to, _]) if to.is(A) => ("uget", operands),
        ("put", [_, from]) if from.is(A) => ("uput", operands),
        ("st32", [from, _, by]) if from.is(M) && by.is(M) => ("stm32", operands),
        ("st32step", [from, _, by]) if from.is(M) && by.is(M) => ("stm32step", operands),
        (_, [_, _, _]) if is_plain_access => {
            operands.insert(if mnemonic.ends_with("step") { 1 } else { 2 }, main_zero);
            (mnemonic, operands)
        }
        _ => (mnemonic, operands),
    }
}

/// The one or two instructions of `ldconst`. An address, or a value that is not known yet, takes one.
pub(super) fn load_constant(
    to: &Written,
    value: &Expression,
    known: Option<i64>,
) -> Result<Vec<Pending>, Problem> {
    let Some(bits) = known.map(word).transpose()?.filter(|bits| bits >> 20 != 0).map(i64::from) else {
        return Ok(vec![Pending::new("setzi", vec![to.clone(), Written::Number(value.clone())])?]);
    };
    Ok(vec![
        Pending::new("setzi", vec![to.clone(), Written::number(bits & 0xf_ffff)])?,
        Pending::new("or", vec![to.clone(), to.clone(), Written::number(bits & !0xf_ffff)])?,
    ])
}

fn word(value: i64) -> Result<u32, Problem> {
    let fits = (i32::MIN.into()..=u32::MAX.into()).contains(&value);
    if fits {
        Ok(value as u32)
    } else {
        Err(Problem::Range { value, wanted: "a number of 32 bits".to_owned() })
    }
}

fn numbers(forms: Operand) -> impl Iterator<Item = String> {
    let ranges = RANGES.into_iter().filter(move |(form, ..)| forms.allows(*form));
    let ranges = ranges.map(|(form, least, greatest)| match form {
        operand::LABEL => "a label".to_owned(),
        _ => format!("a number from {least} to {greatest}"),
    });
    ranges.chain(forms.allows(H12).then(|| "a number with only its top 12 bits".to_owned()))
}

fn mark_of(forms: Operand) -> Option<(Operand, &'static str)> {
    MARKS.into_iter().find(|(mark, _)| forms.allows(*mark))
}

impl Pending {
    pub(super) fn new(mnemonic: &str, operands: Vec<Written>) -> Result<Self, Problem> {
        let (mnemonic, mut operands) = unaliased(mnemonic, operands);
        let row = row(mnemonic).ok_or_else(|| match mnemonic {
            "nop" | "fnop" | "zero" | "mov" | "swap16" | "ldconst" => {
                Problem::unknown("such form of", mnemonic)
            }
            _ => Problem::unknown("instruction or macro", mnemonic),
        })?;
        if operands.len() != row.operands.len() {
            return Err(Problem::OperandCount {
                mnemonic: row.mnemonic,
                wanted: row.operands.len(),
                found: operands.len(),
            });
        }
        let pipe = match row.pipe {
            Pipe::Either if operands[0].is_aux() => Pipe::Aux,
            Pipe::Either => Pipe::Main,
            pipe => pipe,
        };
        // `:B` and `:BL` both mean the lowest lane, whatever its size, and real code mixes them up.
        for (operand, forms) in operands.iter_mut().zip(row.operands) {
            if let Written::Registers { form: form @ (B | BL), .. } = operand {
                *form = [B, BL].into_iter().find(|lowest| forms.allows(*lowest)).unwrap_or(*form);
            }
        }
        let pending = Self { row, pipe, operands };
        (0..row.operands.len()).try_for_each(|position| pending.check(position))?;
        Ok(pending)
    }

    fn forms(&self, position: usize) -> Operand {
        self.row.operands[position].given(self.operands[0].is_aux())
    }

    fn check(&self, position: usize) -> Result<(), Problem> {
        let forms = self.forms(position);
        let is_own = |form| self.row.pipe != Pipe::Either || (form == M) == (self.pipe == Pipe::Main);
        let allows = |form| forms.allows(form) && is_own(form);
        let fits = match self.operands[position] {
            Written::Registers { form, mark, .. } => {
                allows(form) && mark == mark_of(forms).map(|(mark, _)| mark)
            }
            Written::Number(_) => numbers(forms).next().is_some(),
        };
        if fits {
            return Ok(());
        }
        let mark = mark_of(forms).map_or("", |(_, text)| text);
        let shapes = SHAPES
            .iter()
            .filter(|(form, _)| allows(*form))
            .map(|(_, example)| format!("like {example}{mark}"));
        let wanted = shapes.chain(numbers(forms)).collect::<Vec<_>>().join(", or ");
        Err(Problem::Operand { mnemonic: self.row.mnemonic, position: position + 1, wanted })
    }

    /// The instruction, once `value` can give every number.
    pub(super) fn resolve(
        &self,
        value: &mut dyn FnMut(&Expression) -> Result<i64, Problem>,
    ) -> Result<Instruction, Problem> {
        let argument = |(position, operand): (usize, &Written)| match *operand {
            Written::Registers { first, count, form, .. } => {
                let spread = [(B, Spread::Single), (BL, Spread::LowHalf), (BU, Spread::HighHalf)];
                Ok(Argument::registers(
                    first,
                    count,
                    spread.iter().find(|(of, _)| *of == form).map(|found| found.1),
                ))
            }
            Written::Number(ref expression) => {
                let (value, forms) = (value(expression)?, self.forms(position));
                // The name of an upper control register counts the 256 that its instructions add.
                let is_upper = ["uget", "uput"].contains(&self.row.mnemonic) && (256..512).contains(&value);
                let bits = word(if is_upper { value - 256 } else { value })?;
                let wanted = || numbers(forms).collect::<Vec<_>>().join(", or ");
                if forms.holds(bits) {
                    Ok(Argument::number(bits))
                } else {
                    Err(Problem::Range { value, wanted: wanted() })
                }
            }
        };
        let arguments: Vec<_> = self.operands.iter().enumerate().map(argument).collect::<Result<_, _>>()?;
        Ok(Instruction::new(self.row, self.pipe, &arguments))
    }
}
