//! A progress bar on a terminal's standard error, for work that turns out to be long.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Shorter work shows nothing, and pays for nothing.
const QUIET: Duration = Duration::from_millis(500);

/// Returns a function to call with how many `items` are done, and how many there are.
pub fn progress(items: &'static str) -> impl FnMut(u64, u64) + Send {
    let (start, mut bar) = (Instant::now(), None);
    move |done, total| {
        if start.elapsed() < QUIET {
            return;
        }
        let bar = bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {msg}, {eta} left");
            let bar = ProgressBar::new(total).with_style(style.expect("the template is valid"));
            let bar = bar.with_position(done).with_message(items).with_finish(ProgressFinish::AndClear);
            // What was done before the bar appeared would count as instant.
            bar.reset_eta();
            bar
        });
        bar.set_length(total);
        bar.set_position(done);
    }
}
