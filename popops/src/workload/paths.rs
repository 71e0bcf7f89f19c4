//! The files that a workload names.

use std::path::{Path, PathBuf};

use super::{Histogram, LevelSource, Source, Step, Workload};
use crate::Machine;
use crate::ron_text::names_file;

impl Workload {
    /// Puts `folder` before every relative path.
    pub fn rebase(&mut self, folder: &Path) {
        self.target.iter_mut().chain(&mut self.plan).for_each(|setting| rebase_setting(setting, folder));
        for input in &mut self.inputs {
            input.mapping.iter_mut().for_each(|mapping| rebase_setting(mapping, folder));
            if let Some(Source::File(path)) = &mut input.source {
                *path = folder.join(&path);
            }
        }
        self.for_each_step(&mut |step| {
            if let Some((Some(plan), _)) = step.settings() {
                rebase_setting(plan, folder);
            }
            if let Step::Histogram(Histogram { levels: LevelSource::File(path), .. }) = step {
                *path = folder.join(&path);
            } else if let Step::Assembly(assembly) = step {
                assembly.vertex = folder.join(&assembly.vertex);
            }
        });
    }

    /// Every file that the workload names.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut settings = Vec::from_iter(self.plan.clone());
        let mut files = Vec::from_iter(Machine::from(self).file().map(PathBuf::from));
        for input in &self.inputs {
            settings.extend(input.mapping.clone());
            if let Some(Source::File(path)) = &input.source {
                files.push(path.clone());
            }
        }
        for step in self.leaves() {
            settings.extend(step.plan().cloned().flatten());
            if let Step::Histogram(Histogram { levels: LevelSource::File(path), .. }) = step {
                files.push(path.clone());
            } else if let Step::Assembly(assembly) = step {
                files.extend(assembly.files());
            }
        }
        files.extend(settings.into_iter().filter(|setting| names_file(setting)).map(PathBuf::from));
        files
    }
}

/// Puts `folder` before a target, plan or mapping that is a file.
pub(crate) fn rebase_setting(setting: &mut String, folder: &Path) {
    if names_file(setting) {
        *setting = folder.join(&setting).display().to_string();
    }
}
