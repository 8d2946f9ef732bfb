//! A light run, whose three lines vary by different amounts and so have different errors.

use std::io;
use std::path::Path;

use warpath_format::Row;
use warpath_profile::Kind;
use warpath_profile::testing::Recorder;

const US: u64 = 1000;
/// Each line's number, function and kernel, and the least and most microseconds of that kernel.
const LOOP: [(u32, &str, &str, u64, u64); 3] =
    [(2, "encode", "gemm", 90, 110), (4, "decode", "gemm", 1, 400), (6, "rank", "sort", 1, 900)];

pub fn write(dir: &Path) -> io::Result<()> {
    let mut process = Recorder::new(7);
    let cells = LOOP.map(|(number, function, kernel, ..)| {
        let (line, layer) = (format!("app.py:{number} {function}"), format!("layer=net.{function}"));
        let path = ["app.py:9 main", &line, &format!("operator=aten::{function}"), "phase=forward", &layer];
        [
            process.light_cell(&path, Kind::Kernel, (kernel, true)),
            process.light_cell(&[], Kind::RecordedCalls, (kernel, true)),
            process.light_cell(&[], Kind::PassedCalls, (kernel, false)),
        ]
    });
    let (mut random, mut now) = (fastrand::Rng::with_seed(1), 0);
    for step in 0..8000 {
        let is_glimpse = step % 200 < 4;
        if step % 200 == 0 {
            process.resume();
        }
        for ((.., least, most), [work, recorded, passed]) in LOOP.into_iter().zip(cells) {
            let duration = random.u64(least..=most) * US;
            if is_glimpse {
                process.run(work, now, duration);
            }
            process.add(if is_glimpse { recorded } else { passed }, now, Row { count: 1, ..Row::default() });
            now += duration + 10 * US;
        }
    }
    process.write(dir).map(drop)
}
