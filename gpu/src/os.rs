//! Questions to the system that `std` cannot ask.

#![expect(unsafe_code, reason = "it calls libc")]

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

/// This process's effective user.
pub(crate) fn own_user() -> u32 {
    // SAFETY: the call cannot fail.
    unsafe { libc::geteuid() }
}

/// The effective user of the process at the other end.
pub(crate) fn peer_user(stream: &UnixStream) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (socket, into) = (stream.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: the option is a `ucred`, and there is room for one.
    let status = unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, into, &mut size) };
    (status == 0).then_some(peer.uid)
}

pub(crate) fn file_size_is_limited() -> bool {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it only writes the limit.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur != libc::RLIM_INFINITY
}
