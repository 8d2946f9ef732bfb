//! What is made from the command's definitions.

use super::pages::read;
use crate::harness::{Run, Sandbox};

fn printed(arguments: &[&str]) -> String {
    Sandbox::new().warpath(arguments).run().assert_success().stdout.clone()
}

/// Those that `--help` lists.
pub fn subcommands() -> Vec<String> {
    let help = printed(&["--help"]);
    let rows =
        help.lines().skip_while(|&line| line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> = rows
        .filter_map(|row| row.split(' ').nth(2))
        .filter(|name| !["", "help"].contains(name))
        .map(String::from)
        .collect();
    assert!(names.contains(&"run".to_owned()), "{help}");
    names
}

/// The long flags in a text.
pub fn flags_in(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.starts_with("--") && word.len() > 2).map(String::from).collect()
}

pub fn flags_of(subcommand: &str) -> Vec<String> {
    flags_in(&printed(&[subcommand, "--help"]))
}

#[test]
fn the_command_reference_is_current() {
    let current = printed(&["man", "--markdown"]) == read("docs/commands.md");
    assert!(current, "update it with: cargo run -q -- man --markdown > docs/commands.md");
}

#[test]
fn the_command_reference_lists_the_filters_once_under_their_own_heading() {
    let page = printed(&["man", "--markdown"]);
    let (commands, filters) = page.split_once("\n## Filters\n").unwrap();
    assert_eq!([commands, filters].map(|part| part.matches("| `--focus ").count()), [0, 1]);
}

#[test]
fn the_man_page_has_every_subcommand_with_its_flags() {
    let page = printed(&["man"]).replace("\\-", "-").replace("\\fB", "").replace("\\fR", "");
    let sections: Vec<_> = page.split("\n.SH ").filter(|section| section.starts_with("\"WARPATH ")).collect();
    assert_eq!(sections.len(), subcommands().len());
    for (name, section) in subcommands().iter().zip(sections) {
        assert!(section.starts_with(&format!("\"WARPATH {}\"", name.to_uppercase())), "{section}");
        let mut missing = flags_of(name);
        // The page leaves out the alias of `--timeline`.
        missing.retain(|flag| flag != "--trace" && !flags_in(section).contains(flag));
        assert_eq!(missing, [""; 0], "in {name}");
    }
}

#[test]
fn bash_completes_subcommands_flags_and_values() {
    let script = printed(&["completions", "bash"]);
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("script"), script).unwrap();
    let complete = |line: &str| {
        let ask = r#". ./script; COMP_WORDS=($0); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _warpath warpath "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[*]}""#;
        sandbox.command(&["bash", "-c", ask, line]).run().assert_success().stdout.clone()
    };
    assert_eq!(complete("warpath d"), "diff demo doctor");
    assert_eq!(complete("warpath run --check-"), "--check-unwind");
    assert_eq!(complete("warpath report --view bo"), "bottom-up");
}

#[test]
fn no_shell_is_offered_a_hidden_subcommand() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = printed(&["completions", shell]);
        let has = |name| script.contains(name);
        assert_eq!(
            ["doctor", "witness", "probe", "demo-workload"].map(has),
            [true, false, false, false],
            "{shell}"
        );
    }
}
