//! Each `console` block is what the command prints today for a stored profile of a real program.
//!
//! A line that starts with `$ warpath` is run. A line with nothing but `…` stands for any number of lines.

use super::pages::Page;
use crate::harness::{Run, Sandbox, workspace};

const ARCHIVES: [&str; 5] = [
    "e2e/manual/fine-tune.tar.xz",
    "e2e/manual/long-texts.tar.xz",
    "e2e/manual/train.tar.xz",
    "scoring/profiles.tar.xz",
    "scoring/opencl.tar.xz",
];

/// Whether `shown` is `printed`, but for the lines that it marks as left out.
fn is_excerpt(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((&"  …", rest)) => (1..=printed.len()).any(|skipped| is_excerpt(rest, &printed[skipped..])),
        Some((line, rest)) => printed.first() == Some(line) && is_excerpt(rest, &printed[1..]),
    }
}

#[test]
fn an_excerpt_must_keep_whole_lines_in_order_and_mark_each_gap() {
    let holds = |shown: &[&str]| is_excerpt(shown, &["a", "b 1", "c"]);
    assert!(holds(&["a", "  …", "c"]) && holds(&["  …", "b 1", "  …"]));
    assert!(!holds(&["a", "c"]) && !holds(&["a", "b", "c"]) && !holds(&["  …", "c", "  …", "a"]));
}

#[test]
fn the_output_that_is_shown_is_that_of_the_stored_profiles() {
    let sandbox = Sandbox::new();
    for archive in ARCHIVES {
        let archive = workspace().join("cli/tests").join(archive);
        sandbox.command(&["tar", "xf", archive.to_str().unwrap()]).run().assert_success();
    }
    let (mut count, mut stale) = (0, String::new());
    for page in Page::all() {
        for session in page.blocks_in("console").concat().split("$ warpath ").skip(1) {
            let (command, shown) = session.split_once('\n').unwrap();
            let outcome = sandbox.warpath(&Vec::from_iter(command.split(' '))).env("COLUMNS", "120").run();
            assert_eq!(outcome.status.code(), Some(command.contains("--fail").into()), "{command}");
            let printed = outcome.stdout + &outcome.stderr;
            // An example may stop early without saying so.
            let [shown, lines] = [shown, &printed].map(|text| Vec::from_iter(text.lines()));
            if !is_excerpt(&shown, &lines) && !is_excerpt(&[&shown[..], &["  …"]].concat(), &lines) {
                stale += &format!("{}: warpath {command} now prints:\n{printed}\n", page.name);
            }
            count += 1;
        }
    }
    assert!(stale.is_empty(), "{stale}");
    assert!(count >= 10, "only {count} commands were found");
}
