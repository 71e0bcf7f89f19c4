//! The spelling of the settings that are a word or a file.

use std::path::Path;

use super::{Place, Step, Workload, WorkloadError};
use crate::ron_text::names_file;
use crate::{Machine, Mapping, Plan};

/// A target, plan or mapping that is neither a known word nor a `.ron` file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct BadWord {
    pub(crate) word: String,
    cause: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Setting {
    Target,
    Plan,
    Mapping,
}

impl Setting {
    /// Files are left unread, since a flag may yet replace them.
    pub(crate) fn check<'a>(self, words: impl IntoIterator<Item = &'a String>) -> Result<(), BadWord> {
        words.into_iter().filter(|word| !names_file(word)).try_for_each(|word| {
            let parsed = match self {
                Self::Target => {
                    let machine = Machine { target: Some(word.clone()), ..Machine::default() };
                    machine.resolve().map(drop).map_err(Into::into)
                }
                Self::Plan => Plan::parse(word, Path::new("")).map(drop),
                Self::Mapping => Mapping::parse(word, Path::new("")).map(drop),
            };
            parsed.map_err(|cause| BadWord { word: word.clone(), cause: cause.to_string() })
        })
    }
}

impl Workload {
    pub(super) fn check_words(&self) -> Result<(), WorkloadError> {
        check(Setting::Target, &self.target, Place::field("target"))?;
        check(Setting::Plan, &self.plan, Place::field("plan"))?;
        for (index, input) in self.inputs.iter().enumerate() {
            check(Setting::Mapping, &input.mapping, Place::default().item("inputs", index))?;
        }
        check_plans(&self.steps, &Place::default())
    }
}

fn check_plans(steps: &[Step], within: &Place) -> Result<(), WorkloadError> {
    steps.iter().enumerate().try_for_each(|(index, step)| match step {
        Step::Repeat { steps, .. } => check_plans(steps, &within.item("steps", index)),
        _ => check(Setting::Plan, step.plan().unwrap_or(&None), within.item("steps", index)),
    })
}

fn check(setting: Setting, word: &Option<String>, place: Place) -> Result<(), WorkloadError> {
    setting.check(word).map_err(|bad| WorkloadError::Invalid { place, problem: bad.into() })
}
