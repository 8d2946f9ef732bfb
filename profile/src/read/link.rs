//! Translating a recording's own ids into the catalog's.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpath_format::{self as format, FrameKind, Kind, ReadError, Recording};

use super::running::is_running_here;
use super::symbols::{ModuleId, Symbols, demangle};
use crate::known;
use crate::model::limits::{MAX_PATH_BYTES, PATH_TOO_LONG, PATHS_TOO_LARGE};
use crate::model::{
    AttributeTable, Attributes, Catalog, Cell, FrameId, FrameKey, NameId, PathId, ownership, total,
};
use crate::text::file_name;

/// Adds recordings to the catalog. It remembers addresses and kernel names, so that the next process is cheap to add.
pub(super) struct Linker {
    pub catalog: Catalog,
    pub symbols: Symbols,
    /// The frames at an address, outermost first.
    native: FxHashMap<(ModuleId, u64), Box<[FrameId]>>,
    demangled: FxHashMap<NameId, NameId>,
    pub attributes: AttributeTable,
    /// Python frames have been seen, so it is settled whether the program is a script or starts in an installed package.
    entered: bool,
    /// The bytes that the paths of all processes so far take when their frames are written out in full.
    spelled_bytes: u64,
}

impl Linker {
    pub(super) fn new(catalog: Catalog, symbols: Symbols) -> Linker {
        let (native, demangled, attributes) = Default::default();
        Linker { catalog, symbols, native, demangled, attributes, entered: false, spelled_bytes: 0 }
    }

    /// Resolves the symbols of these recordings, all at once, and settles whose code their frames are.
    pub(super) fn prepare<'a>(&mut self, recordings: impl Iterator<Item = &'a Recording> + Clone) {
        for recording in recordings.clone() {
            // A process that still runs has what is left of a library that it deleted.
            let is_gone = |module: &format::Module| {
                module.path.starts_with(b"/") && !Path::new(OsStr::from_bytes(&module.path)).exists()
            };
            if let Some(process) = &recording.process
                && !recording.status.as_ref().is_some_and(|status| status.complete && !status.window)
                && is_running_here(process)
                && recording.modules.iter().any(is_gone)
            {
                self.symbols.held.look_at(process.pid);
            }
            self.symbols.want_all(recording);
        }
        self.symbols.resolve();
        if self.entered {
            return;
        }
        let mut package = None;
        for recording in recordings {
            for node in recording.nodes.iter().filter(|node| node.kind() == FrameKind::Python) {
                self.entered = true;
                let file = text(recording, node.file);
                if ownership::is_own_script(&file) {
                    self.catalog.ownership.has_script = true;
                    return;
                }
                package = package.or_else(|| ownership::package_of(&file).map(str::to_owned));
            }
        }
        self.catalog.ownership.entry_package = package;
    }

    /// Counts each path as often as an output may write it out: once for its cell, and once for each failed allocation at
    /// which it held memory.
    pub(super) fn count_spelled(&mut self, recording: &Recording, cells: &[Cell]) -> Result<(), ReadError> {
        let failures = recording.memory.iter().flat_map(|memory| &memory.failures);
        let holders =
            failures.flat_map(|failure| &failure.holders).map(|holder| &cells[holder.cell as usize]);
        let sizes = cells.iter().chain(holders).map(|cell| self.catalog.spelled_bytes(cell.path, cell.name));
        let spelled_bytes = total(sizes.chain([self.spelled_bytes]));
        if spelled_bytes > self.catalog.size.input.most_spelled() {
            return Err(PATHS_TOO_LARGE);
        }
        self.spelled_bytes = spelled_bytes;
        Ok(())
    }

    fn modules(&mut self, recording: &Recording) -> Vec<ModuleId> {
        recording.modules.iter().map(|module| self.symbols.module_id(module)).collect()
    }

    pub(super) fn cells(&mut self, recording: &Recording, directory: &str) -> Result<Vec<Cell>, ReadError> {
        let mut names: Vec<_> = recording
            .names
            .iter()
            .map(|name| self.catalog.intern_name(&String::from_utf8_lossy(name)))
            .collect();
        names.resize(names.len().max(1), NameId::default());
        let paths = self.paths(recording, &names, directory)?;
        let none = Arc::<Attributes>::default();
        let mut is_counted = vec![false; names.len()];
        let cells = recording.cells.iter().map(|cell| {
            let name = names[cell.name as usize];
            let is_kernel = cell.kind() == Kind::Kernel;
            let name = if is_kernel { self.kernel_name(name) } else { name };
            if is_kernel {
                self.catalog.add_kernel(name);
            }
            // The viewer keeps a copy of an operation's name for each process.
            if !std::mem::replace(&mut is_counted[cell.name as usize], true) {
                self.catalog.size.count_copy(name);
            }
            self.catalog.size.check()?;
            Ok(Cell {
                path: paths[cell.node as usize],
                kind: cell.kind(),
                name,
                thread: cell.thread as usize,
                device: cell.device.map(|device| device as usize),
                shape: cell.shape,
                pageable: cell.pageable,
                attributes: none.clone(),
                flops: None,
                peak_flops: None,
                peak_bytes: 0,
                estimate: None,
                counter_sums: 0..0,
                rows: 0..0,
                bins: 0..0,
            })
        });
        let mut cells = cells.collect::<Result<Vec<_>, ReadError>>()?;
        find_figures(&mut cells, recording);
        Ok(cells)
    }

    fn paths(
        &mut self,
        recording: &Recording,
        names: &[NameId],
        directory: &str,
    ) -> Result<Vec<PathId>, ReadError> {
        let modules = self.modules(recording);
        let mut files = vec![None; names.len()];
        let mut paths = vec![PathId::ROOT];
        for node in recording.nodes.iter().skip(1) {
            let parent = paths[node.parent as usize];
            let path = if node.kind() == FrameKind::Native {
                let (module, catalog) = (modules[node.module as usize], &mut self.catalog);
                let frames = self.native.entry((module, node.address));
                let frames =
                    frames.or_insert_with(|| native_frames(catalog, &self.symbols, module, node.address));
                frames.iter().fold(parent, |path, &frame| catalog.intern_path(path, frame))
            } else {
                let (file, name) = (node.file as usize, names[node.name as usize]);
                let frame = FrameKey {
                    kind: node.kind(),
                    function: if node.kind() == FrameKind::Device { self.kernel_name(name) } else { name },
                    file: match node.kind() {
                        // These keep other things than a file's name there.
                        kind if kind.is_attribute() && kind != FrameKind::Source => names[file],
                        _ => *files[file].get_or_insert_with(|| self.absolute(names[file], directory)),
                    },
                    line: node.line,
                    module: NameId::default(),
                };
                let frame = self.catalog.intern_frame(frame);
                self.catalog.intern_path(parent, frame)
            };
            self.catalog.size.check()?;
            if self.catalog.spelled_bytes(path, NameId::default()) > MAX_PATH_BYTES {
                return Err(PATH_TOO_LONG);
            }
            paths.push(path);
        }
        Ok(paths)
    }

    fn absolute(&mut self, file: NameId, directory: &str) -> NameId {
        let name = self.catalog.name(file);
        if name.is_empty() || name.starts_with(['/', '<']) || directory.is_empty() {
            return file;
        }
        let path = format!("{}/{}", directory.trim_end_matches('/'), name.trim_start_matches("./"));
        self.catalog.intern_name(&path)
    }

    fn kernel_name(&mut self, mangled: NameId) -> NameId {
        *self.demangled.entry(mangled).or_insert_with(|| match demangle(self.catalog.name(mangled)) {
            Some(name) => self.catalog.intern_name(&name),
            None => mangled,
        })
    }
}

fn native_frames(catalog: &mut Catalog, symbols: &Symbols, module: ModuleId, address: u64) -> Box<[FrameId]> {
    let path = String::from_utf8_lossy(&symbols.module(module).path);
    let module_name = catalog.intern_name(&path);
    let unknown = [Default::default()];
    let lines = symbols.lines(module, address).filter(|lines| !lines.is_empty()).unwrap_or(&unknown);
    let frames =
        lines.iter().filter(|line| !known::contains(&line.function, |code| code.detours)).map(|line| {
            let function = match line.function.as_str() {
                "" => catalog.intern_name(&format!("{}+{address:#x}", file_name(&path))),
                function => catalog.intern_name(function),
            };
            let file = catalog.intern_name(&line.file);
            catalog.intern_frame(FrameKey {
                kind: FrameKind::Native,
                function,
                file,
                line: line.line,
                module: module_name,
            })
        });
    frames.collect()
}

pub(super) fn text(recording: &Recording, name: u32) -> std::borrow::Cow<'_, str> {
    recording.names.get(name as usize).map_or("".into(), |name| String::from_utf8_lossy(name))
}

/// Tells each cell where its figures lie in the recording's tables, which are sorted by cell.
pub(super) fn find_figures(cells: &mut [Cell], recording: &Recording) {
    let (mut rows, mut bins, mut sums) = (0..0, 0..0, 0..0);
    for (cell, id) in cells.iter_mut().zip(0..) {
        rows = next_run(&recording.rows, rows.end, |row| row.cell == id);
        bins = next_run(&recording.bins, bins.end, |bin| bin.cell == id);
        sums = next_run(&recording.counter_sums, sums.end, |sum| sum.cell == id);
        (cell.rows, cell.bins, cell.counter_sums) = (rows.clone(), bins.clone(), sums.clone());
    }
}

/// The entries from `start` on that belong together.
fn next_run<T>(entries: &[T], start: usize, belongs: impl Fn(&T) -> bool) -> Range<usize> {
    start..start + entries[start..].iter().take_while(|entry| belongs(entry)).count()
}
