//! How far a point's figures can be trusted. It is kept in the point's warnings, as it has been since version 1.

use super::{Figures, Measurement};

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It fits on a real chip.
    Sound,
    /// Its machine is not a real chip.
    Extrapolated,
    /// It does not fit in tile memory, whether it was run anyway or refused.
    Oversize,
    /// It failed for another reason.
    Failed,
}

impl Standing {
    /// What reports call it, and what a warning of it starts with.
    pub fn word(self) -> &'static str {
        ["", "extrapolated", "does not fit", "failed"][self as usize]
    }

    /// What a point's warning makes of it.
    pub fn of(warning: &str) -> Self {
        let standings = [Self::Extrapolated, Self::Oversize];
        standings.into_iter().find(|standing| warning.starts_with(standing.word())).unwrap_or(Self::Sound)
    }
}

impl Figures {
    /// The warnings that lower its standing.
    pub fn caveats(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter().filter(|warning| Standing::of(warning) != Standing::Sound)
    }
}

impl Measurement {
    /// The worst that holds of it.
    pub fn standing(&self) -> Standing {
        match self {
            Self::Done(figures) => {
                figures.warnings.iter().map(|warning| Standing::of(warning)).fold(Standing::Sound, Ord::max)
            }
            Self::Failed(reason) if reason.contains("the program does not fit") => Standing::Oversize,
            Self::Failed(_) => Standing::Failed,
        }
    }
}
