//! From values to places along an axis of a plot.

pub struct Scale {
    low: f64,
    high: f64,
    pub is_log: bool,
}

impl Scale {
    /// Values that span more than this factor go on a log scale.
    const LINEAR_SPAN: f64 = 12.0;

    pub fn through(low: f64, high: f64) -> Self {
        Self { low, high, is_log: low > 0.0 && high > low * Self::LINEAR_SPAN }
    }

    /// A scale that holds `values` and ends on round numbers, with its ticks.
    pub fn round(values: impl Iterator<Item = f64> + Clone) -> (Self, Vec<f64>) {
        let span = Self::through(values.clone().fold(f64::INFINITY, f64::min), values.fold(1.0, f64::max));
        let round_numbers = |steps: &[f64]| -> Vec<f64> {
            (0..21).flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power))).collect()
        };
        let ticks = if span.is_log {
            let all = round_numbers(if span.high > span.low * 1e3 { &[1.0] } else { &[1.0, 2.0, 5.0] });
            all[all.partition_point(|&tick| tick <= span.low) - 1
                ..=all.partition_point(|&tick| tick < span.high)]
                .to_vec()
        } else {
            let step = round_numbers(&[1.0, 2.0, 5.0])
                .into_iter()
                .find(|step| step * 6.0 >= span.high)
                .unwrap_or(1.0);
            (0..=(span.high / step).ceil() as u32).map(|count| f64::from(count) * step).collect()
        };
        (Self { low: ticks[0], high: ticks[ticks.len() - 1], ..span }, ticks)
    }

    pub fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        let [value, low, high] = [value, self.low, self.high].map(|x| if self.is_log { x.ln() } else { x });
        from + (to - from) * (value - low) / (high - low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_hold_every_value() {
        let ticks = |values: &[f64]| Scale::round(values.iter().copied()).1;
        assert_eq!(ticks(&[310.0, 90.0]), [0.0, 100.0, 200.0, 300.0, 400.0]);
        assert_eq!(ticks(&[30.0, 900.0]), [20.0, 50.0, 100.0, 200.0, 500.0, 1000.0]);
        assert_eq!(ticks(&[]), [0.0, 1.0]);
    }
}
