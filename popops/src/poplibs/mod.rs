//! What PopLibs 3.4 does for each job: the baseline that other plans are compared with.

mod column_sums;
mod extreme;
mod histogram;
pub(crate) mod median;
pub(crate) mod sort;
mod tile_sums;

pub(crate) use column_sums::column_sums;
