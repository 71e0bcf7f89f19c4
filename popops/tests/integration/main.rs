//! Whole operations on simulated chips.

mod histogram;
mod selection;
