//! The timer's thread. It obeys `--delay` and `--duration`, and the *notice*: a file in the run's folder that asks every
//! rank of a job to open a window.

use std::thread;
use std::time::{Duration, SystemTime};

use warpath_format::OmissionKind;
use warpath_protocol::control::{MAX_MESSAGE_BYTES, NOTICE_FILE, Notice};

use super::window::{Controls, OpenWindow};
use crate::model::HostTime;
use crate::process::os;

/// Every rank looks for the notice this often, on a file system that they all share.
const NOTICE_PERIOD: Duration = Duration::from_secs(1);

pub(crate) fn follow(controls: Controls) {
    let (shared, settings) = (controls.shared, &controls.shared.settings);
    let timers = [(settings.start_at, true), (settings.stop_at, false)];
    let mut timers: Vec<_> = timers.into_iter().filter_map(|(time, on)| Some((time?, on))).collect();
    // Timers that expired before this process began are already reflected in the switch's first state.
    timers.retain(|&(time, _)| time > shared.epoch);
    let mut followed: Option<(Notice, Option<OpenWindow>)> = None;
    while settings.awaits_windows() || !timers.is_empty() {
        for (_, on) in timers.extract_if(.., |(time, _)| *time <= HostTime::now()) {
            controls.switch.choose(on);
        }
        let notice = settings
            .awaits_windows()
            .then(|| read_notice(controls))
            .flatten()
            .filter(|notice| !time_left(notice).is_zero());
        if notice.as_ref() != followed.as_ref().map(|(notice, _)| notice) {
            drop(followed.take());
            followed = notice.map(|notice| {
                let window = OpenWindow::new(controls, &notice.folder, false);
                let missed =
                    |error| format!("A window into {} was missed: {error}.", notice.folder.display());
                let window = window.map_err(|error| shared.omit(OmissionKind::Work, missed(error))).ok();
                (notice, window)
            });
        }
        let timers = timers.iter().map(|&(time, _)| Duration::from_nanos(time - HostTime::now()));
        let closing = followed.as_ref().map(|(notice, _)| time_left(notice));
        thread::sleep(timers.chain(closing).fold(NOTICE_PERIOD, Duration::min));
    }
}

fn read_notice(Controls { shared, disk, .. }: Controls) -> Option<Notice> {
    let (contents, owner) =
        disk.read_with_owner(&shared.settings.output.join(NOTICE_FILE), MAX_MESSAGE_BYTES).ok()?;
    // Others may be able to write to a shared folder. So a notice is obeyed only if the process's own user wrote it.
    Notice::decode(&contents).filter(|_| owner == os::own_user())
}

fn time_left(notice: &Notice) -> Duration {
    Duration::from_millis(notice.until_unix_ms)
        .saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}
