//! The command reference, as `docs/commands.md` holds it.

use clap::{Arg, ArgAction, Command};

use super::parts::{ENVIRONMENT, EXIT_STATUS, about, explains_values, usage};
use crate::flags::FilterArgs;

pub fn page(command: &Command) -> String {
    let mut page = String::from(
        "# Commands\n\n<!-- To update: cargo run -q -- man --markdown > docs/commands.md -->\n\n\
         | command | what it does |\n|---|---|\n",
    );
    for subcommand in command.get_subcommands() {
        let name = subcommand.get_name();
        page += &format!("| [`{name}`](#warpath-{name}) | {} |\n", cell(subcommand.get_about()));
    }
    page += "\nEach takes `--help`, and `warpath --version` prints the version.\n";
    page.extend(command.get_subcommands().map(section));
    let filters =
        command.get_subcommands().map(|command| arguments(command).0).find(|found| !found.is_empty());
    page += &format!("\n## Filters\n{}", tables(&filters.unwrap_or_default()));
    page += &format!(
        "\n## Exit status\n\n{EXIT_STATUS}\n\n## Environment\n\n| variable | meaning |\n|---|---|\n"
    );
    for (names, meaning) in ENVIRONMENT {
        page += &format!("| `{}` | {meaning} |\n", names.replace(", ", "`, `"));
    }
    page
}

fn section(command: &Command) -> String {
    let mut text =
        format!("\n## warpath {}\n\n```\n{}\n```\n\n{}", command.get_name(), usage(command), about(command));
    let (filters, own) = arguments(command);
    if !filters.is_empty() {
        text += " It takes the [filters](#filters) too.";
    }
    text + "\n" + &tables(&own)
}

/// The filters, which several commands share, and the rest.
fn arguments(command: &Command) -> (Vec<&Arg>, Vec<&Arg>) {
    let mut arguments: Vec<_> = command.get_arguments().collect();
    arguments.retain(|arg| !arg.is_hide_set() && arg.get_id() != "help");
    arguments.sort_by_key(|arg| !arg.is_positional());
    arguments.into_iter().partition(|arg| arg.get_help_heading() == Some(FilterArgs::HEADING))
}

fn tables(arguments: &[&Arg]) -> String {
    let mut text =
        String::from(if arguments.is_empty() { "" } else { "\n| argument | meaning |\n|---|---|\n" });
    for arg in arguments {
        text += &format!("| {} | {} |\n", spellings(arg).replace('|', "\\|"), meaning(arg));
    }
    for arg in arguments.iter().filter(|arg| explains_values(arg)) {
        text += &format!("\n| {} | meaning |\n|---|---|\n", value_name(arg));
        for value in arg.get_possible_values().iter().filter(|value| !value.is_hide_set()) {
            text += &format!("| `{}` | {} |\n", value.get_name(), cell(value.get_help()));
        }
    }
    text
}

fn spellings(arg: &Arg) -> String {
    let value = value_name(arg);
    let longs = arg.get_long_and_visible_aliases().into_iter().flatten().map(|long| format!("--{long}"));
    let mut names: Vec<_> =
        arg.get_short().map(|short| format!("-{short}")).into_iter().chain(longs).collect();
    match (names.last_mut(), &arg.get_possible_values()[..]) {
        (None, _) => names.push(value),
        (Some(_), _) if !arg.get_action().takes_values() => {}
        // hpcrun's `-ds` is `-d` with its only value.
        (Some(last), [only]) if arg.get_long().is_none() => *last += only.get_name(),
        (Some(last), _) => *last += &format!(" {value}"),
    }
    format!("`{}`", names.join("`, `"))
}

fn meaning(arg: &Arg) -> String {
    let mut text = cell(arg.get_long_help().or(arg.get_help()));
    if !arg.get_action().takes_values() {
        return text;
    }
    let values: Vec<_> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
    if values.len() > 1 && !explains_values(arg) {
        text += &format!(" [values: `{}`]", values.join("`, `"));
    }
    if let [default] = arg.get_default_values() {
        text += &format!(" [default: {}]", default.display());
    }
    if matches!(arg.get_action(), ArgAction::Append) && !arg.is_positional() && !text.contains("repeat") {
        text += " [may be repeated]";
    }
    text
}

fn value_name(arg: &Arg) -> String {
    arg.get_value_names().and_then(<[_]>::first).map_or_else(|| arg.get_id().to_string(), ToString::to_string)
}

/// Help text as one cell of a table.
fn cell(text: Option<&clap::builder::StyledStr>) -> String {
    let text = text.map(ToString::to_string).unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
