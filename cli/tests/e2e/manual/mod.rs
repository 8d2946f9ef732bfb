//! The README and `docs/` say what is so.
//!
//! A block marked `sh` is run, on PoCL. One marked `sh no-run` needs a GPU, a cluster or a build. Its commands are
//! only parsed, as are those in the prose. A `console` block is checked against a stored profile, line for line. A `text`
//! block on a page that is run shows the output of that run, whose times differ, so only its rows' paths are checked.

mod backend;
mod generated;
pub mod pages;
mod parsed;
mod run;
mod shown;

use self::pages::{Page, read};
use crate::harness::{Run, Sandbox, workspace};

#[test]
fn links_lead_somewhere() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = page.beside(file);
            let has_anchor =
                || Page::read(target.to_str().unwrap()).anchors.iter().any(|known| known == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", page.name));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Page::read("README.md");
    let mut missing: Vec<_> = Page::all().into_iter().map(|page| page.name).collect();
    missing.retain(|name| *name != readme.name && !readme.links.contains(name));
    assert_eq!(missing, [""; 0]);
}

#[test]
fn the_readmes_figures_are_the_measured_ones() {
    let figures = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_ascii_digit() && c != '.').map(|word| word.trim_matches('.'));
        words.filter(|word| word.contains('.')).map(String::from).collect()
    };
    let readme = read("README.md");
    let mut quoted = figures(readme.split("\n## ").find(|part| part.starts_with("Cost")).unwrap());
    assert!(!quoted.is_empty());
    let measured = figures(&read("docs/performance.md"));
    quoted.retain(|figure| !measured.contains(figure));
    assert_eq!(quoted, [""; 0]);
}

#[test]
fn the_guide_shows_the_changes_that_its_patches_make() {
    let changes = |text: &str| -> Vec<String> {
        let lines = text.lines().filter(|line| !line.starts_with("---") && !line.starts_with("+++"));
        lines.filter(|line| line.starts_with(['-', '+'])).map(str::to_owned).collect()
    };
    let shown: Vec<_> = Page::read("docs/guide.md").blocks_in("diff").into_iter().map(changes).collect();
    assert_eq!(shown, ["examples/blur.patch", "examples/train.patch"].map(|patch| changes(&read(patch))));

    let [script, patch] =
        ["py", "patch"].map(|kind| format!("{}/examples/train.{kind}", workspace().display()));
    let sandbox = Sandbox::new();
    sandbox.command(&["patch", "--fuzz=0", "-o", "train.py", &script, &patch]).run().assert_success();
    sandbox.command(&["python3", "-m", "py_compile", "train.py"]).run().assert_success();
}

#[test]
fn the_guide_names_the_right_lines_of_the_pytorch_script() {
    let (guide, script) = (read("docs/guide.md"), read("examples/train.py"));
    for (code, words) in
        [("model(batch", "the model's"), ("time.sleep", "in `Samples"), (".item()", "`loss.item")]
    {
        let number = script.lines().position(|line| line.contains(code)).unwrap() + 1;
        assert!(guide.contains(&format!("line {number}, {words}")), "{code} is on line {number}");
    }
}
