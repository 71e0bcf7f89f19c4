//! An axis together with those that are paired with it, and labels for its values.

use popops::study::{Axis, Results, Row};

use crate::table::grouped;

/// Longer labels lose what all of them share.
const LONG: usize = 32;
/// Longer ones still lose their middle, and gain a number.
const LONGEST: usize = 72;

pub struct Dimension<'r> {
    /// The place of its first axis among all.
    pub first: usize,
    axes: &'r [Axis],
}

impl<'r> Dimension<'r> {
    /// Those that have several values, or else the first.
    pub fn all_of(results: &'r Results) -> Vec<Self> {
        let mut next = 0;
        let mut all = Vec::from_iter(results.axes.chunk_by(|_, axis| axis.paired).map(|axes| {
            next += axes.len();
            Self { first: next - axes.len(), axes }
        }));
        if all.iter().any(|dimension| dimension.len() > 1) {
            all.retain(|dimension| dimension.len() > 1);
        } else {
            all.truncate(1);
        }
        all
    }

    pub fn len(&self) -> usize {
        self.axes[0].values.len()
    }

    pub fn name(&self) -> String {
        let paired = Vec::from_iter(self.axes[1..].iter().map(|axis| axis.name.as_str())).join(" and ");
        if paired.is_empty() {
            self.axes[0].name.clone()
        } else {
            format!("{} (with {paired})", self.axes[0].name)
        }
    }

    /// What its sizes count.
    pub fn unit(&self) -> &str {
        if self.axes[0].name == "shape" { "elements" } else { &self.axes[0].name }
    }

    /// Where its values lie on a number line, if there are several and each has its own place.
    pub fn sizes(&self) -> Option<&'r [f64]> {
        let sizes = self.axes[0].sizes.as_deref()?;
        let mut sorted = sizes.to_vec();
        sorted.sort_by(f64::total_cmp);
        (sizes.len() > 1 && sizes.iter().all(|size| size.is_finite()) && sorted.is_sorted_by(|a, b| a < b))
            .then_some(sizes)
    }

    pub fn value<'v>(&self, row: &'v Row) -> &'v str {
        &row.values[self.first]
    }

    pub fn describe(&self, row: &Row) -> String {
        let values = self.axes.iter().zip(&row.values[self.first..]);
        Vec::from_iter(values.map(|(axis, value)| format!("{} {value}", axis.name))).join(", ")
    }

    pub fn describe_all<'d>(dimensions: impl IntoIterator<Item = &'d Dimension<'d>>, row: &Row) -> String {
        Vec::from_iter(dimensions.into_iter().map(|dimension| dimension.describe(row))).join(", ")
    }

    /// A different label for each value.
    pub fn labels(&self) -> Vec<String> {
        let label =
            |at: usize| Vec::from_iter(self.axes.iter().map(|axis| axis.values[at].as_str())).join(", ");
        shortened((0..self.len()).map(label).collect())
    }
}

/// A size, as a tick shows it.
pub fn number(size: f64) -> String {
    if size.fract() == 0.0 && size >= 0.0 { grouped(size as u64) } else { size.to_string() }
}

fn shortened(labels: Vec<String>) -> Vec<String> {
    if labels.iter().all(|label| label.chars().count() <= LONG) {
        return labels;
    }
    let words =
        Vec::from_iter(labels.iter().map(|label| Vec::from_iter(label.split_inclusive(['.', '/', ',']))));
    let spare = words.iter().map(Vec::len).min().unwrap_or(0).saturating_sub(1);
    let is_shared = |word: &dyn Fn(&[&str]) -> String| words.iter().all(|own| word(own) == word(&words[0]));
    let before = (0..spare).take_while(|&at| is_shared(&|own| own[at].into())).count();
    let after = (1..=spare - before).take_while(|&at| is_shared(&|own| own[own.len() - at].into())).count();
    let label = |(own, number): (&Vec<&str>, usize)| {
        let middle = own[before..own.len() - after].concat();
        let middle = middle.strip_suffix('.').filter(|_| after > 0).unwrap_or(&middle);
        let dots = |cut| if cut > 0 { "…" } else { "" };
        let kept = Vec::from_iter([dots(before), middle, dots(after)].concat().chars());
        if kept.len() <= LONGEST {
            return String::from_iter(kept);
        }
        let [start, end] = [&kept[..LONG], &kept[kept.len() - LONG..]].map(String::from_iter);
        format!("{number}: {start}…{end}")
    };
    words.iter().zip(1..).map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_labels_stay_different() {
        let name = |layer| format!("model.language_model.layers.{layer}.post_attention_layernorm.weight");
        assert_eq!(shortened(vec![name(1), name(12)]), ["…1…", "…12…"]);
        assert_eq!(shortened(vec![name(1), "lm_head".into()]), [name(1), "lm_head".into()]);
        let long = |middle| format!("{0}{middle}{0}", "é".repeat(50));
        let labels = shortened(vec![long(1), long(2)]);
        assert!(labels[0] != labels[1] && labels[0].chars().count() <= LONGEST);
    }
}
