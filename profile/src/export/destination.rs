//! Putting an output in place whole or not at all, and never over a profile's own files.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::Builder;
use warpath_format::{
    ChunkReader, RECORDING_EXTENSION, RUN_FILE, ReadError, TIMELINE_EXTENSION, UNWRITTEN_EXTENSION,
};
use warpath_protocol::history::recordings;

use super::Error;
use crate::read::open_plain;
use crate::read::symbols::SYMBOLS_EXTENSION;

const PROFILE_EXTENSIONS: [&str; 4] =
    [RECORDING_EXTENSION, TIMELINE_EXTENSION, SYMBOLS_EXTENSION, UNWRITTEN_EXTENSION];
const BUFFER_BYTES: usize = 1 << 18;

/// What exporters write to. It is `Send` for the Parquet writer's sake.
pub(super) type Output<'a> = &'a mut (dyn Write + Send);

/// Has `fill` write a file that replaces `path` only if all goes well. `-`, pipes and devices are written directly.
///
/// An [`Error`] that `fill` has wrapped in its [`io::Error`] is passed on as it is.
pub fn write_file<T>(
    path: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<T>,
) -> Result<T, Error> {
    let write = || {
        if path == Path::new("-") {
            return buffered(io::stdout(), fill);
        }
        if is_stream(path) {
            return buffered(File::options().append(true).open(path)?, fill);
        }
        let target = resolve(path)?;
        if target.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::Error::other("it is a folder, and this format is one file"));
        }
        let mut partial = partial(0o666).tempfile_in(parent(&target)).map_err(without_path)?;
        // A file that was private stays so.
        if let Ok(earlier) = target.metadata() {
            partial.as_file().set_permissions(Permissions::from_mode(earlier.mode() & 0o777))?;
        }
        let result = buffered(partial.as_file_mut(), fill)?;
        partial.as_file().sync_all()?;
        partial.persist(&target)?;
        Ok(result)
    };
    write().map_err(|cause| explain(path, cause))
}

/// The same for a folder, which must be new or empty.
pub(super) fn write_folder<T>(path: &Path, fill: impl FnOnce(&Path) -> io::Result<T>) -> Result<T, Error> {
    let write = || {
        if path == Path::new("-") || path.metadata().is_ok_and(|found| !found.is_dir()) {
            return Err(io::Error::other("this format is a folder; pick a new name for -o"));
        }
        let target = resolve(path)?;
        if target.read_dir().is_ok_and(|mut files| files.next().is_some()) {
            return Err(io::Error::other("the folder is not empty; pick a new name for -o"));
        }
        let mut partial = partial(0o777).tempdir_in(parent(&target)).map_err(without_path)?;
        let result = fill(partial.path())?;
        sync_files(partial.path())?;
        fs::rename(partial.path(), &target)?;
        partial.disable_cleanup(true);
        Ok(result)
    };
    write().map_err(|cause| explain(path, cause))
}

/// Where to keep large temporary files: beside the output, since the system's folder for them is often memory.
pub(super) fn scratch_folder(out: &Path) -> PathBuf {
    if out == Path::new("-") || is_stream(out) { std::env::temp_dir() } else { parent(out).to_owned() }
}

fn buffered<T>(to: impl Write + Send, fill: impl FnOnce(Output) -> io::Result<T>) -> io::Result<T> {
    let mut buffer = BufWriter::with_capacity(BUFFER_BYTES, to);
    let result = fill(&mut buffer)?;
    buffer.flush()?;
    Ok(result)
}

/// Some file systems, such as NFS, say that they are full only when a file is synced or closed.
fn sync_files(folder: &Path) -> io::Result<()> {
    folder.read_dir()?.try_for_each(|entry| {
        let path = entry?.path();
        if path.is_dir() { sync_files(&path) } else { File::open(path)?.sync_all() }
    })
}

fn is_stream(path: &Path) -> bool {
    // These may lead to a plain file, which the shell has opened and must go on holding.
    ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name))
        || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Follows links, and refuses a file that is part of any profile or would be read as one.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let reserved = |file: &Path| {
        file.ends_with(RUN_FILE)
            || file.extension().is_some_and(|found| PROFILE_EXTENSIONS.iter().any(|known| found == *known))
    };
    let is_profile = |folder: &Path| recordings(folder).next().is_some();
    if is_stored_by_warpath(&target) || (reserved(&target) && is_profile(parent(&target))) {
        return Err(io::Error::other("that name belongs to a profile; pick another"));
    }
    Ok(target)
}

fn is_stored_by_warpath(path: &Path) -> bool {
    let header = open_plain(path).map(ChunkReader::new);
    matches!(header, Ok(Ok(_) | Err(ReadError::Newer(_))))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn partial(mode: u32) -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".warpath-").suffix(".partial").permissions(Permissions::from_mode(mode));
    builder
}

/// The temporary file's name would mean nothing to the user.
fn without_path(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::NotFound => io::Error::new(ErrorKind::NotFound, "its folder does not exist"),
        kind => kind.into(),
    }
}

fn explain(path: &Path, cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| Error::Write { path: path.to_owned(), cause })
}
