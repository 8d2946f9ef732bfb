//! `warpath view`: the profile as one HTML file, or a running program as a page that refreshes itself.

mod browser;
mod followed;
mod live;
mod page;
mod server;

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use warpath_profile::export::write_file;
use warpath_profile::report::page::{Data, Sources};
use warpath_profile::text::{bytes, counted};

use self::followed::Followed;
use crate::flags::FilterArgs;
use crate::folder::recordings;
use crate::terminal::{Progress, say};

/// The page's name in the profile's folder.
const DEFAULT_NAME: &str = "view.html";

/// What to show, and where.
#[derive(clap::Args)]
pub struct Args {
    /// The profile's folder or, with --live, the id of a process
    #[arg(value_name = "DIR|PID")]
    dir: PathBuf,
    /// Serve a page of a running program's last seconds, which refreshes itself
    #[arg(long, conflicts_with_all = ["output", "from", "to"])]
    live: bool,
    /// The live page's port on 127.0.0.1 [default: any free one]
    #[arg(long, requires = "live")]
    port: Option<u16>,
    /// Write the page here, and open no browser [default: DIR/view.html]
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    /// Leave the text of source files out of the page
    #[arg(long, conflicts_with = "source")]
    no_source: bool,
    /// Take source files from this folder as well as from the current one
    #[arg(long, value_name = "DIR")]
    source: Vec<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

/// Writes the page, and opens it where that is wanted and possible.
pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let sources =
        if args.no_source { Sources::none() } else { Sources::within(Path::new("."), &args.source)? };
    let (options, filter) = (args.filter.options(), args.filter.filter(&args.dir)?);
    if args.live {
        let mut followed = Followed::open(&args.dir, options)?;
        live::serve(&mut followed, args.port.unwrap_or(0), &filter, &sources)?;
        return Ok(ExitCode::SUCCESS);
    }
    let data = Progress::during(|progress| Data::read(&args.dir, &options, &filter, &sources, progress))?;
    data.unmatched().into_iter().for_each(say);
    let page = page::standalone(&data)?;
    let file = match &args.output {
        Some(file) => {
            write_file(file, |out| out.write_all(page.as_bytes()))?;
            file.clone()
        }
        None => write_default(&args.dir, &page).context("cannot write the page; name a file with -o")?,
    };
    let source = match data.quoted_files() {
        0 => String::new(),
        files => {
            format!(", with lines of {}; --no-source leaves them out", counted(files as u64, "source file"))
        }
    };
    say(format_args!("wrote {} ({}{source})", file.display(), bytes(page.len() as u64)));
    if args.output.is_none() && !browser::open(&file) {
        say(
            "there is no browser to open it in here; the file needs no other, so copy it to where there is one",
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// Puts the page in the profile's folder or, if that is read-only, among temporary files.
///
/// The folder may come from anyone, so a link that has the page's name is replaced, never followed.
fn write_default(dir: &Path, page: &str) -> io::Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("warpath-").suffix(".html");
    let Ok(mut file) = builder.tempfile_in(dir) else {
        let mut file = builder.tempfile()?;
        file.write_all(page.as_bytes())?;
        return Ok(file.keep()?.1);
    };
    // Those who may read the recordings may read their page, and nobody else.
    if let Some(recording) = recordings::list(dir).first().and_then(|file| file.metadata().ok()) {
        file.as_file()
            .set_permissions(Permissions::from_mode(0o600 | recording.permissions().mode() & 0o044))?;
    }
    file.write_all(page.as_bytes())?;
    file.as_file().sync_all()?;
    let path = dir.join(DEFAULT_NAME);
    file.persist(&path)?;
    Ok(path)
}
