//! Proves that the vertices of a compute set can run in any order.

use rustc_hash::FxHashMap;

use super::set::CompiledSet;
use super::wiring::Member;
use crate::tensor::Piece;
use crate::tensor::footprint::Footprint;
use crate::{Fault, Graph, Result};

/// A word of which a field writes only one half: its variable, tile and address; the element; the run and field.
pub(super) type SharedWord = ((usize, usize, usize), usize, usize, &'static str);

impl CompiledSet<'_> {
    /// The engine's threads rely on this: no element that one field writes is in any other.
    pub(super) fn check_races(&self, graph: &Graph, mut shared_words: Vec<SharedWord>) -> Result<()> {
        let name = |variable: usize| graph.variables[variable].name.clone();
        let describe = |member: Member, field| {
            format!(
                "field `{field}` of vertex `{}` on tile {}",
                self.vertex(member.class).name(),
                member.tile
            )
        };
        let writes = || self.all_pieces(|field| field.role.writes());
        let writer_of = |variable: usize, element: usize| {
            let holds = |piece: &Piece| {
                let mut found = false;
                piece.block.for_each_run(|run| found |= run.contains(&element));
                found
            };
            let writer = writes().find(|(_, _, piece)| piece.variable == variable && holds(piece));
            writer.map(|(member, field, _)| describe(member, field.name)).unwrap_or_default()
        };
        let mut written: FxHashMap<usize, Footprint> = FxHashMap::default();
        for (member, field, Piece { variable, block, .. }) in writes() {
            let footprint =
                written.entry(variable).or_insert_with(|| Footprint::new(graph.variables[variable].len));
            if let Some(element) = footprint.insert_new(&block) {
                let other = writer_of(variable, element);
                let fault = Fault::VerticesWriteOneWord { variable: name(variable), element, other };
                return Err(self.error(member.tile, member.class, Some(field.name), fault));
            }
        }
        if self.uses.reads.iter().any(|variable| written.contains_key(variable)) {
            for (member, field, Piece { variable, block, .. }) in
                self.all_pieces(|field| !field.role.writes())
            {
                if let Some(element) =
                    written.get_mut(&variable).and_then(|footprint| footprint.first_inside(&block))
                {
                    let other = writer_of(variable, element);
                    let fault = Fault::VertexReadsWrite { variable: name(variable), element, other };
                    return Err(self.error(member.tile, member.class, Some(field.name), fault));
                }
            }
        }
        shared_words.sort_unstable();
        match shared_words.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(&[(_, _, first, first_field), ((variable, ..), element, second, field)]) => {
                let [first, second] =
                    [first, second].map(|run| self.wiring.first_member(&self.wiring.runs[run]));
                let other = describe(first, first_field);
                let fault = Fault::VerticesWriteOneWord { variable: name(variable), element, other };
                Err(self.error(second.tile, second.class, Some(field), fault))
            }
            _ => Ok(()),
        }
    }
}
