//! A backend with no driver behind it, whose device finishes each launch at once. It uses the public API only.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::BufReader;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use warpath_format::{ChunkReader, RECORDING_EXTENSION, Recording};
use warpath_gpu::{
    Activity, Backend, Call, CallKind, Collector, CorrelationId, HostTime, Kind, Name, Round, Runtime,
    Settings, Sink, name,
};

/// How long every kernel takes.
const KERNEL_NS: u64 = 40;
/// A thread's launches come from this many call paths in turn.
const PATHS: u64 = 4;
/// As with a real driver, a thread can be only so far ahead of the device: this many batches.
const BATCHES_AHEAD: u64 = 4;

struct Ticket {
    id: CorrelationId,
    time: HostTime,
    kernel: Name,
    /// On a batch's last launch, tells its thread that the batch is done.
    done: Option<Box<mpsc::Sender<()>>>,
}

#[derive(Default)]
struct Device {
    finished: Vec<Ticket>,
}

impl Collector for Device {
    type Ticket = Ticket;

    fn collect(&mut self, _: Round, sink: &mut Sink<Ticket>) -> Duration {
        sink.take_tickets(|ticket| self.finished.push(ticket));
        for Ticket { id, time, kernel, done } in self.finished.drain(..) {
            let mut activity = Activity::new(id, Kind::Kernel);
            (activity.name, activity.times) = (Some(kernel), Some((time, time + KERNEL_NS)));
            sink.activity(activity);
            if let Some(done) = done {
                let _ = done.send(());
            }
        }
        Duration::from_millis(100)
    }
}

/// So many different names.
pub fn kernels(count: usize) -> Vec<Name> {
    (0..count).map(|number| Name::new(format!("kernel_{number}").as_bytes())).collect()
}

/// A runtime of its own, with the synthetic backend, recording to a temporary folder.
pub struct Pipeline {
    backend: Backend<Ticket>,
    folder: TempDir,
}

impl Pipeline {
    /// Starts the runtime's threads, which last as long as the process.
    pub fn start() -> Result<Pipeline> {
        let folder = tempfile::tempdir()?;
        let mut settings = Settings::new(folder.path());
        settings.exit_limit = Duration::from_secs(60);
        let backend = Runtime::new(settings).register(name!("synthetic"), Device::default());
        Ok(Pipeline { backend: backend.context("the backend was refused")?, folder })
    }

    /// Makes `count` launches on this thread, of `kernels` in turn, in batches of `batch`. The last may still be on
    /// their way.
    pub fn launch(&self, count: u64, kernels: &[Name], batch: u64) {
        let (done, finished) = mpsc::channel();
        for (number, &kernel) in (1..=count).zip(kernels.iter().cycle()) {
            let ends_batch = number.is_multiple_of(batch);
            self.launch_below(number % PATHS, kernel, ends_batch.then(|| Box::new(done.clone())));
            if ends_batch {
                self.backend.wake();
                if number / batch >= BATCHES_AHEAD {
                    // A launch that was lost never answers, and `verify` will say so.
                    let _ = finished.recv_timeout(Duration::from_secs(10));
                }
            }
        }
    }

    #[inline(never)]
    fn launch_below(&self, frames: u64, kernel: Name, done: Option<Box<mpsc::Sender<()>>>) {
        if frames > 0 {
            self.launch_below(frames - 1, kernel, done);
        } else if let Some(submission) = self.backend.begin(Call::new(name!("launch"), CallKind::Launch)) {
            let ticket = Ticket { id: submission.id(), time: submission.time(), kernel, done };
            let _ = submission.accepted_with(ticket);
        }
        // Keeps the frame.
        black_box(frames);
    }

    /// Waits until all work is in the file.
    pub fn flush(&self) {
        self.backend.runtime().flush();
    }

    /// Fails unless the file holds exactly `launches`, each attributed and timed.
    pub fn verify(&self, launches: u64) -> Result<()> {
        let mut files = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        let file =
            files.find(|path| path.extension().is_some_and(|extension| extension == RECORDING_EXTENSION));
        let mut chunks =
            ChunkReader::new(BufReader::new(File::open(file.context("nothing was recorded")?)?))?;
        let mut recording = Recording::default();
        while let Some(checkpoint) = chunks.read()? {
            recording.merge(checkpoint);
        }
        let counts = recording.status.context("no checkpoint was written")?.accounting;
        ensure!(
            [counts.submitted, counts.attributed, counts.unmatched] == [launches, launches, 0],
            "{launches} launches gave {counts:?}"
        );
        let (count, gpu_ns) =
            recording.rows.iter().fold((0, 0), |sum, row| (sum.0 + row.count, sum.1 + row.gpu_ns));
        ensure!(
            (count, gpu_ns) == (launches, launches * KERNEL_NS),
            "the tree has {count} launches of {gpu_ns} ns"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verifying_accepts_the_exact_count_only() {
        let pipeline = Pipeline::start().unwrap();
        pipeline.launch(1000, &kernels(3), 64);
        pipeline.flush();
        pipeline.verify(1000).unwrap();
        assert!(pipeline.verify(999).is_err());
    }
}
