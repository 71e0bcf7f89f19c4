//! The README's figures are those of the manual's tables, and the table of cycles is the simulator's.

use crate::folder::Folder;
use crate::manual::read;

fn cells(row: &str) -> Vec<&str> {
    row.split('|').skip(1).map(str::trim).collect()
}

/// A figure in the row of a Markdown table that has `title`.
fn figure(page: &str, title: &str, column: usize) -> f64 {
    let row = page.lines().map(cells).find(|row| row.first() == Some(&title));
    row.unwrap_or_else(|| panic!("no row is called {title}"))[column].replace([',', '%'], "").parse().unwrap()
}

#[track_caller]
fn assert_readme_says(words: &str) {
    let readme = Vec::from_iter(read("README.md").split_whitespace().map(str::to_owned)).join(" ");
    assert!(readme.contains(words), "the README should say: {words}");
}

#[test]
fn the_readme_quotes_the_errors_against_hardware() {
    let page = read("docs/accuracy.md");
    let groups = page.split_once("errors by group").unwrap().1;
    let rows_and_mean = |group: &str| {
        let row = groups.lines().find(|row| row.trim_start().starts_with(group)).unwrap();
        let [_worst, _median, mean, _predictions, rows] =
            Vec::from_iter(row.split_whitespace().rev().take(5)).try_into().unwrap();
        (rows, mean.trim_end_matches('%').parse::<f64>().unwrap())
    };
    for group in ["launches of public code", "kernels", "on-chip exchange patterns", "links and host"] {
        let (rows, mean) = rows_and_mean(group);
        assert_readme_says(&format!("{mean:.1}% on {rows} "));
    }
    for group in ["whole reductions", "collectives across chips", "other exchange rows"] {
        assert_readme_says(&format!("{:.0}% on {group}", rows_and_mean(group).1));
    }
}

#[test]
fn the_readme_quotes_the_gain_over_poplibs() {
    let page = read("docs/planner.md");
    let [all, without_h4] = ["Geometric mean", "Geometric mean without H4"].map(|row| figure(&page, row, 1));
    assert_readme_says(&format!("about {all:.0} times as fast as PopLibs'"));
    assert_readme_says(&format!("about {without_h4:.0} without the largest"));
    assert_readme_says(&format!("about {:.0} on 100 shapes", figure(&page, "all", 2)));
    let added = page.split_once("Added slots are ").unwrap().1.split_once(' ').unwrap().0;
    assert_readme_says(&format!("{added} of the default plans' cycles"));
}

#[test]
fn the_readme_quotes_the_speed_of_the_host() {
    let page = read("docs/performance.md");
    let [mean, least, most] = [2, 3, 4].map(|column| figure(&page, "Drawn", column));
    assert_readme_says(&format!("{mean:.2} times as fast, from {least:.2} to {most:.2}"));
}

#[test]
#[ignore = "slow without optimisation"]
fn the_planners_table_has_the_cycles_of_the_default_plans() {
    let (page, folder) = (read("docs/planner.md"), Folder::new());
    let table = page.split_once("<!-- compare_plans.py: start -->").unwrap().1;
    let rows = Vec::from_iter(
        table.lines().map(cells).filter(|row| row.first().is_some_and(|name| name.len() == 2)),
    );
    assert_eq!(rows.len(), 14);
    for row in rows {
        let output = folder.command(row[1].trim_matches('`')).arg("--json").output().unwrap();
        let summary: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(summary["cycles"]["total"].to_string(), row[3].replace(',', ""), "{}", row[0]);
    }
}
