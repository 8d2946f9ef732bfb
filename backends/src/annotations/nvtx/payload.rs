//! Reads the fields of a range's payload by their names, from the schema that the payload's library registered.
//!
//! The layouts and numbers are those of `nvToolsExtPayload.h`. Only integers and registered strings at stated offsets are read.

use std::ffi::c_char;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use warpath_gpu::Domain;

use crate::c_strings::bytes_of;
use crate::locks::fill_first_free;

/// The bits of `fieldMask` that say that a schema has a name, and an id of its own choosing.
const HAS_NAME: u64 = 1 << 1;
const HAS_ID: u64 = 1 << 8;
const STATIC_SCHEMA: u64 = 1;
const REGISTERED_STRING: u64 = 80;

/// `nvtxPayloadSchemaEntry_t`.
#[repr(C)]
struct Entry {
    flags: u64,
    kind: u64,
    name: *const c_char,
    _description_and_detail: [u64; 2],
    offset: u64,
    _rest: [usize; 2],
}

/// `nvtxPayloadSchemaAttr_t`.
#[repr(C)]
pub(super) struct Description {
    present: u64,
    name: *const c_char,
    kind: u64,
    _flags: u64,
    entries: *const Entry,
    count: usize,
    _size_and_alignment: [usize; 2],
    id: u64,
}

/// `nvtxPayloadData_t`.
#[repr(C)]
pub(super) struct Data {
    schema: u64,
    size: usize,
    bytes: *const u8,
}

/// What the handle of a registered string points to first.
#[repr(C)]
pub(super) struct Text(pub(super) &'static [u8]);

struct Field {
    name: Box<[u8]>,
    offset: usize,
    width: usize,
    is_text: bool,
}

struct Schema {
    domain: Domain,
    id: u64,
    name: Box<[u8]>,
    fields: Vec<Field>,
}

/// They are filled in order. A schema that finds no room has no fields.
static SCHEMAS: [OnceLock<Schema>; 256] = [const { OnceLock::new() }; 256];

/// Keeps a schema, and gives its id.
///
/// # Safety
/// The description is as NVTX's API says.
pub(super) unsafe fn register(domain: Domain, description: &Description) -> u64 {
    /// Ids below this one are for libraries to choose.
    static NEXT_ID: AtomicU64 = AtomicU64::new(1 << 32);
    let has = |bit| description.present & bit != 0;
    let id = if has(HAS_ID) && description.id != 0 {
        description.id
    } else {
        NEXT_ID.fetch_add(1, Ordering::Relaxed)
    };
    let is_readable = description.kind == STATIC_SCHEMA && !description.entries.is_null();
    // SAFETY: by the contract.
    let (name, fields) = unsafe {
        let entries = if is_readable {
            std::slice::from_raw_parts(description.entries, description.count)
        } else {
            &[]
        };
        // An offset of 0 after the first entry means that it is left to the reader to work out.
        let placed = entries
            .iter()
            .enumerate()
            .filter(|(index, entry)| entry.flags == 0 && (*index == 0 || entry.offset != 0));
        let fields = placed.filter_map(|(_, entry)| {
            let (offset, is_text) = (entry.offset as usize, entry.kind == REGISTERED_STRING);
            Some(Field { name: bytes_of(entry.name).into(), offset, width: width(entry.kind)?, is_text })
        });
        (if has(HAS_NAME) { bytes_of(description.name) } else { b"" }, fields.collect())
    };
    fill_first_free(&SCHEMAS, Schema { domain, id, name: name.into(), fields });
    id
}

/// The bytes of an integer type or a handle.
fn width(kind: u64) -> Option<usize> {
    match kind {
        5 | 6 | 15 | 16 => Some(4),
        7..=10 | 17 | 18 | 22 | REGISTERED_STRING => Some(8),
        _ => None,
    }
}

/// The payloads of one call of NVTX.
#[derive(Clone, Copy, Default)]
pub(crate) struct Payload<'a>(&'a [Data]);

impl<'a> Payload<'a> {
    /// # Safety
    /// `first` is null, or points to `count` payloads that are as NVTX's API says and that outlive the result.
    pub(super) unsafe fn new(first: *const Data, count: usize) -> Payload<'a> {
        // SAFETY: by the contract.
        Payload(if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } })
    }

    fn schemas(self, domain: Domain) -> impl Iterator<Item = (&'a Data, &'static Schema)> {
        self.0.iter().filter_map(move |data| {
            let mut schemas = SCHEMAS.iter().map_while(OnceLock::get);
            Some((data, schemas.find(|schema| (schema.domain, schema.id) == (domain, data.schema))?))
        })
    }

    /// The name of its first schema.
    pub(super) fn name(self, domain: Domain) -> &'static [u8] {
        self.schemas(domain).next().map_or(b"", |(_, schema)| &schema.name)
    }

    fn word(self, domain: Domain, name: &str, is_text: bool) -> Option<u64> {
        self.schemas(domain).find_map(|(data, schema)| {
            let field = schema
                .fields
                .iter()
                .find(|field| *field.name == *name.as_bytes() && field.is_text == is_text)?;
            if data.bytes.is_null() || field.offset.checked_add(field.width)? > data.size {
                return None;
            }
            let mut word = [0; 8];
            // SAFETY: the payload has `size` bytes, and the field lies within them.
            unsafe { data.bytes.add(field.offset).copy_to_nonoverlapping(word.as_mut_ptr(), field.width) };
            Some(u64::from_le_bytes(word))
        })
    }

    /// A field that holds an integer, taken as unsigned.
    pub(crate) fn number(self, domain: Domain, name: &str) -> Option<u64> {
        self.word(domain, name, false)
    }

    /// A field that holds a registered string, or else nothing. Equal texts have the same address.
    pub(crate) fn text(self, domain: Domain, name: &str) -> &'static [u8] {
        // SAFETY: the schema says that the field holds a handle.
        unsafe { text_of(self.word(domain, name, true).unwrap_or(0) as usize) }
    }
}

/// # Safety
/// The address is 0, or a handle that this library gave out.
pub(super) unsafe fn text_of(handle: usize) -> &'static [u8] {
    // SAFETY: by the contract. Handles are never freed.
    unsafe { (handle as *const Text).as_ref() }.map_or(b"", |text| text.0)
}
