//! Gives addresses to the sections that an entry can reach, and decodes their instructions.

use super::expression::{Expression, Value};
use super::instruction::Written;
use super::section::{Issued, Item, Section};
use super::symbols::Symbols;
use crate::asm::core::{BANK_BYTES, BASE, CODE_BYTES, Data, FETCH_AHEAD, Program, Step};
use crate::asm::{Error, Problem};

pub(super) fn link(sections: &[Section], symbols: &Symbols, entry: &str) -> Result<Program, Error> {
    let no_entry = || {
        let shared = |label: &str| label.bytes().zip(entry.bytes()).take_while(|(x, y)| x == y).count();
        let mut similar: Vec<_> = symbols.entries().map(str::to_owned).collect();
        similar.sort_by_key(|label| std::cmp::Reverse(shared(label)));
        Error::NoEntry { entry: entry.to_owned(), similar }
    };
    let start = symbols.find(entry).and_then(|start| start.evaluate(symbols, &mut |value| value).ok());
    let Some(Value { section: Some(first), number: offset, .. }) = start else { return Err(no_entry()) };
    let kept = reachable(sections, symbols, first);

    let (mut addresses, mut end) = (vec![0; sections.len()], BASE as usize);
    let mut place = |is_code: bool, end: &mut usize| {
        for &id in kept.iter().filter(|&&id| sections[id].is_code == is_code) {
            addresses[id] = end.next_multiple_of(sections[id].alignment);
            *end = addresses[id] + sections[id].len;
        }
    };
    place(true, &mut end);
    let code_bytes = end - BASE as usize;
    if code_bytes > CODE_BYTES as usize {
        return Err(Error::TooMuchCode(code_bytes));
    }
    // Data may not share a bank with instructions that are being fetched.
    end = (end + FETCH_AHEAD as usize).next_multiple_of(BANK_BYTES as usize);
    let data_start = end;
    place(false, &mut end);

    let mut value = |expression: &Expression| {
        let mut placed = |value: Value| {
            value.section.map_or(value, |id| value.number.wrapping_add(addresses[id] as i64).into())
        };
        expression.evaluate(symbols, &mut placed).map(|value| value.number)
    };
    let entry = (addresses[first] as u32).wrapping_add(offset as u32);
    let mut program = Program::new(entry, code_bytes, data_start as u32..end as u32);
    for &id in &kept {
        for (offset, item) in &sections[id].items {
            let address = (addresses[id] + offset) as u32;
            let bytes = match item {
                Item::Code(issued) => {
                    program.set(
                        address,
                        step(issued, address, &mut value)?,
                        issued.iter().map(|(_, place)| place.clone()),
                    );
                    continue;
                }
                Item::Number(number, bytes, place) => value(number)
                    .and_then(|number| narrowed(number, *bytes))
                    .map_err(|problem| problem.at(place))?,
                Item::Bytes(bytes) => bytes.clone(),
            };
            program.data.push(Data { address, bytes, is_writable: sections[id].is_writable });
        }
    }
    if program.index_of(entry).is_none() {
        return Err(no_entry());
    }
    program.finish()
}

/// The sections that `first` names, however indirectly, in the order of the source.
fn reachable(sections: &[Section], symbols: &Symbols, first: usize) -> Vec<usize> {
    let (mut is_reached, mut waiting) = (vec![false; sections.len()], vec![first]);
    while let Some(id) = waiting.pop() {
        if std::mem::replace(&mut is_reached[id], true) {
            continue;
        }
        // What cannot be evaluated is reported once there are addresses.
        let mut visit = |expression: &Expression| {
            _ = expression.evaluate(symbols, &mut |value| {
                waiting.extend(value.section);
                value.number.into()
            });
        };
        for (_, item) in &sections[id].items {
            match item {
                Item::Code(issued) => {
                    for operand in
                        issued.iter().flat_map(|(pending, _)| pending).flat_map(|pending| &pending.operands)
                    {
                        if let Written::Number(number) = operand {
                            visit(number);
                        }
                    }
                }
                Item::Number(number, ..) => visit(number),
                Item::Bytes(_) => {}
            }
        }
    }
    (0..sections.len()).filter(|&id| is_reached[id]).collect()
}

fn step(
    issued: &[Issued],
    address: u32,
    value: &mut dyn FnMut(&Expression) -> Result<i64, Problem>,
) -> Result<Step, Error> {
    let mut instructions = Vec::new();
    for (pending, place) in issued {
        match pending {
            Ok(pending) => instructions.push(pending.resolve(value).map_err(|problem| problem.at(place))?),
            Err(refusal) => return Ok(Step::refused(refusal.clone(), issued.len())),
        }
    }
    Step::new(&instructions, address).map_err(|problem| problem.at(&issued[0].1))
}

fn narrowed(value: i64, bytes: usize) -> Result<Vec<u8>, Problem> {
    match bytes == 8 || (-1..=1).contains(&(value >> (8 * bytes - 1))) {
        true => Ok(value.to_le_bytes()[..bytes].to_vec()),
        false => Err(Problem::Range { value, wanted: format!("a number of {} bits", 8 * bytes) }),
    }
}
