//! What can be wrong with assembly, its description, its arguments or its run.

use std::fmt;
use std::sync::Arc;

use super::limits;

/// A line of the user's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file, which may be one that another includes.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u32,
    /// For a line of a macro, where the macro was called.
    pub called_from: Option<Arc<Place>>,
}

impl Place {
    /// The calls that led here, innermost first. A long chain keeps only its ends.
    fn calls(&self) -> String {
        let calls = std::iter::successors(self.called_from.as_deref(), |call| call.called_from.as_deref());
        let mut calls: Vec<_> = calls.map(|call| format!("\n  in a macro called at {call}")).collect();
        calls.drain(calls.len().min(4)..calls.len().saturating_sub(1).max(calls.len().min(4)));
        calls.concat()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Why an assembly vertex could not be built or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {path}: {cause}")]
    Read { path: String, cause: String },
    #[error("{path}:{cause}")]
    Description { path: String, cause: String },
    #[error("cannot run the C preprocessor, `cc -E`, which a .S file needs: {0}")]
    NoPreprocessor(String),
    #[error("the C preprocessor failed:\n{0}")]
    Preprocessor(String),
    #[error("{place}: {problem}{}", place.calls())]
    Source { place: Arc<Place>, problem: Problem },
    #[error("the source has no label `{entry}` to enter at{}", alternatives(.similar))]
    NoEntry { entry: String, similar: Vec<String> },
    #[error("the code takes {0} bytes, and only {room} of a tile can hold code", room = super::core::CODE_BYTES)]
    TooMuchCode(usize),
    #[error("`{name}`: {problem}")]
    Field { name: String, problem: FieldProblem },
    #[error("{place}: worker {worker}: {fault}{}", place.calls())]
    Fault { place: Arc<Place>, worker: usize, fault: Fault },
    #[error("assembly needs the tile of mk2, bow or c600: 6 workers, an 8-byte data path and 624 KiB")]
    OtherTile,
}

fn alternatives(labels: &[String]) -> String {
    labels.iter().take(5).map(|label| format!("\n  it has `{label}`")).collect()
}

/// What is wrong with a line of assembly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Problem {
    #[error("expected {wanted}, but found `{found}`")]
    Expected { wanted: &'static str, found: String },
    #[error("there is no {kind} `{name}`")]
    Unknown { kind: &'static str, name: String },
    #[error("`{0}` is already defined")]
    Redefined(String),
    #[error("`{0}` is not defined")]
    Undefined(String),
    #[error("this needs a value that is known here, not one that depends on where code is placed")]
    NotConstant,
    #[error("division by zero")]
    DivisionByZero,
    #[error("`{0}` cannot be used on a float, which is only its bits here; write the result as one number")]
    FloatArithmetic(&'static str),
    #[error("`{0}` is too large for its type of float")]
    FloatOverflow(String),
    #[error("`{0}` is never closed")]
    Unclosed(&'static str),
    #[error("`{0}` has nothing to close")]
    Unopened(String),
    #[error("`{0}` is for the C preprocessor, which runs only on files named .S")]
    NotPreprocessed(String),
    #[error("{0}")]
    Raised(String),
    #[error("macro `{name}` {problem}")]
    MacroCall { name: String, problem: String },
    #[error("`{mnemonic}` takes {wanted} operands, not {found}")]
    OperandCount { mnemonic: &'static str, wanted: usize, found: usize },
    #[error("operand {position} of `{mnemonic}` must be {wanted}")]
    Operand { mnemonic: &'static str, position: usize, wanted: String },
    #[error("{value} is out of range: it must be {wanted}")]
    Range { value: i64, wanted: String },
    #[error("illegal bundle: {0}")]
    Bundle(&'static str),
    #[error("illegal repeat: {0}")]
    Repeat(&'static str),
    #[error("an instruction must start on a 4-byte boundary")]
    Misplaced,
    #[error("macros and repeats nest more than {} deep", limits::MACRO_DEPTH)]
    TooDeep,
    #[error("the expression is circular, or nests more than {} deep", limits::EXPRESSION_DEPTH)]
    TooIntricate,
    #[error(
        "the source expands past the limit of {} statements or {} bytes",
        limits::STATEMENTS,
        limits::TEXT_BYTES
    )]
    TooLong,
    #[error("the sections pass the limit of {} bytes", limits::SECTION_BYTES)]
    TooLarge,
}

impl Problem {
    pub(super) fn at(self, place: &Arc<Place>) -> Error {
        Error::Source { place: place.clone(), problem: self }
    }

    pub(super) fn expected(wanted: &'static str, found: &str) -> Self {
        Self::Expected { wanted, found: found.chars().take(60).collect() }
    }

    pub(super) fn float_overflow(literal: &str) -> Self {
        Self::FloatOverflow(literal.chars().take(60).collect())
    }

    pub(super) fn unknown(kind: &'static str, name: &str) -> Self {
        Self::Unknown { kind, name: name.chars().take(60).collect() }
    }
}

/// What is wrong with a field or a value, or with what it was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FieldProblem {
    #[error("{0}")]
    Declaration(&'static str),
    #[error("the vertex has no {0} of this name")]
    Unknown(&'static str),
    #[error("it needs {0}")]
    Missing(&'static str),
    #[error("its declared type is {declared}, but the type given is {found}")]
    WrongType { declared: crate::DType, found: crate::DType },
    #[error("it needs {needed} elements, not {found}")]
    WrongSize { needed: usize, found: usize },
    #[error("its {len} elements cannot be cut into {regions} regions")]
    Uneven { len: usize, regions: usize },
    #[error("{value} does not fit in {room}")]
    Overflows { value: String, room: &'static str },
    #[error("it does not fit in the tile's memory, beside the code and the other fields")]
    NoRoom,
    #[error("its address overlaps {0}")]
    Overlaps(String),
}

impl FieldProblem {
    pub(super) fn of(self, name: &str) -> Error {
        Error::Field { name: name.to_owned(), problem: self }
    }
}

/// What a running worker did wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Fault {
    #[error("the access of {bytes} bytes at {address:#x} is misaligned")]
    Misaligned { address: u32, bytes: u8 },
    #[error("address {0:#x} is outside the tile's memory")]
    OutsideTile(u32),
    #[error("bank conflict: {0:#x} and {1:#x} are in one bank; a field can ask for `own_bank: true`")]
    BankConflict(u32, u32),
    #[error("bank conflict: {0:#x} is in the bank that instructions are being fetched from")]
    FetchConflict(u32),
    #[error("address {0:#x} is not in interleaved memory; a field can ask for `interleaved: true`")]
    NotInterleaved(u32),
    #[error("it stores outside its outputs, scratch and stack, at {0}")]
    StrayStore(String),
    #[error("the result depends on {0}, which is read here but was never set")]
    NeverSet(String),
    #[error("float exception: {0}")]
    Float(&'static str),
    #[error("it goes on to {0:#x}, where no instruction starts")]
    NoInstruction(u32),
    #[error("it has not ended after {0} slots; if the loop is not endless, raise `max_slots`")]
    Endless(u64),
    #[error("`{name}` belongs to {part}, which is not simulated")]
    Unmodelled { name: String, part: &'static str },
    #[error("control register {0} cannot be used in this way")]
    ControlRegister(u32),
    #[error("the vertex ends here, and element {element} of `{output}` was left unwritten")]
    LeftUnwritten { output: String, element: usize },
    #[error("division by zero")]
    DivisionByZero,
    #[error("it reached `trap {0}`")]
    Trap(u32),
}
