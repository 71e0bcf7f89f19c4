//! What `--help` says.

use crate::folder::Folder;

/// Checks each command under `path`, and returns how many there are.
fn check_commands(folder: &Folder, path: &str) -> usize {
    let help = folder.run(&format!("{path} -h"));
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.trim().split_once(' '));
    let check = |(name, about): (&str, &str)| {
        let (path, about) = (format!("{path} {name}"), about.trim());
        let own = folder.run(&format!("{path} -h"));
        assert!(
            own.starts_with(about)
                && own.contains(&format!("ipusim {}", path.trim()))
                && own.contains("Example"),
            "{path}: {own}"
        );
        1 + check_commands(folder, &path)
    };
    listed.filter(|&(name, _)| name != "help").map(check).sum()
}

#[test]
fn each_command_opens_as_it_is_listed_and_has_an_example() {
    assert_eq!(check_commands(&Folder::new(), ""), 21);
}
