//! Macros: their parameters, the arguments of a call, and substitution.

use super::statements::{Statement, first_word, is_name_part, unquoted};
use crate::asm::{Problem, limits};

pub(super) struct Macro {
    pub(super) name: String,
    parameters: Vec<Parameter>,
    pub(super) body: Vec<Statement>,
}

struct Parameter {
    name: String,
    default: String,
    is_required: bool,
    takes_rest: bool,
}

/// The first argument in `text`, and the rest. A comma ends one, and so does a space that is beside no operator.
pub(super) fn first_argument(text: &str) -> (&str, &str) {
    let is_operator = |c| "+-~/*=|^&!<>".contains(c);
    let (mut depth, mut was_space) = (0, None);
    let ends = |&(at, c): &(usize, char)| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        let follows_space = c.is_whitespace() && was_space.replace(at + c.len_utf8()) == Some(at);
        let joins = || {
            text[..at].ends_with(|c| is_operator(c) || c == '$')
                || text[at..].trim_start().starts_with(is_operator)
        };
        depth <= 0 && (c == ',' || c.is_whitespace() && !follows_space && !joins())
    };
    let (argument, rest) = text.split_at(unquoted(text).find(ends).map_or(text.len(), |(at, _)| at));
    (argument.trim(), rest.trim_start().strip_prefix(',').unwrap_or(rest).trim_start())
}

pub(super) fn without_quotes(text: &str) -> &str {
    text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
}

impl Macro {
    /// `heading` is what follows `.macro`.
    pub(super) fn new(heading: &str, body: &[Statement]) -> Result<Self, Problem> {
        let (name, rest) = first_word(heading);
        let (mut rest, mut parameters) = (rest.trim_start_matches(',').trim_start(), Vec::new());
        while !rest.is_empty() {
            let declaration;
            (declaration, rest) = first_argument(rest);
            let (declaration, default) = declaration.split_once('=').unwrap_or((declaration, ""));
            let (name, kind) = first_word(declaration);
            if name.is_empty() || !["", ":req", ":vararg"].contains(&kind) || parameters.len() == 256 {
                return Err(Problem::expected("one of at most 256 parameters", declaration));
            }
            let (name, default) = (name.to_owned(), without_quotes(default.trim()).to_owned());
            parameters.push(Parameter {
                name,
                default,
                is_required: kind == ":req",
                takes_rest: kind == ":vararg",
            });
        }
        if name.is_empty() {
            return Err(Problem::expected("the macro's name", heading));
        }
        Ok(Self { name: name.to_owned(), parameters, body: body.to_vec() })
    }

    /// Each parameter's name and value, in a call with these arguments.
    pub(super) fn bind<'m>(&'m self, mut arguments: &'m str) -> Result<Vec<(&'m str, &'m str)>, Problem> {
        let refuse = |problem| Err(Problem::MacroCall { name: self.name.clone(), problem });
        let mut bound: Vec<_> = self.parameters.iter().map(|one| (&*one.name, &*one.default)).collect();
        let mut position = 0;
        while !arguments.is_empty() {
            let (word, rest) = first_word(arguments);
            if let Some(named) = bound.iter().position(|(name, _)| *name == word)
                && let Some(value) = rest.strip_prefix('=').filter(|value| !value.starts_with('='))
            {
                (position, arguments) = (named, value.trim_start());
            }
            let value;
            (value, arguments) = match self.parameters.get(position) {
                None => return refuse(format!("takes at most {} arguments", bound.len())),
                Some(parameter) if parameter.takes_rest => (arguments, ""),
                Some(_) => first_argument(arguments),
            };
            if !value.is_empty() {
                bound[position].1 = without_quotes(value);
            }
            position += 1;
        }
        match self.parameters.iter().zip(&bound).find(|(one, (_, value))| one.is_required && value.is_empty())
        {
            Some((missing, _)) => refuse(format!("needs a value for `{}`", missing.name)),
            None => Ok(bound),
        }
    }
}

/// `text` with each `\name` replaced by its value, `\@` by the number of the call, and `\()` by nothing.
pub(super) fn substitute(text: &str, bound: &[(&str, &str)], call: usize) -> Result<String, Problem> {
    let mut pieces = text.split('\\');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (word, rest) = piece.split_at(piece.find(|c| !is_name_part(c)).unwrap_or(piece.len()));
        if let Some((_, value)) = bound.iter().find(|(name, _)| *name == word) {
            result.extend([value, rest]);
        } else if let Some(rest) = piece.strip_prefix('@') {
            result.extend([&call.to_string(), rest]);
        } else {
            result.extend(piece.strip_prefix("()").map_or(["\\", piece], |rest| ["", rest]));
        }
        if result.len() > limits::TEXT_BYTES {
            return Err(Problem::TooLong);
        }
    }
    Ok(result)
}
