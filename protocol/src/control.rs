//! How `attach`, `top` and the launcher talk to a process that is being profiled.
//!
//! A *window* is a stretch of time that a process records into a second folder, as a profile of its own. A
//! client opens one over the process's socket, which serves only its own user. Each request and each reply is a
//! few bytes ending in a zero. A window lasts until it is closed or its client is gone.
//!
//! To reach every rank on every host, a client writes a [`Notice`] into the run's folder instead.

use std::ffi::OsStr;
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The longest request, reply or notice.
pub const MAX_MESSAGE_BYTES: usize = 4200;
/// The reply to a request that was carried out. Any other is the reason why it was not.
pub const DONE: &[u8] = b"ok";
/// The seconds that a [`Request::Live`] window keeps.
pub const LIVE_SECONDS: u64 = 30;
/// The file in a run's folder that holds a [`Notice`]. Processes of a light run, or that started with
/// recording off, read it once a second.
pub const NOTICE_FILE: &str = "window.notice";

/// The abstract socket of the process with this id in the pid namespace with this inode.
pub fn socket_name(pid_namespace: u64, pid: u32) -> String {
    format!("warpath-{pid_namespace}-{pid}")
}

/// What a client asks of a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Open a window into this folder, which exists and is absolute.
    Record(PathBuf),
    /// The same, keeping only the last [`LIVE_SECONDS`] and no timeline.
    Live(PathBuf),
    /// Close this connection's window. The reply comes once its files are whole.
    Close,
    /// Write all finished work to the run's own folder.
    Flush,
}

impl Request {
    /// The request as it is sent, without its final zero.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Request::Record(folder) => [b"record ", folder.as_os_str().as_bytes()].concat(),
            Request::Live(folder) => [b"live ", folder.as_os_str().as_bytes()].concat(),
            Request::Close => b"close".to_vec(),
            Request::Flush => b"flush".to_vec(),
        }
    }

    /// Undoes [`Request::encode`].
    pub fn decode(message: &[u8]) -> Option<Self> {
        match message {
            b"close" => Some(Request::Close),
            b"flush" => Some(Request::Flush),
            _ => match word_and_folder(message)? {
                ("record", folder) => Some(Request::Record(folder)),
                ("live", folder) => Some(Request::Live(folder)),
                _ => None,
            },
        }
    }
}

/// Asks every process of a run to record into a folder that they all see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// When the window closes, in milliseconds since the Unix epoch. Removing the file closes it sooner.
    pub until_unix_ms: u64,
    /// Where it goes.
    pub folder: PathBuf,
}

impl Notice {
    /// The file's contents.
    pub fn encode(&self) -> Vec<u8> {
        [format!("{} ", self.until_unix_ms).as_bytes(), self.folder.as_os_str().as_bytes()].concat()
    }

    /// Undoes [`Notice::encode`].
    pub fn decode(contents: &[u8]) -> Option<Self> {
        let (until, folder) = word_and_folder(contents)?;
        Some(Notice { until_unix_ms: until.parse().ok()?, folder })
    }
}

fn word_and_folder(message: &[u8]) -> Option<(&str, PathBuf)> {
    let (word, folder) = message.split_at(message.iter().position(|&byte| byte == b' ')?);
    let folder =
        Some(PathBuf::from(OsStr::from_bytes(&folder[1..]))).filter(|folder| folder.is_absolute())?;
    Some((str::from_utf8(word).ok()?, folder))
}

/// Reads one message. `None` is the end of the stream; one that is too long is an error as soon as it is.
pub fn read_message(stream: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut message = Vec::new();
    stream.take(MAX_MESSAGE_BYTES as u64).read_until(0, &mut message)?;
    match message.pop() {
        Some(0) => Ok(Some(message)),
        None => Ok(None),
        Some(_) => Err(io::Error::new(io::ErrorKind::InvalidData, "the message is too long, or cut short")),
    }
}
