//! Parts of a graph that can be thrown away, or made again for other tensors at next to no cost.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::compute_set::Vertices;
use crate::{ComputeSet, Graph, Program, Tensor};

/// The variables and compute sets that were added during one [`Graph::record`].
#[derive(Debug)]
pub struct Fragment {
    graph: u32,
    variables: Range<usize>,
    sets: Range<usize>,
}

/// Gives the tensors and programs of a [duplicate](Graph::duplicate), from those of its original.
pub struct Renaming<'f> {
    original: &'f Fragment,
    first_variable: usize,
    first_set: usize,
    swaps: FxHashMap<usize, usize>,
}

impl Graph {
    /// Lets `build` add to the graph, and says what it added.
    pub fn record<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> (Fragment, T) {
        let (variables, sets) = (self.variables.len(), self.compute_sets.len());
        let outcome = build(self);
        let (variables, sets) = (variables..self.variables.len(), sets..self.compute_sets.len());
        (Fragment { graph: self.id, variables, sets }, outcome)
    }

    /// Empties a fragment.
    ///
    /// The numbers of its variables are never given out again, so a tensor that outlives it names a variable with
    /// no mapping, and any use of it is an error.
    ///
    /// # Panics
    /// If it belongs to another graph.
    pub fn discard(&mut self, fragment: Fragment) {
        assert_eq!(fragment.graph, self.id, "the fragment belongs to another graph");
        self.variables[fragment.variables].iter_mut().for_each(|variable| variable.clear());
        for set in &mut self.compute_sets[fragment.sets] {
            self.size -= std::mem::take(set).size;
        }
    }

    /// Vouches that the equal vertices of a fragment behave alike, which saves each run its spot check of them.
    ///
    /// # Panics
    /// If it belongs to another graph.
    pub fn vouch_for(&mut self, fragment: &Fragment) {
        assert_eq!(fragment.graph, self.id, "the fragment belongs to another graph");
        self.compute_sets[fragment.sets.clone()].iter_mut().for_each(|set| set.twins.clear());
    }

    /// Lets `attempt` add to the graph, then [discards](Self::discard) what it added.
    pub fn trial<T>(&mut self, attempt: impl FnOnce(&mut Self) -> T) -> T {
        let (fragment, outcome) = self.record(attempt);
        self.discard(fragment);
        outcome
    }

    /// Adds a fragment again, with variables of its own, and with the second tensor of each swap in place of the
    /// first. The two share their arrays, and what the compiler makes of them.
    ///
    /// `None` unless each pair is the same view of variables that agree in type, mapping and any constant values.
    pub fn duplicate<'f>(
        &mut self,
        original: &'f Fragment,
        swaps: &[(&Tensor, &Tensor)],
    ) -> Option<Renaming<'f>> {
        let (first_variable, first_set) = (self.variables.len(), self.compute_sets.len());
        let renaming = Renaming { original, first_variable, first_set, swaps: self.match_variables(swaps)? };
        let again = |set: &Vertices| {
            let variables = Vec::from_iter(set.variables.iter().map(|&old| renaming.variable(old)));
            let slots: FxHashMap<_, _> = variables.iter().copied().zip(0..).collect();
            // The proof that the set has no races takes its slots to be different variables.
            let is_distinct = slots.len() == variables.len();
            is_distinct.then(|| Vertices {
                name: set.name.clone(),
                arrays: set.arrays.clone(),
                variables,
                slots,
                twins: Default::default(),
                size: 0,
            })
        };
        let sets = self.compute_sets.get(original.sets.clone()).filter(|_| original.graph == self.id)?;
        let sets: Vec<_> = sets.iter().map(again).collect::<Option<_>>()?;
        self.compute_sets.extend(sets);
        self.variables.extend_from_within(original.variables.clone());
        Some(renaming)
    }

    fn match_variables(&self, swaps: &[(&Tensor, &Tensor)]) -> Option<FxHashMap<usize, usize>> {
        let mut matched = FxHashMap::default();
        for (old, new) in swaps.iter().filter(|(old, new)| old.graph == self.id && new.graph == self.id) {
            matched.extend(old.pieces.iter().zip(&new.pieces).map(|(old, new)| (old.variable, new.variable)));
        }
        let is_alike = |(&old, &new): (&usize, &usize)| {
            self.variables[old].constant == self.variables[new].constant
                && self.layout(old).is_ok_and(|layout| self.layout(new) == Ok(layout))
        };
        let is_same_view = |&(old, new): &(&Tensor, &Tensor)| {
            old.renumbered(|old| matched.get(&old).copied().unwrap_or(old)) == *new
        };
        let is_one_to_one = FxHashSet::from_iter(matched.values()).len() == matched.len();
        (is_one_to_one && swaps.iter().all(is_same_view) && matched.iter().all(is_alike)).then_some(matched)
    }
}

impl Renaming<'_> {
    fn variable(&self, old: usize) -> usize {
        if self.original.variables.contains(&old) {
            return self.first_variable + (old - self.original.variables.start);
        }
        self.swaps.get(&old).copied().unwrap_or(old)
    }

    /// The duplicate's counterpart of a tensor.
    pub fn tensor(&self, tensor: &Tensor) -> Tensor {
        tensor.renumbered(|old| if tensor.graph == self.original.graph { self.variable(old) } else { old })
    }

    /// The duplicate's counterpart of a program.
    pub fn program(&self, program: &Program) -> Program {
        let inner = |program: &Program| Box::new(self.program(program));
        match program {
            Program::Sequence(all) => {
                Program::Sequence(all.iter().map(|program| self.program(program)).collect())
            }
            Program::Named(name, body) => Program::Named(name.clone(), inner(body)),
            &Program::Execute(ComputeSet { graph, index })
                if graph == self.original.graph && self.original.sets.contains(&index) =>
            {
                Program::Execute(ComputeSet {
                    graph,
                    index: self.first_set + (index - self.original.sets.start),
                })
            }
            Program::Execute(set) => Program::Execute(*set),
            Program::Copy(from, to) => Program::Copy(self.tensor(from), self.tensor(to)),
            Program::Repeat(count, body) => Program::Repeat(*count, inner(body)),
            Program::If { condition, then, otherwise } => Program::If {
                condition: self.tensor(condition),
                then: inner(then),
                otherwise: inner(otherwise),
            },
            &Program::While { ref condition, ref body, expected_trips } => {
                Program::While { condition: self.tensor(condition), body: inner(body), expected_trips }
            }
            Program::FromHost(name, tensor) => Program::FromHost(name.clone(), self.tensor(tensor)),
            Program::ToHost(name, tensor) => Program::ToHost(name.clone(), self.tensor(tensor)),
        }
    }
}
