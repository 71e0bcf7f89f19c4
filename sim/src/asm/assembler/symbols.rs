//! Labels and other symbols. Each file has its own, and shares those that it declares global.

use rustc_hash::FxHashMap;

use super::expression::Expression;
use crate::asm::Problem;

/// One definition of a name. A name that is set again gets a new one, so that earlier uses keep their value.
pub(super) type SymbolId = usize;

struct Symbol {
    name: String,
    definition: Option<Expression>,
    is_label: bool,
}

#[derive(Default)]
pub(super) struct Symbols {
    all: Vec<Symbol>,
    /// The names of the file in hand.
    names: FxHashMap<String, SymbolId>,
    /// For each numbered label of that file, the last one and the next.
    numbered: FxHashMap<(u64, bool), SymbolId>,
    /// The names that it shares, and whether each gives way to another file's.
    exported: FxHashMap<String, bool>,
    globals: FxHashMap<String, (SymbolId, bool)>,
}

impl Symbols {
    fn add(all: &mut Vec<Symbol>, name: String) -> SymbolId {
        all.push(Symbol { name, definition: None, is_label: false });
        all.len() - 1
    }

    pub(super) fn named(&mut self, name: &str) -> SymbolId {
        *self.names.entry(name.to_owned()).or_insert_with(|| Self::add(&mut self.all, name.to_owned()))
    }

    /// The label that `1f` or `1b` means.
    pub(super) fn numbered(&mut self, number: u64, is_ahead: bool) -> SymbolId {
        let name = || format!("{number}{}", if is_ahead { 'f' } else { 'b' });
        *self.numbered.entry((number, is_ahead)).or_insert_with(|| Self::add(&mut self.all, name()))
    }

    pub(super) fn is_defined(&self, name: &str) -> bool {
        self.names.get(name).is_some_and(|&id| self.all[id].definition.is_some())
    }

    pub(super) fn define(
        &mut self,
        name: &str,
        definition: Expression,
        is_label: bool,
    ) -> Result<(), Problem> {
        let id = if let (Ok(number), true) = (name.parse(), is_label) {
            let id = self.numbered(number, true);
            self.numbered.remove(&(number, true));
            self.numbered.insert((number, false), id);
            id
        } else {
            if self.is_defined(name)
                && self.names.remove(name).is_some_and(|old| is_label || self.all[old].is_label)
            {
                return Err(Problem::Redefined(name.to_owned()));
            }
            self.named(name)
        };
        (self.all[id].definition, self.all[id].is_label) = (Some(definition), is_label);
        Ok(())
    }

    pub(super) fn export(&mut self, name: &str, is_weak: bool) {
        *self.exported.entry(name.to_owned()).or_default() |= is_weak;
    }

    pub(super) fn end_file(&mut self) -> Result<(), Problem> {
        for (name, is_weak) in std::mem::take(&mut self.exported) {
            match self.globals.get(&name) {
                _ if !self.is_defined(&name) => {}
                Some((_, false)) if !is_weak => return Err(Problem::Redefined(name)),
                Some(_) if is_weak => {}
                _ => _ = self.globals.insert(name.clone(), (self.names[&name], is_weak)),
            }
        }
        self.names.clear();
        self.numbered.clear();
        Ok(())
    }

    pub(super) fn definition(&self, id: SymbolId) -> Result<&Expression, Problem> {
        let Symbol { name, definition, .. } = &self.all[id];
        let global = || self.all[self.globals.get(name)?.0].definition.as_ref();
        definition.as_ref().or_else(global).ok_or_else(|| Problem::Undefined(name.clone()))
    }

    /// A global of this name, or else the first file's own.
    pub(super) fn find(&self, name: &str) -> Option<&Expression> {
        let global = self.globals.get(name).map(|&(id, _)| &self.all[id]);
        global
            .into_iter()
            .chain(self.all.iter().filter(|symbol| symbol.name == name))
            .find_map(|symbol| symbol.definition.as_ref())
    }

    /// The labels that could be entries: the global ones, and those named as Poplar names them.
    pub(super) fn entries(&self) -> impl Iterator<Item = &str> {
        let is_entry = |name: &str| {
            name.starts_with("__runCodelet_") || matches!(self.globals.get(name), Some((_, false)))
        };
        self.all
            .iter()
            .filter(move |symbol| symbol.is_label && is_entry(&symbol.name))
            .map(|symbol| &*symbol.name)
    }
}
