//! Graphcore's dialect of GNU assembly. Files become sections and symbols, which `link` makes a program.

mod directives;
mod expression;
mod instruction;
mod link;
mod macros;
mod section;
mod statements;
mod symbols;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::core::Program;
use super::source::Source;
use super::{Error, Fault, Place, Problem, limits};
use crate::isa;
use expression::{Expression, Value};
use instruction::{Pending, Written};
use macros::Macro;
use section::{Issued, Item, Section};
use statements::{Statement, first_word, operands};
use symbols::Symbols;

/// Assembles `sources`, and keeps the sections that `entry` can reach.
pub(super) fn assemble(sources: &[Source], entry: &str) -> Result<Program, Error> {
    let mut assembler = Assembler::default();
    sources.iter().try_for_each(|source| assembler.add(source))?;
    link::link(&assembler.sections, &assembler.symbols, entry)
}

#[derive(Default)]
struct Assembler {
    sections: Vec<Section>,
    symbols: Symbols,
    file: File,
    /// What has been spent of each limit.
    statements: usize,
    text_bytes: usize,
    section_bytes: usize,
}

/// What lasts only to the end of a file.
#[derive(Default)]
struct File {
    sections: FxHashMap<String, usize>,
    section: usize,
    /// The section before each `.pushsection`.
    pushed: Vec<usize>,
    macros: FxHashMap<String, Rc<Macro>>,
    macro_calls: usize,
    /// The bundle that is open, and its brace.
    bundle: Option<(Vec<Issued>, Arc<Place>)>,
    is_supervisor: bool,
    optimises: bool,
}

/// An `.if` that is open.
struct Condition {
    place: Arc<Place>,
    holds: bool,
    /// Whether no later branch can be taken.
    is_settled: bool,
}

impl Assembler {
    fn add(&mut self, source: &Source) -> Result<(), Error> {
        let statements = statements::statements(source)?;
        self.file = File::default();
        self.enter_section(".text", "");
        self.block(&statements, 0)?;
        if let Some((_, brace)) = &self.file.bundle {
            return Err(Problem::Unclosed("{").at(brace));
        }
        statements
            .last()
            .map_or(Ok(()), |last| self.symbols.end_file().map_err(|problem| problem.at(&last.place)))
    }

    /// Assembles a file, or one expansion of a macro or a repeat.
    fn block(&mut self, mut statements: &[Statement], depth: usize) -> Result<(), Error> {
        let mut conditions: Vec<Condition> = Vec::new();
        while let [Statement { text, place }, rest @ ..] = statements {
            statements = rest;
            let (word, text_after) = first_word(text);
            let here = |problem: Problem| problem.at(place);
            self.spend(1, 0).map_err(here)?;
            if self.conditional(word, text_after, place, &mut conditions).map_err(here)?
                || conditions.last().is_some_and(|condition| !condition.holds)
            {
                continue;
            }
            match word {
                _ if text_after == ":" => {
                    self.symbols.define(word, self.here().into(), true).map_err(here)?
                }
                ".exitm" if depth > 0 => return Ok(()),
                ".macro" => {
                    let body =
                        take_body(&mut statements, &[".macro"], ".endm").ok_or(Problem::Unclosed(".macro"));
                    self.define_macro(text_after, body.map_err(here)?).map_err(here)?;
                }
                ".rept" | ".irp" => {
                    let body = take_body(&mut statements, &[".rept", ".irp"], ".endr");
                    let body = body.ok_or(Problem::Unclosed(".rept")).map_err(here)?;
                    self.repeat(word, text_after, body, place, depth)?;
                }
                _ => match self.file.macros.get(word).cloned() {
                    Some(called) => {
                        self.file.macro_calls += 1;
                        self.expand(&called.body, &called.bind(text_after).map_err(here)?, place, depth)?;
                    }
                    None => self.statement(word, text_after, place).map_err(here)?,
                },
            }
        }
        conditions.last().map_or(Ok(()), |open| Err(Problem::Unclosed(".if").at(&open.place)))
    }

    fn spend(&mut self, statements: usize, bytes: usize) -> Result<(), Problem> {
        (self.statements, self.text_bytes) = (self.statements + statements, self.text_bytes + bytes);
        if self.statements > limits::STATEMENTS || self.text_bytes > limits::TEXT_BYTES {
            Err(Problem::TooLong)
        } else {
            Ok(())
        }
    }

    /// Deals with `.if` and its kin, and returns whether `word` was one.
    fn conditional(
        &mut self,
        word: &str,
        text: &str,
        place: &Arc<Place>,
        open: &mut Vec<Condition>,
    ) -> Result<bool, Problem> {
        match (word, open.last_mut()) {
            (".else" | ".elseif" | ".endif", None) => return Err(Problem::Unopened(word.to_owned())),
            (".endif", _) => _ = open.pop(),
            (".else" | ".elseif", Some(last)) => {
                last.holds = !last.is_settled && (word == ".else" || self.holds(".if", text)?);
                last.is_settled |= last.holds;
            }
            (_, outer) if word.starts_with(".if") => {
                let is_skipped = outer.is_some_and(|outer| !outer.holds);
                let holds = !is_skipped && self.holds(word, text)?;
                open.push(Condition { place: place.clone(), holds, is_settled: is_skipped || holds });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn holds(&mut self, word: &str, text: &str) -> Result<bool, Problem> {
        let are_same = || {
            let (first, second) =
                text.split_once(',').ok_or_else(|| Problem::expected("two texts and a comma", text))?;
            Ok(macros::without_quotes(first.trim()) == macros::without_quotes(second.trim()))
        };
        Ok(match word {
            ".ifc" | ".ifeqs" => are_same()?,
            ".ifnc" | ".ifnes" => !are_same()?,
            ".ifb" => text.is_empty(),
            ".ifnb" => !text.is_empty(),
            ".ifdef" => self.symbols.is_defined(text),
            ".ifndef" => !self.symbols.is_defined(text),
            ".if" | ".ifne" => self.constant(text)? != 0,
            ".ifeq" => self.constant(text)? == 0,
            ".iflt" => self.constant(text)? < 0,
            ".ifle" => self.constant(text)? <= 0,
            ".ifgt" => self.constant(text)? > 0,
            ".ifge" => self.constant(text)? >= 0,
            _ => return Err(Problem::unknown("directive", word)),
        })
    }

    fn define_macro(&mut self, heading: &str, body: &[Statement]) -> Result<(), Problem> {
        let new = Macro::new(heading, body)?;
        let old = self.file.macros.insert(new.name.clone(), new.into());
        old.map_or(Ok(()), |old| Err(Problem::Redefined(old.name.clone())))
    }

    fn repeat(
        &mut self,
        word: &str,
        text: &str,
        body: &[Statement],
        place: &Arc<Place>,
        depth: usize,
    ) -> Result<(), Error> {
        if word == ".rept" {
            let trips = self.count(text, limits::STATEMENTS).map_err(|problem| problem.at(place))?;
            return (0..trips).try_for_each(|_| self.expand(body, &[], place, depth));
        }
        let (name, mut values) = macros::first_argument(text);
        while !values.is_empty() {
            let value;
            (value, values) = macros::first_argument(values);
            self.expand(body, &[(name, macros::without_quotes(value))], place, depth)?;
        }
        Ok(())
    }

    fn expand(
        &mut self,
        body: &[Statement],
        bound: &[(&str, &str)],
        call: &Arc<Place>,
        depth: usize,
    ) -> Result<(), Error> {
        if depth == limits::MACRO_DEPTH {
            return Err(Problem::TooDeep.at(call));
        }
        self.spend(1, 0).map_err(|problem| problem.at(call))?;
        let mut expanded = Vec::new();
        for Statement { text, place } in body {
            let place = Arc::new(Place { called_from: Some(call.clone()), ..Place::clone(place) });
            let text = macros::substitute(text, bound, self.file.macro_calls)
                .map_err(|problem| problem.at(&place))?;
            self.spend(0, text.len()).map_err(|problem| problem.at(&place))?;
            statements::split(&text, &place, &mut expanded);
        }
        self.block(&expanded, depth + 1)
    }

    fn statement(&mut self, word: &str, text: &str, place: &Arc<Place>) -> Result<(), Problem> {
        match (word, text) {
            ("", "{") => match self.file.bundle.replace((Vec::new(), place.clone())) {
                Some(_) => Err(Problem::Bundle("the one before it is still open")),
                None => Ok(()),
            },
            ("", "}") => {
                let (mut bundle, _) = self.file.bundle.take().ok_or(Problem::Unopened("}".to_owned()))?;
                section::arrange(&mut bundle, self.here().number as usize, self.file.optimises)?;
                self.emit(Item::Code(bundle))
            }
            ("", _) => Err(Problem::expected("an instruction, a directive or a label", text)),
            _ if text.starts_with('=') => self.set(word, &text[1..]),
            _ if word.starts_with('.') => self.directive(word, text, place),
            _ => self.instruction(&word.to_ascii_lowercase(), text, place),
        }
    }

    fn instruction(&mut self, mnemonic: &str, text: &str, place: &Arc<Place>) -> Result<(), Problem> {
        let unmodelled = isa::unmodelled(mnemonic).or(self.file.is_supervisor.then_some("the supervisor"));
        let refusal = unmodelled.map(|part| Fault::Unmodelled { name: mnemonic.to_owned(), part });
        let instructions = match refusal {
            // Only the size of such code matters, and that of `ldconst` depends on its value.
            Some(refusal) if mnemonic != "ldconst" => vec![Err(refusal)],
            _ => self
                .parse(mnemonic, text)?
                .into_iter()
                .map(|one| refusal.clone().map_or(Ok(one), Err))
                .collect(),
        };
        for instruction in instructions {
            match &mut self.file.bundle {
                Some((bundle, _)) => bundle.push((instruction, place.clone())),
                None => self.emit(Item::Code(vec![(instruction, place.clone())]))?,
            }
        }
        Ok(())
    }

    fn parse(&mut self, mnemonic: &str, text: &str) -> Result<Vec<Pending>, Problem> {
        let written = |text: &str| match text.strip_prefix('$') {
            Some(register) => Written::parse_register(register),
            None => self.expression(text).map(Written::Number),
        };
        let operands: Vec<_> = operands(text).into_iter().map(written).collect::<Result<_, _>>()?;
        match (mnemonic, operands.as_slice()) {
            ("ldconst", [to, Written::Number(value)]) => {
                instruction::load_constant(to, value, self.value(value).and_then(Value::constant).ok())
            }
            _ => Ok(vec![Pending::new(mnemonic, operands)?]),
        }
    }

    fn emit(&mut self, item: Item) -> Result<(), Problem> {
        let section = &mut self.sections[self.file.section];
        if self.file.bundle.is_some() {
            return Err(Problem::Bundle("it may hold only instructions"));
        } else if let Item::Code(_) = item {
            section.is_code = true;
            if !section.len.is_multiple_of(4) {
                return Err(Problem::Misplaced);
            }
        }
        self.section_bytes += section.push(item);
        if self.section_bytes > limits::SECTION_BYTES { Err(Problem::TooLarge) } else { Ok(()) }
    }

    fn here(&self) -> Value {
        Value { section: Some(self.file.section), ..(self.sections[self.file.section].len as i64).into() }
    }

    fn expression(&mut self, text: &str) -> Result<Expression, Problem> {
        let here = self.here();
        Expression::parse(text, &mut self.symbols, here)
    }

    /// An expression's value, as far as it is known yet.
    fn value(&self, expression: &Expression) -> Result<Value, Problem> {
        expression.evaluate(&self.symbols, &mut |value| value)
    }

    fn constant(&mut self, text: &str) -> Result<i64, Problem> {
        let expression = self.expression(text)?;
        self.value(&expression)?.constant()
    }

    fn count(&mut self, text: &str, most: usize) -> Result<usize, Problem> {
        let value = self.constant(text)?;
        let count = usize::try_from(value).ok().filter(|count| *count <= most);
        count.ok_or_else(|| Problem::Range { value, wanted: format!("from 0 to {most}") })
    }
}

/// Takes the statements up to the `close` that matches an opening which has just been read.
fn take_body<'s>(statements: &mut &'s [Statement], opens: &[&str], close: &str) -> Option<&'s [Statement]> {
    let mut depth = 1;
    let end = statements.iter().position(|statement| {
        let (word, _) = first_word(&statement.text);
        depth += i32::from(opens.contains(&word)) - i32::from(word == close);
        depth == 0
    })?;
    let body = &statements[..end];
    *statements = &statements[end + 1..];
    Some(body)
}
