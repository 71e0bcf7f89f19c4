//! Finds how many consecutive members of an array have the same elements but for a fixed stride, with the same
//! tiles holding them. The compiler then looks at only a few of those members.

use crate::tensor::List;
use crate::tensor::block::{Block, Dim};
use crate::tensor::mapping::Layout;
use crate::tensor::series::Stride;
use crate::{Part, Tensor};

/// How one field moves on from member to member.
#[derive(Clone, Copy, Default)]
pub(super) struct Strides {
    /// For how many members it does so.
    pub(super) count: usize,
    /// Among its variable's elements, and among their positions in its layout.
    pub(super) elements: usize,
    pub(super) positions: usize,
}

/// The strides of up to `count` members that have `parts` of `view`. The first has only `block`, of a variable with
/// this `layout`. `None` if the second member is not like it.
pub(super) fn of_field(
    view: &Tensor,
    parts: Stride<Part>,
    block: &Block,
    layout: &Layout,
    count: usize,
) -> Option<Strides> {
    let in_view = |picks: &Block| {
        let mut pieces = List::new();
        view.list_picks(picks, &mut pieces);
        pieces.pop().filter(|_| pieces.is_empty()).map(|piece| piece.block)
    };
    let elements = follow(in_view, &parts.first.block(), Dim { len: count, stride: parts.step })?;
    let positions = follow(|elements| layout.position_block(elements), block, elements)?;
    let mut slack = usize::MAX;
    layout.positions(block, &mut |positions, _, _| {
        layout.for_each_holder(&positions, |stretch, _, held| {
            slack = slack.min(stretch.positions.end - 1 - positions.nth(held.end - 1));
        });
    });
    let count = positions.len.min(slack / positions.stride + 1);
    // A tile may pack the elements of a reordered variable in several boxes.
    let address = |member: usize| layout.address(block.offset + member * elements.stride).1;
    let is_even = count > 1
        && address(count - 1).wrapping_sub(address(0))
            == address(1).wrapping_sub(address(0)).wrapping_mul(count - 1);
    is_even.then_some(Strides { count, elements: elements.stride, positions: positions.stride })
}

/// Takes `first`, repeated along `along`, through a `map` that gives an image only if it is one block. Returns how
/// the image repeats, for all of `along` or for a good part of it.
fn follow(map: impl Fn(&Block) -> Option<Block>, first: &Block, along: Dim) -> Option<Dim> {
    let image = map(first)?;
    let second = map(&Block { offset: first.offset + along.stride, dims: first.dims.clone() })?;
    let stride = second.offset.checked_sub(image.offset).filter(|&stride| stride > 0)?;
    let holds =
        |len: usize| map(&first.repeated(Dim { len, ..along })) == Some(image.repeated(Dim { len, stride }));
    // Doubling keeps the cost of a failure in proportion to what was found.
    let lens = std::iter::successors(Some(2), |&len| (len < along.len).then(|| along.len.min(2 * len)));
    lens.take_while(|&len| holds(len)).last().map(|len| Dim { len, stride })
}
