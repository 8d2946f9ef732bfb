//! The flag that says which code is the user's.

use warpath_profile::Options;

/// Without it, the reader guesses.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct OwnCode {
    /// Count only this folder, file, package or library as your own code; may be repeated
    #[arg(long, value_name = "PATH")]
    own: Vec<String>,
}

impl OwnCode {
    /// How to read a profile.
    pub fn options(&self) -> Options {
        Options::owning(self.own.clone())
    }
}
