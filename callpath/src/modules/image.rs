//! One loaded ELF object, described from its own headers in memory.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::loader;
use crate::frame::Module;
use crate::memory::Memory;

const PROGRAM_HEADER_SIZE: u64 = 56;
const NT_GNU_BUILD_ID: i32 = 3;
pub(crate) const DT_STRTAB: u64 = 5;
pub(crate) const DT_SYMTAB: u64 = 6;
const DT_GNU_HASH: u64 = 0x6fff_fef5;

/// A module at the address where it is loaded.
pub(crate) struct Image {
    pub module: Arc<Module>,
    /// What was added to the file's virtual addresses.
    pub bias: u64,
    /// From its first segment to its last.
    pub range: Range<u64>,
    segments: Vec<Range<u64>>,
    /// The address of `.eh_frame_hdr`.
    pub unwind_index: Option<u64>,
    dynamic: Option<u64>,
    /// The loader's name for it and its build id, with the address of each.
    marks: [(u64, Vec<u8>); 2],
}

impl Image {
    /// Describes the object that holds `address`.
    pub(super) fn read(address: u64, memory: &mut impl Memory) -> Option<Image> {
        let loader::Placement { bias, name: name_address, headers } = loader::locate(address, memory)?;
        let mut segments = Vec::new();
        let (mut unwind_index, mut dynamic, mut build_id) = (None, None, None);
        for header in (0..u64::from(headers.1)).map(|index| headers.0 + index * PROGRAM_HEADER_SIZE) {
            let first = memory.word(header + 16)?.wrapping_add(bias);
            let segment = first..first.checked_add(memory.word(header + 40)?)?;
            match memory.int(header)? as u32 {
                libc::PT_LOAD => segments.push(segment),
                libc::PT_GNU_EH_FRAME => unwind_index = Some(segment.start),
                libc::PT_DYNAMIC => dynamic = Some(segment.start),
                libc::PT_NOTE if build_id.is_none() => build_id = find_build_id(segment, memory),
                _ => {}
            }
        }
        let start = segments.iter().map(|segment| segment.start).min()?;
        let end = segments.iter().map(|segment| segment.end).max()?;
        let build_id = build_id.unwrap_or((headers.0, Vec::new()));
        let mut name = memory.string(name_address)?;
        let path = absolute_path(&name, start);
        name.push(0);
        let (size, modified_ns) = path.metadata().map_or((0, 0), |file| {
            let seconds = file.mtime().max(0) as u64;
            (file.size(), seconds.saturating_mul(1_000_000_000).saturating_add(file.mtime_nsec() as u64))
        });
        let module = Arc::new(Module::new(path, build_id.1.clone(), size, modified_ns));
        let marks = [(name_address, name), build_id];
        let image = Image { module, bias, range: start..end, segments, unwind_index, dynamic, marks };
        image.holds(address).then_some(image)
    }

    /// The kernel leaves the space between an object's segments free. In RHEL 8's loader that is 2 MB, and whole
    /// libraries are put there.
    pub(crate) fn holds(&self, address: u64) -> bool {
        self.segments.iter().any(|segment| segment.contains(&address))
    }

    /// Whether this object is still the one at its address.
    pub(crate) fn is_loaded(&self, memory: &mut impl Memory) -> bool {
        self.marks
            .iter()
            .all(|(address, mark)| memory.bytes(*address, mark.len() as u64).as_ref() == Some(mark))
    }

    /// The addresses of a symbol that this object exports. Unlike `dlsym`, it takes no lock, and it
    /// works on an object that was opened with `RTLD_LOCAL`.
    pub(crate) fn symbol(&self, name: &str, memory: &mut impl Memory) -> Option<Range<u64>> {
        let table = self.dynamic_address(DT_GNU_HASH, memory)?;
        let symbols = self.dynamic_address(DT_SYMTAB, memory)?;
        let strings = self.dynamic_address(DT_STRTAB, memory)?;
        let unsigned = |memory: &mut _, address| Memory::int(memory, address).map(|n| u64::from(n as u32));
        let hash =
            u64::from(name.bytes().fold(5381u32, |h, byte| h.wrapping_mul(33).wrapping_add(byte.into())));
        let (bucket_count, first_hashed) = (unsigned(memory, table)?, unsigned(memory, table + 4)?);
        let buckets = table + 16 + 8 * unsigned(memory, table + 8)?;
        let mut index = unsigned(memory, buckets + 4 * hash.checked_rem(bucket_count)?)?;
        loop {
            let link = unsigned(memory, buckets + 4 * (bucket_count + index.checked_sub(first_hashed)?))?;
            let symbol = symbols + 24 * index;
            if link | 1 == hash | 1 {
                let text = strings + unsigned(memory, symbol)?;
                let is_defined = memory.array(symbol + 6)? != [0, 0];
                if is_defined && memory.string(text)? == name.as_bytes() {
                    let start = memory.word(symbol + 8)?.wrapping_add(self.bias);
                    return Some(start..start.checked_add(memory.word(symbol + 16)?)?);
                }
            }
            if link & 1 == 1 {
                return None;
            }
            index += 1;
        }
    }

    /// The value of an entry of its dynamic section.
    pub(crate) fn dynamic_value(&self, wanted: u64, memory: &mut impl Memory) -> Option<u64> {
        let mut entry = self.dynamic?;
        while Some(memory.word(entry)?).filter(|&tag| tag != 0)? != wanted {
            entry += 16;
        }
        memory.word(entry + 8)
    }

    /// The same, for an entry that holds an address.
    pub(crate) fn dynamic_address(&self, wanted: u64, memory: &mut impl Memory) -> Option<u64> {
        // The loader relocates these entries in place, unless the section is read-only.
        let value = self.dynamic_value(wanted, memory)?;
        [value, value.wrapping_add(self.bias)].into_iter().find(|address| self.range.contains(address))
    }
}

fn find_build_id(notes: Range<u64>, memory: &mut impl Memory) -> Option<(u64, Vec<u8>)> {
    let mut note = notes.start;
    while note < notes.end {
        let (name_size, size) =
            (u64::from(memory.int(note)? as u32), u64::from(memory.int(note + 4)? as u32));
        let content = note + 12 + name_size.next_multiple_of(4);
        if memory.int(note + 8)? == NT_GNU_BUILD_ID && memory.array(note + 12)? == *b"GNU\0" {
            return Some((content, memory.bytes(content, size)?));
        }
        note = content + size.next_multiple_of(4);
    }
    None
}

/// The loader has no name for the executable, and keeps a relative one as it was given, in a
/// working directory that may have changed since. For those, the kernel says what is at `start`.
fn absolute_path(name: &[u8], start: u64) -> PathBuf {
    let given = PathBuf::from(OsStr::from_bytes(name));
    if given.is_absolute() {
        return given;
    }
    mapped_file(start)
        .or_else(|| if name.is_empty() { std::env::current_exe() } else { std::path::absolute(&given) }.ok())
        .unwrap_or(given)
}

fn mapped_file(address: u64) -> Option<PathBuf> {
    let maps = crate::files::read("/proc/thread-self/maps", usize::MAX).ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        let path = fields.nth(4)?.trim_ascii_start();
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        (range.contains(&address) && !path.is_empty()).then(|| OsStr::from_bytes(path).into())
    })
}

#[cfg(test)]
mod tests {
    use crate::memory::Probed;
    use crate::modules::find;

    #[test]
    fn the_space_between_segments_is_not_the_objects() {
        let mut memory = Probed::default();
        let image = find(super::mapped_file as *const () as u64, &mut memory).unwrap();
        let gap = image.segments.windows(2).find(|pair| pair[0].end < pair[1].start).unwrap()[0].end;
        assert!(find(gap - 1, &mut memory).is_some() && find(gap, &mut memory).is_none());
    }
}
