//! Reading and writing files through a clerk. A file stays open for one read or write only.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Clerk;
use crate::process::syscall;

impl Clerk {
    /// Runs `work` on the clerk, with the file's descriptor.
    fn with_file<R: Send>(
        &self,
        path: &Path,
        flags: i32,
        work: impl FnOnce(usize) -> io::Result<R> + Send,
    ) -> io::Result<R> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        let arguments =
            [libc::AT_FDCWD as usize, path.as_ptr() as usize, (flags | libc::O_CLOEXEC) as usize, 0o666];
        // SAFETY: the path is a C string, and the descriptor is this job's own.
        self.run(|| unsafe {
            let file = syscall::call(libc::SYS_openat, arguments)?;
            let result = work(file);
            let _ = syscall::call(libc::SYS_close, [file]);
            result
        })
    }

    /// Makes an empty file, where there is none of that name.
    pub(crate) fn create_new(&self, path: &Path) -> io::Result<()> {
        self.with_file(path, libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL, |_| Ok(()))
    }

    /// Writes the parts one after another from `start`, which is 0 or else the file's length. A failure cuts the file back
    /// to there. If it has another length, somebody has deleted or changed it, and the error is `NotFound`.
    pub(crate) fn write_at(&self, path: &Path, start: u64, parts: &[&[u8]]) -> io::Result<()> {
        let flags = if start == 0 { libc::O_CREAT | libc::O_TRUNC } else { 0 };
        // If somebody has put a pipe in the file's place, `O_RDWR` keeps the open from blocking. `O_NONBLOCK` would too,
        // but it makes the open fail while a file server holds a lease on the file.
        self.with_file(path, libc::O_RDWR | flags, |file| {
            // SAFETY: the call takes three numbers.
            if unsafe { syscall::call(libc::SYS_lseek, [file, 0, libc::SEEK_END as usize]) }? as u64 != start
            {
                return Err(io::ErrorKind::NotFound.into());
            }
            let mut offset = start as usize;
            for mut part in parts.iter().copied() {
                while !part.is_empty() {
                    // SAFETY: the kernel reads the part's own bytes.
                    let written = unsafe {
                        syscall::call(libc::SYS_pwrite64, [file, part.as_ptr() as usize, part.len(), offset])
                    };
                    let Ok(count @ 1..) = written else {
                        // SAFETY: the call takes two numbers.
                        let _ = unsafe { syscall::call(libc::SYS_ftruncate, [file, start as usize]) };
                        return Err(written.err().unwrap_or(io::ErrorKind::WriteZero.into()));
                    };
                    (part, offset) = (&part[count..], offset + count);
                }
            }
            Ok(())
        })
    }

    /// The names in a folder.
    pub(crate) fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        const LENGTH: usize = std::mem::offset_of!(libc::dirent64, d_reclen);
        const NAME: usize = std::mem::offset_of!(libc::dirent64, d_name);
        // The clerk cannot allocate, so a folder that may not have fitted is read again into a larger buffer.
        let mut bytes = vec![0u8; 1 << 13];
        let length = loop {
            let whole = self.with_file(folder, libc::O_RDONLY | libc::O_DIRECTORY, |file| {
                let mut length = 0;
                while let Some(room) =
                    bytes.get_mut(length..).filter(|room| room.len() >= size_of::<libc::dirent64>())
                {
                    let arguments = [file, room.as_mut_ptr() as usize, room.len()];
                    // SAFETY: the kernel writes within the buffer.
                    match unsafe { syscall::call(libc::SYS_getdents64, arguments) }? {
                        0 => return Ok(Some(length)),
                        count => length += count,
                    }
                }
                Ok(None)
            })?;
            match whole {
                Some(length) => break length,
                None => bytes.resize(4 * bytes.len(), 0),
            }
        };
        let (mut names, mut rest) = (Vec::new(), &bytes[..length]);
        while rest.len() > NAME {
            let entry;
            (entry, rest) = rest.split_at(u16::from_ne_bytes([rest[LENGTH], rest[LENGTH + 1]]).into());
            let name = CStr::from_bytes_until_nul(&entry[NAME..]).unwrap_or_default().to_bytes();
            names.extend((name != b"." && name != b"..").then(|| OsStr::from_bytes(name).to_owned()));
        }
        Ok(names)
    }

    /// The first `most` bytes of a file.
    pub(crate) fn read(&self, path: &Path, most: usize) -> io::Result<Vec<u8>> {
        self.read_with_owner(path, most).map(|(bytes, _)| bytes)
    }

    /// The first `most` bytes of a file, and the user who owns it.
    pub(crate) fn read_with_owner(&self, path: &Path, most: usize) -> io::Result<(Vec<u8>, u32)> {
        // The clerk cannot allocate, so a file that fills the buffer is read again into a larger one.
        let mut bytes = vec![0; most.min(1 << 13)];
        loop {
            // A pipe in the file's place must not hold the clerk up.
            let (length, owner) = self.with_file(path, libc::O_RDONLY | libc::O_NONBLOCK, |file| {
                let (mut status, mut length) = (MaybeUninit::<libc::stat>::uninit(), 0);
                // SAFETY: `fstat` fills the structure when it succeeds, and `read` writes within the buffer.
                unsafe {
                    syscall::call(libc::SYS_fstat, [file, status.as_mut_ptr() as usize])?;
                    loop {
                        let room = &mut bytes[length..];
                        match syscall::call(libc::SYS_read, [file, room.as_mut_ptr() as usize, room.len()])? {
                            0 => return Ok((length, status.assume_init_ref().st_uid)),
                            count => length += count,
                        }
                    }
                }
            })?;
            if length < bytes.len() || length == most {
                bytes.truncate(length);
                return Ok((bytes, owner));
            }
            bytes.resize(most.min(8 * length), 0);
        }
    }
}
