//! From the settings that name a machine, in flags or in a file, to a checked [`Target`].

use std::path::Path;

use sim::{Target, TargetError};

use crate::ron_text::{self, RonError};

const DEFAULT_TARGET: &str = "mk2";

/// Why settings do not describe a machine.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum MachineError {
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Ron(#[from] RonError),
    #[error("`{0}` does not set a target field; write NAME=VALUE, such as workers=8")]
    NotAnAssignment(String),
    #[error("`{field}` is given as both {first} and {second}")]
    Clash { field: &'static str, first: usize, second: usize },
}

/// A target and changes to it. With nothing given it is one Mk2 chip.
///
/// ```
/// let set = vec!["workers=8".to_owned()];
/// let machine = popops::Machine { tiles: Some(64), set, ..Default::default() };
/// assert_eq!(machine.resolve()?.workers, 8);
/// # Ok::<(), popops::MachineError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    /// A built-in target's name, or a `.ron` file.
    pub target: Option<String>,
    /// Tiles on each chip.
    pub tiles: Option<usize>,
    /// Chips in the machine.
    pub chips: Option<usize>,
    /// Overrides of target fields, each `NAME=VALUE`. The last for a field wins.
    pub set: Vec<String>,
}

impl Machine {
    /// The checked target.
    pub fn resolve(&self) -> Result<Target, MachineError> {
        let (mut target, _) = self.read()?;
        self.change(&mut target)?;
        target.check()?;
        Ok(target)
    }

    /// The built-in target or the file that these settings start from.
    pub(crate) fn name(&self) -> &str {
        self.target.as_deref().unwrap_or(DEFAULT_TARGET)
    }

    /// The target file that these settings read, if they read one.
    pub fn file(&self) -> Option<&Path> {
        self.target
            .as_deref()
            .map(Path::new)
            .filter(|path| path.extension().is_some() || path.components().count() > 1)
    }

    /// A target file for this machine. Each unchanged figure keeps the comment that gives its source.
    pub fn to_ron(&self) -> Result<String, MachineError> {
        let (target, (original, source)) = (self.resolve()?, self.read()?);
        let lines = || source.trim_start_matches('\u{feff}').lines().map(str::trim);
        let mut text: String =
            lines().take_while(|line| line.starts_with("//")).map(|line| format!("{line}\n")).collect();
        text += &format!(
            "(\n    version: {},\n    name: {},\n",
            Target::VERSION,
            ron_text::to_line(&target.name)?
        );
        for field in Target::FIELDS {
            let [now, was] = [&target, &original].map(|target| target.get(field).unwrap_or_default());
            let line = lines().find(|line| line.split(':').next() == Some(field));
            let comment = match line.and_then(|line| line.split_once("//")) {
                _ if now != was => format!("// overridden; was {was}"),
                Some((_, comment)) => format!("//{comment}"),
                None if line.is_none() => {
                    "// not in the file; as on the chip that it is most like".to_owned()
                }
                None => String::new(),
            };
            text += format!("    {:<34} {comment}", format!("{field}: {now},")).trim_end();
            text += "\n";
        }
        Ok(text + ")\n")
    }

    /// The unchanged target, and its text.
    fn read(&self) -> Result<(Target, String), MachineError> {
        let name = self.name();
        let source = match self.file() {
            Some(path) => ron_text::read_text(path)?,
            None => Target::source(&name.to_lowercase())?.to_owned(),
        };
        Ok((ron_text::parse(&source, name)?, source))
    }

    fn change(&self, target: &mut Target) -> Result<(), MachineError> {
        target.tiles = self.tiles.unwrap_or(target.tiles);
        target.chips = self.chips.unwrap_or(target.chips);
        for assignment in &self.set {
            let (field, value) = assignment
                .split_once('=')
                .ok_or_else(|| MachineError::NotAnAssignment(assignment.clone()))?;
            target.set(field.trim(), value)?;
        }
        for (field, given, now) in [("tiles", self.tiles, target.tiles), ("chips", self.chips, target.chips)]
        {
            if let Some(first) = given.filter(|&given| given != now) {
                return Err(MachineError::Clash { field, first, second: now });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setting(set: &[&str]) -> Machine {
        Machine { set: set.iter().map(ToString::to_string).collect(), ..Machine::default() }
    }

    #[test]
    fn nonsense_is_named() {
        for (machine, cause) in [
            (setting(&["workers"]), "NAME=VALUE"),
            (setting(&["wokers=2"]), "no field `wokers`"),
            (setting(&["workers=0"]), "from 1 to 64"),
            (setting(&["clock_mhz=NaN"]), "cannot be NaN"),
            (setting(&["data_path_bytes=24"]), "power of two"),
            (Machine { tiles: Some(4), ..setting(&["tiles=8"]) }, "both 4 and 8"),
            (Machine { target: Some("mk3".into()), ..Machine::default() }, "no built-in target `mk3`"),
            (Machine { target: Some("absent.ron".into()), ..Machine::default() }, "cannot read absent.ron"),
        ] {
            let message = machine.resolve().unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_shown_target_reads_back_with_its_sources() {
        for name in Target::names() {
            let machine = Machine { target: Some(name.into()), ..setting(&["clock_mhz=2000", "workers=8"]) };
            let text = machine.to_ron().unwrap();
            assert_eq!(ron_text::parse::<Target>(&text, name).unwrap(), machine.resolve().unwrap());
            assert!(text.contains("// overridden; was 6"), "{text}");
            let mut fields = text.lines().filter(|line| line.starts_with(' ')).skip(2);
            assert!(fields.all(|line| line.contains("// ")), "{text}");
        }
    }
}
