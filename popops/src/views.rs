//! A view for each member of an array, where the views are not parts of one tensor.

use std::ops::Range;

use sim::{Connector, Graph, Part, Series, Tensor};

use crate::Result;

/// Views end to end, and where each one is.
#[derive(Clone)]
pub(crate) struct Views {
    all: Tensor,
    parts: Series<Part>,
}

impl Views {
    /// None yet. They will have the type of `like`.
    pub(crate) fn like(like: &Tensor) -> Result<Self> {
        Ok(Self { all: like.range(0..0)?, parts: Series::default() })
    }

    /// These `parts` of one tensor.
    pub(crate) fn of(all: &Tensor, parts: Series<Part>) -> Self {
        Self { all: all.clone(), parts }
    }

    /// Adds the next member's view: some ranges of tensors, end to end.
    #[inline]
    pub(crate) fn push<'t>(
        &mut self,
        ranges: impl IntoIterator<Item = (&'t Tensor, Range<usize>)>,
    ) -> Result<()> {
        let start = self.all.len();
        ranges.into_iter().try_for_each(|(tensor, range)| self.all.append(tensor, range))?;
        self.parts.push(start..self.all.len());
        Ok(())
    }

    /// The tiles that hold part of `tensor`, and their [shares](Graph::shares).
    pub(crate) fn of_shares(graph: &Graph, tensor: &Tensor) -> Result<(Series, Self)> {
        let (tiles, all, parts) = graph.shares_in_series(tensor)?;
        Ok((tiles, Self { all, parts }))
    }

    /// The elements in each view.
    pub(crate) fn lens(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(Part::len)
    }
}

pub(crate) trait ConnectViews {
    /// Connects a field of each member to its own view.
    fn connect_views(self, field: &'static str, views: &Views) -> Self;
}

impl ConnectViews for Connector<'_> {
    fn connect_views(self, field: &'static str, views: &Views) -> Self {
        self.connect_each(field, &views.all, views.parts.clone())
    }
}
