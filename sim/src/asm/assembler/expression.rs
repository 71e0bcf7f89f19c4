//! Expressions, with GNU's precedence.

use super::statements::first_word;
use super::symbols::{SymbolId, Symbols};
use crate::asm::{Problem, limits};

/// A number, or an offset in a section that has no address yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value {
    pub(super) section: Option<usize>,
    pub(super) number: i64,
    /// If the number is the bits of a float, the one that is its sign.
    pub(super) float_sign: Option<u8>,
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self { section: None, number, float_sign: None }
    }
}

/// An operator's text, how tightly it binds, and what it gives unless it divides by zero.
type Operator = (&'static str, u8, fn(i64, i64) -> Option<i64>);

/// Longer texts come first. A comparison that holds gives -1.
const OPERATORS: [Operator; 19] = [
    ("||", 1, |x, y| Some((x != 0 || y != 0).into())),
    ("&&", 2, |x, y| Some((x != 0 && y != 0).into())),
    ("==", 3, |x, y| Some(-i64::from(x == y))),
    ("!=", 3, |x, y| Some(-i64::from(x != y))),
    ("<>", 3, |x, y| Some(-i64::from(x != y))),
    ("<=", 3, |x, y| Some(-i64::from(x <= y))),
    (">=", 3, |x, y| Some(-i64::from(x >= y))),
    ("<<", 6, |x, y| Some(x.unbounded_shl(y as u32))),
    (">>", 6, |x, y| Some((x as u64).unbounded_shr(y as u32) as i64)),
    ("<", 3, |x, y| Some(-i64::from(x < y))),
    (">", 3, |x, y| Some(-i64::from(x > y))),
    ("+", 4, |x, y| Some(x.wrapping_add(y))),
    ("-", 4, |x, y| Some(x.wrapping_sub(y))),
    ("|", 5, |x, y| Some(x | y)),
    ("^", 5, |x, y| Some(x ^ y)),
    ("&", 5, |x, y| Some(x & y)),
    ("*", 6, |x, y| Some(x.wrapping_mul(y))),
    ("/", 6, |x, y| (y != 0).then(|| x.wrapping_div(y))),
    ("%", 6, |x, y| (y != 0).then(|| x.wrapping_rem(y))),
];

/// The operators that make sense on a float's bits. What they give is an integer.
const BITWISE: [&str; 5] = ["<<", ">>", "|", "^", "&"];

#[derive(Clone, Copy)]
enum Term {
    Value(Value),
    Symbol(SymbolId),
    Unary(fn(Value) -> Result<Value, Problem>),
    Binary(&'static Operator),
}

/// Terms in postfix order.
#[derive(Clone)]
pub(super) struct Expression(Vec<Term>);

impl From<Value> for Expression {
    fn from(value: Value) -> Self {
        Self(vec![Term::Value(value)])
    }
}

impl Expression {
    /// `here` is the value of `.`.
    pub(super) fn parse(text: &str, symbols: &mut Symbols, here: Value) -> Result<Self, Problem> {
        let mut parser = Parser { rest: text.trim(), terms: Vec::new(), symbols, here };
        parser.binary(0, 0)?;
        if parser.rest.is_empty() {
            Ok(Self(parser.terms))
        } else {
            Err(Problem::expected("an operator", parser.rest))
        }
    }

    /// The negative of its bits as an integer, even if they are a float's.
    pub(super) fn negated(mut self) -> Self {
        self.0.push(Term::Unary(|x| Ok(x.constant()?.wrapping_neg().into())));
        self
    }

    /// Its value. `place` may give an offset in a section its address.
    pub(super) fn evaluate(
        &self,
        symbols: &Symbols,
        place: &mut dyn FnMut(Value) -> Value,
    ) -> Result<Value, Problem> {
        // Symbols that each use the next one twice would otherwise take for ever.
        let mut lookups = limits::EXPRESSION_DEPTH.pow(2);
        self.evaluate_within(symbols, place, 0, &mut lookups)
    }

    fn evaluate_within(
        &self,
        symbols: &Symbols,
        place: &mut dyn FnMut(Value) -> Value,
        depth: usize,
        lookups: &mut usize,
    ) -> Result<Value, Problem> {
        let mut stack: Vec<Value> = Vec::new();
        for term in &self.0 {
            let mut pop = || stack.pop().expect("operands come before their operator");
            let value = match *term {
                Term::Value(value) => place(value),
                Term::Symbol(_) if depth == limits::EXPRESSION_DEPTH || *lookups == 0 => {
                    return Err(Problem::TooIntricate);
                }
                Term::Symbol(id) => {
                    *lookups -= 1;
                    symbols.definition(id)?.evaluate_within(symbols, place, depth + 1, lookups)?
                }
                Term::Unary(apply) => apply(pop())?,
                Term::Binary(&(text, _, apply)) => {
                    let (y, x) = (pop(), pop());
                    if x.float_sign.or(y.float_sign).is_some() && !BITWISE.contains(&text) {
                        return Err(Problem::FloatArithmetic(text));
                    }
                    let section = match (text, x.section, y.section) {
                        (_, None, None) => None,
                        ("+" | "-", section, None) | ("+", None, section) => section,
                        ("-", first, second) if first == second => None,
                        _ => return Err(Problem::NotConstant),
                    };
                    Value { section, ..apply(x.number, y.number).ok_or(Problem::DivisionByZero)?.into() }
                }
            };
            stack.push(value);
        }
        Ok(stack[0])
    }
}

impl Value {
    pub(super) fn constant(self) -> Result<i64, Problem> {
        if self.section.is_none() { Ok(self.number) } else { Err(Problem::NotConstant) }
    }

    fn negated(self) -> Result<Self, Problem> {
        let number = self.constant()?;
        Ok(Self {
            number: self.float_sign.map_or(number.wrapping_neg(), |sign| number ^ (1 << sign)),
            ..self
        })
    }
}

struct Parser<'p> {
    rest: &'p str,
    terms: Vec<Term>,
    symbols: &'p mut Symbols,
    here: Value,
}

impl Parser<'_> {
    fn takes(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    /// Parses operands joined by operators that bind more tightly than `outer`.
    fn binary(&mut self, outer: u8, depth: usize) -> Result<(), Problem> {
        self.operand(depth)?;
        while let Some(operator) = OPERATORS.iter().find(|(text, ..)| self.rest.starts_with(text))
            && operator.1 > outer
        {
            self.takes(operator.0);
            self.binary(operator.1, depth)?;
            self.terms.push(Term::Binary(operator));
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<(), Problem> {
        type Prefix = (&'static str, fn(Value) -> Result<Value, Problem>);
        const PREFIXES: [Prefix; 4] = [
            ("-", Value::negated),
            ("+", Ok),
            ("~", |x| Ok((!x.constant()?).into())),
            ("!", |x| match x.float_sign {
                Some(_) => Err(Problem::FloatArithmetic("!")),
                None => Ok(i64::from(x.constant()? == 0).into()),
            }),
        ];
        if depth > limits::EXPRESSION_DEPTH {
            return Err(Problem::TooIntricate);
        } else if self.takes("(") {
            self.binary(0, depth + 1)?;
            return if self.takes(")") { Ok(()) } else { Err(Problem::expected("`)`", self.rest)) };
        }
        let term = if let Some((value, is_finite, len)) = float(self.rest) {
            if !is_finite {
                return Err(Problem::float_overflow(&self.rest[..len]));
            }
            self.rest = self.rest[len..].trim_start();
            Term::Value(value)
        } else if let Some(&(_, apply)) = PREFIXES.iter().find(|(text, _)| self.takes(text)) {
            self.operand(depth + 1)?;
            Term::Unary(apply)
        } else {
            self.word()?
        };
        self.terms.push(term);
        Ok(())
    }

    fn word(&mut self) -> Result<Term, Problem> {
        let (word, rest) = first_word(self.rest);
        let local = |suffix| word.strip_suffix(suffix).and_then(|digits| digits.parse().ok());
        let term = match (word.chars().next(), local('b'), local('f')) {
            (None | Some('$'), ..) => return Err(Problem::expected("a number or a symbol", self.rest)),
            (_, Some(number), _) => Term::Symbol(self.symbols.numbered(number, false)),
            (_, _, Some(number)) => Term::Symbol(self.symbols.numbered(number, true)),
            (Some('0'..='9'), ..) => {
                Term::Value(integer(word).ok_or_else(|| Problem::expected("a number", word))?.into())
            }
            _ if word == "." => Term::Value(self.here),
            _ => Term::Symbol(self.symbols.named(word)),
        };
        self.rest = rest;
        Ok(term)
    }
}

fn integer(word: &str) -> Option<i64> {
    let word = word.to_ascii_lowercase();
    let (digits, radix) = match word.trim_end_matches(['u', 'l']).as_bytes() {
        [b'0', b'x', digits @ ..] => (digits, 16),
        [b'0', b'b', digits @ ..] => (digits, 2),
        digits @ [b'0', ..] => (digits, 8),
        digits => (digits, 10),
    };
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok().map(|number| number as i64)
}

/// The single, such as `1.5e3`, or the half, such as `1.0h`, that `text` starts with, whether it is finite, and the
/// length of its text.
fn float(text: &str) -> Option<(Value, bool, usize)> {
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let point = Some(digits(0)).filter(|&point| point > 0 && text[point..].starts_with('.'))?;
    let mut end = digits(point + 1);
    if text[end..].starts_with(['e', 'E']) {
        end = digits(end + 1 + usize::from(text[end + 1..].starts_with(['+', '-'])));
    }
    let value = |number, sign| Value { section: None, number, float_sign: Some(sign) };
    Some(if text[end..].starts_with('h') {
        let half = crate::nearest_f16(text[..end].parse().ok()?);
        (value(half.to_bits().into(), 15), half.is_finite(), end + 1)
    } else {
        let single: f32 = text[..end].parse().ok()?;
        (
            value(single.to_bits().into(), 31),
            single.is_finite(),
            end + usize::from(text[end..].starts_with('f')),
        )
    })
}
