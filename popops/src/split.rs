//! PopLibs' one rule for dividing work, between tiles and between workers.

use std::ops::Range;

/// Cuts `len` elements at multiples of `grain` into at most `most` parts of at least `least` elements.
/// It uses the fewest parts that do not make the largest one larger.
pub fn split(
    len: usize,
    grain: usize,
    most: usize,
    least: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let grains = len.div_ceil(grain);
    let by_size = grains.checked_div(least.div_ceil(grain)).map_or(most, |parts| parts.max(1));
    let parts = grains.div_ceil(grains.div_ceil(most.min(by_size)).max(1));
    let start = move |part: usize| len.min(grain * (part * grains / parts));
    (0..parts).map(move |part| start(part)..start(part + 1))
}
