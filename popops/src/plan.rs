//! Plans: how an operation is done.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, ron_text};

/// How an operation is done. The answer is the same under every plan that suits the operation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Plan {
    /// The planner chooses.
    #[default]
    Auto,
    /// What Graphcore's library does.
    Poplibs,
}

impl Plan {
    /// Reads a plan as `--plan` spells it. A RON file is looked for in `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "poplibs" => Ok(Self::Poplibs),
            _ if text.to_lowercase().ends_with(".ron") => Ok(ron_text::read(&folder.join(text))?),
            _ => Err(Error::UnknownPlan(text.to_owned())),
        }
    }

    /// The plan as a file that [`parse`](Self::parse) reads.
    pub fn to_ron(&self) -> String {
        ron_text::to_line(self).expect("a plan is flat data")
    }
}
