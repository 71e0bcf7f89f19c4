//! The source of a vertex, with where its time went.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::Built;
use super::core::Tally;
use crate::isa::Pipe;

/// The most lines without an instruction that are shown between two that have one.
const LONGEST_GAP: u32 = 8;

/// The source of an assembly vertex, with each line's runs and slots. Print it to read it.
#[derive(Clone)]
pub struct Listing {
    pub(super) built: Arc<Built>,
    pub(super) all: Tally,
    pub(super) critical: Tally,
}

/// One line that has instructions. Its figures are summed over all workers, and over all calls if it is in a macro.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[allow(missing_docs)]
pub struct Line {
    pub file: String,
    pub line: u32,
    pub text: String,
    pub runs: u64,
    /// A bundle's slots go to the line of its first instruction.
    pub slots: u64,
    /// The slots of the slowest worker alone.
    pub critical_slots: u64,
}

impl Listing {
    fn text(&self, file: &str) -> Vec<&str> {
        self.built.texts.get(file).map_or(Vec::new(), |text| text.lines().collect())
    }

    /// The runs, slots and critical slots of each line of each file.
    fn counts(&self) -> BTreeMap<&str, BTreeMap<u32, [u64; 3]>> {
        let (program, mut files) = (&self.built.program, BTreeMap::<_, BTreeMap<_, [u64; 3]>>::new());
        for (at, step) in program.steps.iter().enumerate() {
            let mut before = None;
            for place in (at..).take(step.instructions().count()).map(|at| program.place(at)) {
                let [runs, slots, critical] =
                    files.entry(&*place.file).or_default().entry(place.line).or_default();
                let taken = |tally: &Tally| tally.runs[at] * u64::from(step.slots) + tally.stalls[at];
                if before.is_none() {
                    (*slots, *critical) = (*slots + taken(&self.all), *critical + taken(&self.critical));
                }
                *runs += if before.replace(place.line) == Some(place.line) { 0 } else { self.all.runs[at] };
            }
        }
        files.retain(|_, lines| lines.values().any(|&[runs, ..]| runs > 0));
        files
    }

    /// Every line with instructions that the entry can reach, in the files that ran.
    pub fn lines(&self) -> Vec<Line> {
        let mut all = Vec::new();
        for (file, lines) in self.counts() {
            let text = self.text(file);
            all.extend(lines.into_iter().map(|(line, [runs, slots, critical_slots])| Line {
                file: file.to_owned(),
                line,
                text: line_of(&text, line),
                runs,
                slots,
                critical_slots,
            }));
        }
        all
    }

    /// The slots of all workers.
    pub fn slots(&self) -> u64 {
        let issued = self
            .built
            .program
            .steps
            .iter()
            .zip(&self.all.runs)
            .map(|(step, runs)| runs * u64::from(step.slots));
        issued.chain(self.all.stalls.iter().copied()).sum()
    }

    /// The part of those slots in which the main or the aux pipe did something other than a no-op.
    pub fn fullness(&self, pipe: Pipe) -> f64 {
        let steps = self.built.program.steps.iter().zip(&self.all.runs);
        let busy = steps.flat_map(|(step, runs)| {
            let working = step.instructions().filter(|one| one.pipe == pipe && !one.is_idle);
            working.map(move |one| runs * u64::from(one.row.slots))
        });
        busy.sum::<u64>() as f64 / self.slots() as f64
    }
}

/// A line of a file, without what would control a terminal.
fn line_of(text: &[&str], line: u32) -> String {
    let text = text.get((line as usize).wrapping_sub(1)).unwrap_or(&"");
    text.replace('\t', "    ").replace(char::is_control, "\u{fffd}")
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.slots();
        for (file, lines) in self.counts() {
            writeln!(
                f,
                "{}\n{:>9} {:>9} {:>6} {:>5}",
                file.escape_debug(),
                "runs",
                "slots",
                "share",
                "line"
            )?;
            let (text, mut next) = (self.text(file), 1);
            for (line, [runs, slots, _]) in lines {
                if line.saturating_sub(next) > LONGEST_GAP {
                    writeln!(f, "{:>32}", "...")?;
                    next = line - 1;
                }
                for plain in next..line {
                    writeln!(f, "{}", format!("{plain:>32}  {}", line_of(&text, plain)).trim_end())?;
                }
                let share = if slots > 0 {
                    format!("{:.1}%", 100.0 * slots as f64 / all as f64)
                } else {
                    String::new()
                };
                writeln!(
                    f,
                    "{runs:>9} {slots:>9} {share:>6} {line:>5}  {}",
                    line_of(&text, line).trim_end()
                )?;
                next = line.saturating_add(1);
            }
            writeln!(f)?;
        }
        let [main, aux] = [Pipe::Main, Pipe::Aux].map(|pipe| 100.0 * self.fullness(pipe));
        writeln!(
            f,
            "{all} slots over all workers; the main pipe is {main:.0}% full, and the aux pipe {aux:.0}%"
        )?;
        match self.all.stalls.iter().sum::<u64>() {
            0 => Ok(()),
            stalls => {
                writeln!(f, "{stalls} of them went on jumps to bundles that are not on an 8-byte boundary")
            }
        }
    }
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
