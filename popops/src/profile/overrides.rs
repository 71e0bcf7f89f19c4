//! How a profile's machine differs from a real chip.

use std::fmt;

use serde::{Deserialize, Serialize};
use sim::Target;

/// These say how much of the hardware is used, and do not change it.
const SIZES: [&str; 2] = ["tiles", "chips"];

/// A field of the target that is not the real chip's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Override {
    /// Its name, as `--set` spells it.
    pub field: String,
    /// Its value in the run.
    pub value: String,
    /// Its value on the chip. Profiles of version 1 do not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
}

impl Override {
    /// The built-in chip that `target` is named after, or else is most like, and the fields in which it differs.
    pub(crate) fn all_of(target: &Target) -> (String, Vec<Self>) {
        let against = |chip: Target| {
            let differing =
                Target::FIELDS.iter().filter(|field| !SIZES.contains(field)).filter_map(|&field| {
                    let (value, was) = (target.get(field)?, chip.get(field)?);
                    (value != was).then(|| Self { field: field.into(), value, was: Some(was) })
                });
            let differing = Vec::from_iter(differing);
            (chip.name, differing)
        };
        Target::named(&target.name).map(against).unwrap_or_else(|_| {
            let all = Target::names().flat_map(Target::named).map(against);
            all.min_by_key(|(_, differing)| differing.len()).expect("some targets are built in")
        })
    }

    /// The fields of `target` that some `NAME=VALUE` assignments gave it.
    pub(super) fn assigned(target: &Target, assignments: &[String]) -> Vec<Self> {
        let is_assigned =
            |field: &str| assignments.iter().any(|text| text.split('=').next().map(str::trim) == Some(field));
        let fields = Target::FIELDS.iter().filter(|field| !SIZES.contains(field) && is_assigned(field));
        fields
            .filter_map(|&field| Some(Self { field: field.into(), value: target.get(field)?, was: None }))
            .collect()
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.field, self.value)?;
        self.was.iter().try_for_each(|was| write!(f, " (was {was})"))
    }
}
