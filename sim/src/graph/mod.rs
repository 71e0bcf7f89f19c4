//! A graph, its variables and their mappings.

pub(crate) mod compute_set;
pub(crate) mod fragment;
mod notes;
pub(crate) mod program;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use rustc_hash::FxHashMap;

use crate::graph::compute_set::Vertices;
use crate::graph::notes::Notes;
use crate::shared::Shared;
use crate::tensor::Piece;
use crate::tensor::block::Block;
use crate::tensor::mapping::Layout;
use crate::timing::exchange::{Fabric, Held};
use crate::{
    DType, Error, HostTensor, MappingError, Part, Result, Series, Target, Tensor, TileMapping, element_count,
};

/// What a constant holds.
#[derive(Clone, PartialEq)]
pub(crate) enum Constant {
    Values(HostTensor),
    /// Each element's own position, which only a run with data spells out.
    Positions,
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) dtype: DType,
    pub(crate) len: usize,
    pub(crate) constant: Option<Constant>,
    /// Empty if the layout was made from a whole mapping at once.
    mapping: TileMapping,
    layout: OnceLock<Arc<Layout>>,
}

/// Ranges of a flattened tensor, each with the tile that holds it.
pub type TileRanges = Vec<(Range<usize>, usize)>;

/// Variables and vertices, placed on the tiles of a target.
pub struct Graph {
    pub(crate) id: u32,
    pub(crate) fabric: Arc<Fabric>,
    pub(crate) variables: Shared<Vec<Variable>>,
    pub(crate) compute_sets: Shared<Vec<Vertices>>,
    /// Its vertices, as [`limits::VERTICES`](crate::limits::VERTICES) counts them.
    pub(crate) size: usize,
    /// By fingerprint, so that variables that are mapped alike share one.
    layouts: FxHashMap<u64, Weak<Layout>>,
    /// Its engines share these.
    pub(crate) notes: Arc<Notes>,
}

impl Graph {
    /// An empty graph, if `target` makes sense.
    pub fn new(target: &Target) -> Result<Self> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        target.check()?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let (variables, compute_sets, layouts, notes) = Default::default();
        Ok(Self {
            id,
            fabric: Arc::new(Fabric::new(target)),
            variables,
            compute_sets,
            size: 0,
            layouts,
            notes,
        })
    }

    /// The graph as it is now, for an engine to keep. Nothing is copied unless this one changes meanwhile.
    pub(crate) fn snapshot(&self) -> Self {
        let (variables, compute_sets) = (self.variables.clone(), self.compute_sets.clone());
        let (fabric, notes) = (Arc::clone(&self.fabric), Arc::clone(&self.notes));
        Self { fabric, variables, compute_sets, layouts: FxHashMap::default(), notes, ..*self }
    }

    /// The machine.
    pub fn target(&self) -> &Target {
        self.fabric.target()
    }

    /// A new variable, not yet mapped or written.
    pub fn add_variable(&mut self, name: impl Into<String>, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let len = element_count(shape)?;
        let mut tensor = Tensor::empty(self.id, dtype, shape);
        if len > 0 {
            tensor.push(self.variables.len(), Block::range(0..len));
        }
        let (mapping, layout) = Default::default();
        self.variables.push(Variable { name: name.into(), dtype, len, constant: None, mapping, layout });
        Ok(tensor)
    }

    /// A new variable with a mapping.
    pub fn add_mapped(
        &mut self,
        name: impl Into<String>,
        dtype: DType,
        shape: &[usize],
        mapping: TileMapping,
    ) -> Result<Tensor> {
        let tensor = self.add_variable(name, dtype, shape)?;
        self.set_mapping(&tensor, mapping)?;
        Ok(tensor)
    }

    /// A new tensor of `like`'s shape, each element on the same tile as `like`'s. A view of a whole
    /// variable gives the same view of a new one; any other view is mapped run by run.
    pub fn add_like(&mut self, name: impl Into<String>, dtype: DType, like: &Tensor) -> Result<Tensor> {
        self.check_owns(like)?;
        if let [piece] = &*like.pieces
            && self.covers_variable(piece)
        {
            let layout = Arc::clone(self.layout(piece.variable)?);
            self.add_variable(name, dtype, &[self.variables[piece.variable].len])?;
            self.variables.last_mut().expect("just added").layout = layout.into();
            let mut view = Tensor::empty(self.id, dtype, like.shape());
            view.push(self.variables.len() - 1, piece.block.clone());
            return Ok(view);
        }
        let (mut mapping, mut done) = (TileMapping::default(), 0);
        for Piece { variable, block, .. } in &like.pieces {
            let layout = self.layout(*variable)?;
            block.for_each_run(|run| {
                layout.for_each_part(
                    &Block::range(run.clone()),
                    |_| true,
                    |tile, places| {
                        places.for_each_run(|held| mapping.push(done + held.start..done + held.end, tile));
                    },
                );
                done += run.len();
            });
        }
        self.add_mapped(name, dtype, like.shape(), mapping)
    }

    /// Whether a piece holds each element of its variable once, in any order.
    fn covers_variable(&self, Piece { variable, block, .. }: &Piece) -> bool {
        let mut is_whole = false;
        block.sorted(0, &mut |sorted, _, repeats| {
            is_whole = repeats == 1 && sorted.len() == self.variables[*variable].len
        });
        is_whole
    }

    /// A new constant, not yet mapped. It is on its tiles when the program starts.
    pub fn add_constant(&mut self, name: impl Into<String>, values: HostTensor) -> Result<Tensor> {
        let tensor = self.add_variable(name, values.dtype(), values.shape())?;
        self.variables.last_mut().expect("just added").constant = Some(Constant::Values(values));
        Ok(tensor)
    }

    /// A new `i32` constant that counts from 0, not yet mapped. It takes the host no memory until a run has data, so
    /// in an estimate a vertex does not see its values.
    pub fn add_iota(&mut self, name: impl Into<String>, len: usize) -> Result<Tensor> {
        let tensor = self.add_variable(name, DType::I32, &[len])?;
        self.variables.last_mut().expect("just added").constant = Some(Constant::Positions);
        Ok(tensor)
    }

    /// Puts the elements of any view on `tile`. Each element must be mapped exactly once.
    pub fn set_tile_mapping(&mut self, tensor: &Tensor, tile: usize) -> Result<()> {
        self.check_owns(tensor)?;
        for piece in &tensor.pieces {
            let variable = &mut self.variables[piece.variable];
            if let Some(layout) = variable.layout.take() {
                variable.mapping = layout.mapping();
            }
            if variable.mapping.is_reordered() {
                return Err(variable
                    .badly_mapped(MappingError::Invalid("it already has a mapping of all its elements")));
            }
            piece
                .block
                .sorted(0, &mut |block, _, _| block.for_each_run(|run| variable.mapping.push(run, tile)));
        }
        Ok(())
    }

    /// Replaces the mapping of a whole variable.
    pub fn set_mapping(&mut self, tensor: &Tensor, mapping: TileMapping) -> Result<()> {
        self.check_owns(tensor)?;
        let Some(piece) = tensor.pieces.first() else { return Ok(()) };
        if !self.is_variable(tensor) {
            let problem = MappingError::Invalid("`set_mapping` takes a whole variable, not a view of it");
            return Err(self.variables[piece.variable].badly_mapped(problem));
        }
        self.remap(piece.variable, mapping)
    }

    fn remap(&mut self, number: usize, mapping: TileMapping) -> Result<()> {
        let (variable, fingerprint) = (&mut self.variables[number], mapping.fingerprint());
        let known = self.layouts.get(&fingerprint).and_then(Weak::upgrade);
        variable.layout = known
            .filter(|known| known.is_of(&mapping, variable.len))
            .map_or_else(OnceLock::new, OnceLock::from);
        variable.mapping = mapping;
        let layout = Arc::downgrade(self.layout(number)?);
        self.layouts.insert(fingerprint, layout);
        self.variables[number].mapping = TileMapping::default();
        Ok(())
    }

    /// Replaces the mapping of the variable that `view` is all of, in any order. Tile `i` gets the `i`th
    /// of the flattened view's consecutive parts, which have the given `ends`.
    pub fn map_in_order(&mut self, view: &Tensor, ends: impl IntoIterator<Item = usize>) -> Result<()> {
        self.check_owns(view)?;
        let Some(piece) = view.pieces.first() else { return Ok(()) };
        let mut mapping = Err(MappingError::Invalid("`map_in_order` takes a view of a whole variable"));
        if view.pieces.len() == 1 && self.covers_variable(piece) {
            let mut order: Vec<usize> = (0..piece.block.dims.len()).collect();
            order.sort_by_key(|&axis| std::cmp::Reverse(piece.block.dims[axis].stride));
            let shape: Vec<usize> = order.iter().map(|&axis| piece.block.dims[axis].len).collect();
            let axes: Vec<usize> =
                (0..order.len()).filter_map(|axis| order.iter().position(|&at| at == axis)).collect();
            mapping = TileMapping::permuted(&shape, &axes, ends);
        }
        self.remap(
            piece.variable,
            mapping.map_err(|problem| self.variables[piece.variable].badly_mapped(problem))?,
        )
    }

    /// Whether `view` holds each element of the variable `whole` once, in any order.
    pub fn is_all_of(&self, view: &Tensor, whole: &Tensor) -> bool {
        let same = |a: &Piece, b: &Piece| a.variable == b.variable && self.covers_variable(a);
        view.graph == self.id && matches!((&*view.pieces, &*whole.pieces), ([a], [b]) if same(a, b))
    }

    /// Whether `tensor` is all of one variable, in order.
    pub fn is_variable(&self, tensor: &Tensor) -> bool {
        let is_all = |piece: &Piece| piece.block.as_range() == Some(0..self.variables[piece.variable].len);
        tensor.graph == self.id && matches!(&*tensor.pieces, [piece] if is_all(piece))
    }

    /// The tiles that hold part of `tensor`, in order, each with a flat view of that part. For any view
    /// of a whole variable, the part is as the tile packs it, so a vertex can take it with no copy.
    pub fn shares(&self, tensor: &Tensor) -> Result<Vec<(usize, Tensor)>> {
        let (tiles, all, parts) = self.shares_in_series(tensor)?;
        let share =
            |(tile, part): (usize, Part)| Ok((tile, all.range(part.as_range().expect("shares are ranges"))?));
        tiles.iter().zip(parts.iter()).map(share).collect()
    }

    /// The [`shares`](Self::shares) as an [array](Self::add_array) takes them: their tiles, all of them end to end,
    /// and each one's part of that.
    pub fn shares_in_series(&self, tensor: &Tensor) -> Result<(Series, Tensor, Series<Part>)> {
        self.check_owns(tensor)?;
        let mut parts = Vec::new();
        for piece @ Piece { variable, block, .. } in &tensor.pieces {
            let layout = self.layout(*variable)?;
            if self.covers_variable(piece) {
                layout.for_each_share(|tile, share| parts.push((tile, *variable, share)));
            } else {
                layout.for_each_part(
                    block,
                    |_| true,
                    |tile, picks| block.select(&picks, &mut |part| parts.push((tile, *variable, part))),
                );
            }
        }
        parts.sort_by_key(|&(tile, ..)| tile);
        let mut all = Tensor::empty(self.id, tensor.dtype(), &[0]);
        let (mut tiles, mut shares) = (Series::default(), Series::default());
        for share in parts.chunk_by(|a, b| a.0 == b.0) {
            let start = all.len();
            share.iter().for_each(|(_, variable, block)| all.push(*variable, block.clone()));
            tiles.push(share[0].0);
            shares.push(start..all.len());
        }
        Ok((tiles, all.flatten(), shares))
    }

    /// The flattened tensor as consecutive ranges, each with the tile that holds it as one region. `None`
    /// if that takes more than `most` ranges, as under a transposed or cyclic mapping.
    pub fn tile_ranges(&self, tensor: &Tensor, most: usize) -> Result<Option<TileRanges>> {
        self.check_owns(tensor)?;
        let mut ranges = Vec::new();
        for Piece { variable, block, end } in &tensor.pieces {
            let (layout, start) = (self.layout(*variable)?, end - block.len());
            if block.as_range().is_none() || layout.is_reordered() {
                return Ok(None);
            }
            layout.for_each_holder(block, |stretch, _, held| {
                ranges.push((start + held.start..start + held.end, stretch.tile))
            });
        }
        Ok((ranges.len() <= most).then_some(ranges))
    }

    /// The most bytes that one tile holds of any variable that `tensor` is a view of.
    pub fn largest_share(&self, tensor: &Tensor) -> Result<u64> {
        self.check_owns(tensor)?;
        let mut most = 0;
        for piece in &tensor.pieces {
            most = self.layout(piece.variable)?.held.max().max(most);
        }
        Ok(most * tensor.dtype().bytes() as u64)
    }

    /// The tile that holds element `index` of the flattened tensor.
    pub fn tile_of(&self, tensor: &Tensor, index: usize) -> Result<usize> {
        self.check_owns(tensor)?;
        let element = &tensor.range(index..index + 1)?.pieces[0];
        Ok(self.layout(element.variable)?.address(element.block.offset).0)
    }

    /// Refuses a tensor of another graph.
    pub fn check_owns(&self, tensor: &Tensor) -> Result<()> {
        if tensor.graph == self.id { Ok(()) } else { Err(Error::Foreign) }
    }

    /// A variable, as an exchange sees it.
    pub(crate) fn held(&self, variable: usize) -> Result<Held<'_>> {
        Ok(Held { variable, layout: self.layout(variable)?, size: self.variables[variable].dtype.bytes() })
    }

    pub(crate) fn layout(&self, variable: usize) -> Result<&Arc<Layout>> {
        let variable = &self.variables[variable];
        if let Some(layout) = variable.layout.get() {
            return Ok(layout);
        }
        let layout = Layout::new(&variable.mapping, variable.len, self.target().total_tiles());
        let layout = layout.map_err(|problem| variable.badly_mapped(problem))?;
        Ok(variable.layout.get_or_init(|| Arc::new(layout)))
    }
}

impl Variable {
    /// Leaves it with no mapping and no values.
    pub(crate) fn clear(&mut self) {
        (self.name, self.constant, self.mapping, self.layout) = Default::default();
    }

    fn badly_mapped(&self, problem: MappingError) -> Error {
        Error::Mapping { variable: self.name.clone(), problem }
    }
}
