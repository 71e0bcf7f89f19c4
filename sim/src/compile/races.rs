//! Proves that the vertices of a compute set can run in any order.

use rustc_hash::FxHashMap;

use super::lowered::{Job, Lowered};
use crate::tensor::Piece;
use crate::tensor::footprint::Footprint;
use crate::{Fault, Graph, Result};

/// A word of which a field writes only one half: its variable, tile and address; the element; the job and field.
pub(super) type SharedWord = ((usize, usize, usize), usize, usize, &'static str);

impl Lowered<'_> {
    /// The engine's threads rely on this: no element that one field writes is in any other.
    pub(super) fn check_races(&self, graph: &Graph, mut shared_words: Vec<SharedWord>) -> Result<()> {
        let name = |variable: usize| graph.variables[variable].name.clone();
        let describe = |job: &Job, field| {
            format!("field `{field}` of vertex `{}` on tile {}", self.class(job).name, job.tile)
        };
        let writer_of = |variable: usize, element: usize| {
            let holds = |piece: &Piece| {
                let mut found = false;
                piece.block.for_each_run(|run| found |= run.contains(&element));
                found
            };
            let mut writers = self.all_pieces().filter(|(_, field, piece)| {
                field.role.writes() && piece.variable == variable && holds(piece)
            });
            writers.next().map(|(job, field, _)| describe(job, field.name)).unwrap_or_default()
        };
        let mut written: FxHashMap<usize, Footprint> = FxHashMap::default();
        for (job, field, Piece { variable, block, .. }) in
            self.all_pieces().filter(|(_, field, _)| field.role.writes())
        {
            let footprint =
                written.entry(*variable).or_insert_with(|| Footprint::new(graph.variables[*variable].len));
            if let Some(element) = footprint.insert_new(block) {
                let fault = Fault::VerticesWriteOneWord {
                    variable: name(*variable),
                    element,
                    other: writer_of(*variable, element),
                };
                return Err(self.error(job, Some(field.name), fault));
            }
        }
        for (job, field, Piece { variable, block, .. }) in
            self.all_pieces().filter(|(_, field, _)| !field.role.writes())
        {
            if let Some(element) =
                written.get_mut(variable).and_then(|footprint| footprint.first_inside(block))
            {
                let fault = Fault::VertexReadsWrite {
                    variable: name(*variable),
                    element,
                    other: writer_of(*variable, element),
                };
                return Err(self.error(job, Some(field.name), fault));
            }
        }
        shared_words.sort_unstable();
        match shared_words.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(&[(_, _, first, first_field), ((variable, ..), element, second, field)]) => {
                let fault = Fault::VerticesWriteOneWord {
                    variable: name(variable),
                    element,
                    other: describe(&self.jobs[first], first_field),
                };
                Err(self.error(&self.jobs[second], Some(field), fault))
            }
            _ => Ok(()),
        }
    }
}
