//! The directives that define symbols, choose sections and lay out data.

use std::sync::Arc;

use super::Assembler;
use super::expression::Expression;
use super::macros::without_quotes;
use super::section::{Item, Section};
use super::statements::{first_word, operands};
use crate::asm::{Fault, Place, Problem, limits};

/// These matter only to a linker or a debugger.
const IGNORED: [&str; 12] = [
    ".extern",
    ".type",
    ".size",
    ".file",
    ".ident",
    ".addrsig",
    ".addrsig_sym",
    ".hidden",
    ".protected",
    ".local",
    ".loc",
    ".print",
];
/// A section may ask to start on a bank.
const MOST_ALIGNMENT: usize = 1 << 14;

impl Assembler {
    pub(super) fn directive(&mut self, word: &str, text: &str, place: &Arc<Place>) -> Result<(), Problem> {
        let all = operands(text);
        let nth = |position: usize| all.get(position).copied().unwrap_or_default();
        match word {
            ".worker" | ".supervisor" => self.file.is_supervisor = word == ".supervisor",
            ".allow_optimizations" => self.file.optimises = true,
            ".text" | ".data" | ".rodata" | ".bss" => self.enter_section(word, ""),
            ".section" | ".pushsection" => {
                self.file.pushed.extend((word == ".pushsection").then_some(self.file.section));
                self.enter_section(without_quotes(nth(0)), nth(1));
            }
            ".popsection" => {
                self.file.section = self.file.pushed.pop().ok_or(Problem::Unopened(word.to_owned()))?
            }
            ".globl" | ".global" | ".weak" => {
                all.iter().for_each(|name| self.symbols.export(name, word == ".weak"))
            }
            ".equ" | ".set" => self.set(nth(0), text.split_once(',').map_or("", |(_, value)| value))?,
            ".purgem" => _ = self.file.macros.remove(text).ok_or_else(|| Problem::unknown("macro", text))?,
            ".error" | ".err" => return Err(Problem::Raised(format!(".error {text}"))),
            ".warning" => {
                return Err(Problem::Raised(format!(".warning {text}, which is taken as an error")));
            }
            // For the supplied routines, where a plain `trap` would not say why.
            ".trap_division_by_zero" => {
                self.emit(Item::Code(vec![(Err(Fault::DivisionByZero), place.clone())]))?
            }
            ".align" | ".balign" | ".p2align" => {
                let bytes = match word {
                    ".p2align" => 1 << self.count(nth(0), MOST_ALIGNMENT.ilog2() as usize)?,
                    _ => self.count(nth(0), MOST_ALIGNMENT)?,
                };
                let fill = if nth(1).is_empty() { 0 } else { self.count(nth(1), 255)? as u8 };
                let limit = if nth(2).is_empty() { 0 } else { self.count(nth(2), limits::SECTION_BYTES)? };
                self.align(bytes, fill, limit, place)?;
            }
            ".byte" => self.numbers(&all, 1, place)?,
            ".short" | ".2byte" => self.numbers(&all, 2, place)?,
            ".int" | ".long" | ".4byte" => self.numbers(&all, 4, place)?,
            ".quad" | ".8byte" => self.numbers(&all, 8, place)?,
            ".float" => all.iter().try_for_each(|text| {
                let single: f32 = text.parse().map_err(|_| Problem::expected("a float", text))?;
                if single.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) {
                    return Err(Problem::float_overflow(text));
                }
                self.emit(Item::Bytes(single.to_le_bytes().into()))
            })?,
            ".space" | ".skip" | ".zero" => {
                let fill = if all.len() > 1 { self.count(nth(1), 255)? as u8 } else { 0 };
                self.count(nth(0), limits::SECTION_BYTES)
                    .and_then(|len| self.emit(Item::Bytes(vec![fill; len])))?;
            }
            ".ascii" | ".asciz" | ".string" => all.iter().try_for_each(|text| {
                let mut bytes = string(text).ok_or_else(|| Problem::expected("a string", text))?;
                bytes.extend((word != ".ascii").then_some(0));
                self.emit(Item::Bytes(bytes))
            })?,
            ".endm" | ".endr" | ".exitm" => return Err(Problem::Unopened(word.to_owned())),
            _ if IGNORED.contains(&word) || word.starts_with(".cfi_") => {}
            _ => return Err(Problem::unknown("directive", word)),
        }
        Ok(())
    }

    pub(super) fn set(&mut self, name: &str, text: &str) -> Result<(), Problem> {
        if name.is_empty() || name == "." || first_word(name).0 != name {
            return Err(Problem::expected("a symbol's name", name));
        }
        let expression = self.expression(text)?;
        let definition = self.value(&expression).map_or(expression, Expression::from);
        self.symbols.define(name, definition, false)
    }

    pub(super) fn enter_section(&mut self, name: &str, flags: &str) {
        self.file.section = *self.file.sections.entry(name.to_owned()).or_insert_with(|| {
            let is_code = name.starts_with(".text") || flags.contains('x');
            let is_writable = name.starts_with(".data") || name.starts_with(".bss") || flags.contains('w');
            self.sections.push(Section { is_code, is_writable, alignment: 8, ..Section::default() });
            self.sections.len() - 1
        });
    }

    /// Code with a `fill` of zero is padded with `nop`, which takes a slot if it is run into. A gap of more than
    /// `limit` is left out, unless that is zero.
    fn align(&mut self, bytes: usize, fill: u8, limit: usize, place: &Arc<Place>) -> Result<(), Problem> {
        if !bytes.max(1).is_power_of_two() {
            return Err(Problem::Range { value: bytes as i64, wanted: "a power of two".to_owned() });
        }
        let section = &mut self.sections[self.file.section];
        section.alignment = section.alignment.max(bytes);
        let gap = section.len.next_multiple_of(bytes.max(1)) - section.len;
        if limit > 0 && gap > limit {
            return Ok(());
        }
        let nops = if section.is_code && fill == 0 { gap / 4 } else { 0 };
        if gap > 4 * nops {
            self.emit(Item::Bytes(vec![fill; gap - 4 * nops]))?;
        }
        (0..nops).try_for_each(|_| self.instruction("nop", "", place))
    }

    fn numbers(&mut self, texts: &[&str], bytes: usize, place: &Arc<Place>) -> Result<(), Problem> {
        texts.iter().try_for_each(|text| {
            let number = self.expression(text)?;
            self.emit(Item::Number(number, bytes, place.clone()))
        })
    }
}

/// The bytes of a string in quotes, with C's escapes.
fn string(text: &str) -> Option<Vec<u8>> {
    let (mut rest, mut bytes) = (text.strip_prefix('"')?.strip_suffix('"')?.bytes().peekable(), Vec::new());
    while let Some(byte) = rest.next() {
        bytes.push(match (byte, rest.next_if(|_| byte == b'\\')) {
            (_, Some(first @ b'0'..=b'7')) => {
                let digits = (0..2).map_while(|_| rest.next_if(|digit| (b'0'..=b'7').contains(digit)));
                digits.fold(first - b'0', |all, digit| (all << 3) | (digit - b'0'))
            }
            (_, Some(escaped)) => {
                b"\x08\x0c\n\r\t\\\""[b"bfnrt\\\"".iter().position(|&known| known == escaped)?]
            }
            (plain, None) => plain,
        });
    }
    Some(bytes)
}
