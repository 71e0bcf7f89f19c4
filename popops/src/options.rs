//! Small choices, spelled the same in RON and on the command line.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A word that is not one of an option's choices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{found}` is not one of {}", choices.join(", "))]
pub struct UnknownChoice {
    found: String,
    choices: &'static [&'static str],
}

/// Declares an option whose first choice is its default.
macro_rules! option {
    ($(#[$doc:meta])* $name:ident { $($(#[$choice_doc:meta])* $choice:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$choice_doc])* #[serde(rename = $word)] $choice,)*
        }

        impl $name {
            /// Every choice, the default first.
            pub const ALL: &[Self] = &[$(Self::$choice),*];
            /// The spelling of each of [`Self::ALL`].
            const NAMES: &[&str] = &[$($word),*];
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(Self::NAMES[*self as usize])
            }
        }

        impl FromStr for $name {
            type Err = UnknownChoice;

            fn from_str(word: &str) -> Result<Self, UnknownChoice> {
                match word {
                    $($word => Ok(Self::$choice),)*
                    _ => Err(UnknownChoice { found: word.to_owned(), choices: Self::NAMES }),
                }
            }
        }
    };
}

option! {
    /// Which instructions count and compare.
    Arithmetic {
        /// Float or uint stage by stage, whichever is faster and still exact.
        Exact = "exact",
        /// Floats throughout. Counts round above 2^24.
        Float = "float",
        /// Integers throughout.
        Uint = "uint",
    }
}

option! {
    /// How L levels divide the number line.
    Bins {
        /// L+1 bins that take every value.
        Open = "open",
        /// NumPy's L-1 bins, the last including its upper edge.
        Closed = "closed",
    }
}

option! {
    /// The type of a histogram's counts.
    CountType {
        /// Exact counts.
        U32 = "u32",
        /// Counts that round above 2^24.
        F32 = "f32",
    }
}

option! {
    /// Which end of the order to find.
    Extreme {
        /// The largest value.
        Max = "max",
        /// The smallest value.
        Min = "min",
    }
}

impl CountType {
    /// The element type of the counts.
    pub fn dtype(self) -> sim::DType {
        match self {
            Self::U32 => sim::DType::U32,
            Self::F32 => sim::DType::F32,
        }
    }
}
