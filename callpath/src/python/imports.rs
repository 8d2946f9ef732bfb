//! Redirects the interpreter's calls of a library function, through its global offset table.
//!
//! The preloaded library has a walk of its own in `elf.rs`, because it may link no other crate. This one reads through [`Memory`].

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::Memory;
use crate::modules::{DT_STRTAB, DT_SYMTAB, Image};
use crate::patch;

const DT_PLTRELSZ: u64 = 2;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;
const DT_RELACOUNT: u64 = 0x6fff_fff9;
/// `GLOB_DAT` and `JUMP_SLOT`: the relocations that fill the table.
const TABLE_ENTRY: [u32; 2] = if cfg!(target_arch = "aarch64") { [1025, 1026] } else { [6, 7] };
const RELOCATION_SIZE: u64 = size_of::<libc::Elf64_Rela>() as u64;
const SYMBOL_SIZE: u64 = size_of::<libc::Elf64_Sym>() as u64;

/// The entries of one object's table that lead to one function.
pub(super) struct Import {
    entries: Vec<u64>,
    image: Range<u64>,
}

impl Import {
    /// `name` includes its terminator. Unlike the loader's own look-ups, this takes no lock.
    pub(super) fn find<const N: usize>(
        image: &Image,
        name: &[u8; N],
        memory: &mut impl Memory,
    ) -> Option<Import> {
        let (names, symbols) =
            (image.dynamic_address(DT_STRTAB, memory)?, image.dynamic_address(DT_SYMTAB, memory)?);
        // The leading relative relocations name no symbol, and there are tens of thousands.
        let relative = image.dynamic_value(DT_RELACOUNT, memory).unwrap_or(0) * RELOCATION_SIZE;
        let mut entries = Vec::new();
        for (start, size, skipped) in [(DT_RELA, DT_RELASZ, relative), (DT_JMPREL, DT_PLTRELSZ, 0)] {
            let (Some(start), Some(size)) =
                (image.dynamic_address(start, memory), image.dynamic_value(size, memory))
            else {
                continue;
            };
            let table = memory.bytes(start + skipped, size.checked_sub(skipped)?)?;
            for [place, info, _] in
                records(&table).filter(|[_, info, _]| TABLE_ENTRY.contains(&(*info as u32)))
            {
                let offset = memory.int(symbols + (info >> 32) * SYMBOL_SIZE)? as u32;
                if memory.array(names + u64::from(offset)).as_ref() == Some(name) {
                    entries.push(place.wrapping_add(image.bias));
                }
            }
        }
        Some(Import { entries, image: image.range.clone() })
    }

    /// The function that the entries lead to, once the loader has bound one to another object.
    ///
    /// # Safety
    /// The object is still loaded.
    pub(super) unsafe fn target(&self) -> Option<u64> {
        // SAFETY: an entry is an aligned word of the object.
        let read = |&entry: &u64| unsafe { (*(entry as *const AtomicU64)).load(Relaxed) };
        self.entries.iter().map(read).find(|target| !self.image.contains(target))
    }

    /// Points the entries at `function`. A thread that calls through one sees the old or the new.
    ///
    /// # Safety
    /// The object is still loaded, and `function` can stand in for the target.
    pub(super) unsafe fn redirect(&self, function: u64) -> Option<()> {
        // SAFETY: by the contract; an entry is an aligned word of the object.
        self.entries
            .iter()
            .all(|&entry| unsafe { patch::replace(entry as *mut usize, function as usize) })
            .then_some(())
    }
}

/// A table whose records are `N` words each.
fn records<const N: usize>(table: &[u8]) -> impl Iterator<Item = [u64; N]> {
    table.as_chunks::<8>().0.as_chunks::<N>().0.iter().map(|record| record.map(u64::from_ne_bytes))
}
