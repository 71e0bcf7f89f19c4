//! Checks copies, and lets adjacent independent ones share an exchange.

use rustc_hash::FxHashMap;

use super::segments::{FEW_SEGMENTS, busiest_middle_last};
use super::{Compiler, Effect, Scope, Uses};
use crate::error::StepProblem;
use crate::tensor::Piece;
use crate::tensor::block::Block;
use crate::tensor::footprint::Footprint;
use crate::timing::exchange::{Alike, Traffic};
use crate::{Error, Graph, Result, StepKind, Tensor};

/// Adjacent copies that are waiting to share an exchange.
#[derive(Default)]
pub(super) struct PendingCopies {
    names: Vec<String>,
    copies: Vec<(Tensor, Tensor)>,
    read: FxHashMap<usize, Footprint>,
    written: FxHashMap<usize, Footprint>,
}

impl Compiler<'_> {
    /// Checks a tensor that a step reads or writes whole.
    pub(super) fn check(&self, label: &str, tensor: &Tensor, writes: bool) -> Result<()> {
        self.graph.check_owns(tensor)?;
        let mut written = FxHashMap::default();
        for piece in &tensor.pieces {
            self.graph.layout(piece.variable)?;
            let variable = &self.graph.variables[piece.variable];
            let problem = if !writes {
                continue;
            } else if variable.constant.is_some() {
                StepProblem::WritesConstant(variable.name.clone())
            } else if let Some(element) = footprint(self.graph, &mut written, piece).insert_new(&piece.block)
            {
                StepProblem::WritesTwice { variable: variable.name.clone(), element }
            } else {
                continue;
            };
            return Err(Error::Step { step: self.path(label), problem });
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, from: &Tensor, to: &Tensor) -> Result<()> {
        self.check("copy", from, false)?;
        self.check("copy", to, true)?;
        let sizes = [from, to].map(|tensor| (tensor.dtype(), tensor.len()));
        if sizes[0] != sizes[1] {
            return Err(Error::Step {
                step: self.path("copy"),
                problem: StepProblem::Mismatch { from: sizes[0], to: sizes[1] },
            });
        } else if from.pieces == to.pieces {
            return Ok(());
        }
        let touches = |footprints: &mut FxHashMap<usize, Footprint>, tensor: &Tensor| {
            tensor.pieces.iter().any(|piece| {
                footprints
                    .get_mut(&piece.variable)
                    .is_some_and(|known| known.first_inside(&piece.block).is_some())
            })
        };
        let PendingCopies { read, written, names, .. } = &mut self.pending;
        // Copies of different operations stay apart, so that each is charged its own.
        if names.first() != self.names.first()
            || touches(written, from)
            || touches(written, to)
            || touches(read, to)
        {
            self.flush_copies()?;
        }
        let PendingCopies { read, written, names, copies } = &mut self.pending;
        if copies.is_empty() {
            names.clone_from(&self.names);
        }
        from.pieces.iter().for_each(|piece| footprint(self.graph, read, piece).insert(&piece.block));
        to.pieces.iter().for_each(|piece| footprint(self.graph, written, piece).insert(&piece.block));
        copies.push((from.clone(), to.clone()));
        Ok(())
    }

    pub(super) fn flush_copies(&mut self) -> Result<()> {
        let PendingCopies { names, copies, .. } = std::mem::take(&mut self.pending);
        if copies.is_empty() {
            return Ok(());
        }
        let (mut traffic, mut uses) = (Traffic::new(&self.graph.fabric), Uses::default());
        let probed = if self.scope == Scope::Probe { self.telling_tiles(&copies)? } else { None };
        self.probed.extend(probed.into_iter().flatten());
        for (from, to) in &copies {
            route(self.graph, &mut traffic, [from, to], |tile| {
                probed.is_none_or(|probed| probed.contains(&tile))
            })?;
            from.pieces.iter().for_each(|piece| uses.add(piece, true, false));
            to.pieces.iter().for_each(|piece| uses.add(piece, false, true));
        }
        let first = self.steps.len();
        let current = std::mem::replace(&mut self.names, names);
        self.moves("copy", &traffic.price())?;
        self.names = current;
        let last = self.steps.len() - 1;
        let step = self.steps[first..]
            .iter_mut()
            .find(|step| step.kind != StepKind::Sync)
            .expect("a copy moves something");
        (step.effect, step.uses, step.needs_until) = (Effect::Copies(copies), uses, last);
        Ok(())
    }

    /// The tiles at which a probe sees `copies` arrive, unless they are so few that it looks at all.
    fn telling_tiles(&self, copies: &[(Tensor, Tensor)]) -> Result<Option<[usize; 3]>> {
        let mut loads = vec![0; self.graph.target().total_tiles()];
        for piece in copies.iter().flat_map(|(_, to)| &to.pieces) {
            let layout = self.graph.layout(piece.variable)?;
            layout.positions(&piece.block, &mut |positions, _, _| {
                layout.for_each_holder(&positions, |stretch, _, held| loads[stretch.tile] += held.len())
            });
        }
        Ok(busiest_middle_last(&loads)
            .filter(|_| loads.iter().filter(|&&load| load > 0).count() > FEW_SEGMENTS))
    }
}

fn footprint<'f>(
    graph: &Graph,
    footprints: &'f mut FxHashMap<usize, Footprint>,
    piece: &Piece,
) -> &'f mut Footprint {
    footprints.entry(piece.variable).or_insert_with(|| Footprint::new(graph.variables[piece.variable].len))
}

/// Moves each element of `from` to its place in `to`, if that is on a tile that is `wanted`.
fn route<'g>(
    graph: &'g Graph,
    traffic: &mut Traffic<'g>,
    [from, to]: [&Tensor; 2],
    wanted: impl Fn(usize) -> bool,
) -> Result<()> {
    let mut outcome = Ok(());
    for piece in &to.pieces {
        let (layout, start) = (graph.layout(piece.variable)?, piece.end - piece.block.len());
        let len = graph.variables[piece.variable].len;
        layout.for_each_part(&piece.block, &wanted, |tile, places| {
            let mut landing = layout.address(piece.block.nth(places.offset)).1;
            let is_last = piece.block.nth(places.last()) + 1 == len;
            let places = Block { offset: places.offset + start, dims: places.dims };
            from.select(&places, &mut |variable, block| {
                match graph.held(variable) {
                    Ok(held) => traffic.add((held, &block), (tile, landing), false, is_last, Alike::ALONE),
                    Err(error) => outcome = Err(error),
                }
                landing += block.len();
            });
        });
    }
    outcome
}
