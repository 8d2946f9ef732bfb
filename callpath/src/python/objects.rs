//! Reads Python objects without the GIL: their classes, their attributes and the items of dictionaries.
//!
//! Another thread may change or free an object at any moment. So every read goes through the kernel, and a
//! caller that needs a consistent answer reads twice. No code of the program's runs, and nothing is written.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::layout::{self, Attributes, Chain, Layout};
use super::strings::text;
use crate::memory::{Checked, Memory};

pub(crate) type Text = Rc<[u8]>;

/// A key of a dictionary, which is a string, and its value.
pub(crate) type Item = (u64, u64);

pub(crate) struct Class {
    /// The name and address of the class itself and of each of its bases, in the order of `__mro__`.
    pub lineage: Vec<(Text, u64)>,
    address: u64,
    flags: u64,
}

impl Class {
    pub(crate) fn name(&self) -> &[u8] {
        self.lineage.first().map_or(&[], |(name, _)| name)
    }

    pub(crate) fn derives_from(&self, name: &str) -> bool {
        self.lineage.iter().any(|(base, _)| **base == *name.as_bytes())
    }
}

/// It keeps strings and classes by their addresses, so it should last no longer than one question.
pub(crate) struct Objects {
    pub(super) layout: &'static Layout,
    pub(super) memory: Checked,
    texts: FxHashMap<u64, Option<Text>>,
    classes: FxHashMap<u64, Option<Rc<Class>>>,
    class_names: FxHashMap<u64, Text>,
}

impl Objects {
    pub(super) fn new(layout: &'static Layout) -> Objects {
        let (memory, texts, classes, class_names) = Default::default();
        Objects { layout, memory, texts, classes, class_names }
    }

    /// The word that lies `offset` bytes past an object's header.
    pub(super) fn field(&mut self, object: u64, offset: u64) -> Option<u64> {
        self.memory.word(self.layout.field(object, offset))
    }

    /// A string, in UTF-8.
    pub(crate) fn text(&mut self, string: u64) -> Option<Text> {
        let read = || text(self.layout, string, &mut self.memory).map(Text::from);
        self.texts.entry(string).or_insert_with(read).clone()
    }

    /// The plain or qualified name of a code object's function, and its file.
    pub(crate) fn function(&mut self, code: u64) -> Option<[Text; 2]> {
        let name = self.memory.word(code + self.layout.code_name)?;
        let file = self.memory.word(code + self.layout.code_file)?;
        Some([self.text(name)?, self.text(file)?])
    }

    pub(super) fn tuple(&mut self, tuple: u64) -> Option<Vec<u64>> {
        let count = self.field(tuple, layout::OBJECT_SIZE)?;
        self.words(self.layout.field(tuple, self.layout.tuple_items), count)
    }

    /// The items of a list or a tuple.
    pub(crate) fn sequence(&mut self, object: u64) -> Option<Vec<u64>> {
        let class = self.class(object)?;
        if class.derives_from("tuple") {
            return self.tuple(object);
        }
        let count = self.field(object, layout::OBJECT_SIZE).filter(|_| class.derives_from("list"))?;
        let items = self.field(object, layout::LIST_ITEMS)?;
        self.words(items, count)
    }

    /// The lowest 30 bits of an integer's magnitude.
    pub(crate) fn lowest_digit(&mut self, integer: u64) -> Option<u32> {
        self.memory.array(self.layout.field(integer, layout::INTEGER_DIGITS)).map(u32::from_ne_bytes)
    }

    pub(super) fn words(&mut self, address: u64, count: u64) -> Option<Vec<u64>> {
        let bytes = self.memory.bytes(address, count.checked_mul(8)?)?;
        Some(bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect())
    }

    pub(crate) fn class_address(&mut self, object: u64) -> Option<u64> {
        self.layout.type_of(object, &mut self.memory)
    }

    pub(crate) fn class(&mut self, object: u64) -> Option<Rc<Class>> {
        let address = self.class_address(object)?;
        if !self.classes.contains_key(&address) {
            let class = self.read_class(address).map(Rc::new);
            self.classes.insert(address, class);
        }
        self.classes[&address].clone()
    }

    fn read_class(&mut self, address: u64) -> Option<Class> {
        let order = self.field(address, layout::TYPE_MRO)?;
        let bases = self.tuple(order)?.into_iter();
        let lineage = bases.map(|base| Some((self.class_name(base)?, base))).collect::<Option<_>>()?;
        Some(Class { lineage, address, flags: self.field(address, layout::TYPE_FLAGS)? })
    }

    fn class_name(&mut self, class: u64) -> Option<Text> {
        if !self.class_names.contains_key(&class) {
            let name = self.field(class, layout::TYPE_NAME)?;
            self.class_names.insert(class, self.memory.string(name)?.into());
        }
        self.class_names.get(&class).cloned()
    }

    /// What an instance holds under this name. Its class's attributes and properties are not looked at.
    pub(crate) fn attribute(&mut self, object: u64, name: &str) -> Option<u64> {
        let mut attributes = self.attributes(object)?.into_iter();
        let (_, value) = attributes.find(|&(key, _)| self.text(key).as_deref() == Some(name.as_bytes()))?;
        Some(value)
    }

    /// The items of an instance's `__dict__`, even if Python has not made that dictionary yet.
    pub(crate) fn attributes(&mut self, object: u64) -> Option<Vec<Item>> {
        let class = self.class(object)?;
        if self.layout.chain == Chain::FrameObjects || class.flags & layout::FLAG_MANAGED_DICT == 0 {
            let offset = self.field(class.address, layout::TYPE_DICT_OFFSET).filter(|&at| at as i64 > 0)?;
            let dictionary = self.memory.word(object.wrapping_add(offset))?;
            return self.items(dictionary);
        }
        let managed = self.memory.word(object.wrapping_sub(self.layout.managed_dict))?;
        let values = match self.layout.attributes {
            Attributes::TaggedPointer if managed & 1 == 1 => managed.wrapping_add(1),
            Attributes::SecondPointer if managed == 0 => {
                self.memory.word(object.wrapping_sub(layout::MANAGED_VALUES_3_11))?
            }
            Attributes::Inline if managed == 0 && class.flags & layout::FLAG_INLINE_VALUES != 0 => {
                object.wrapping_add(self.field(class.address, layout::TYPE_BASIC_SIZE)?)
            }
            _ => return self.items(managed),
        };
        let keys = self.field(class.address, self.layout.type_cached_keys)?;
        self.entries(keys, values)
    }

    /// The items of a dictionary, in the order of their insertion unless it is an instance's `__dict__`.
    pub(crate) fn items(&mut self, dictionary: u64) -> Option<Vec<Item>> {
        self.class(dictionary).filter(|class| class.flags & layout::FLAG_DICT_SUBCLASS != 0)?;
        let fields = self.words(self.layout.field(dictionary, 0), layout::DICT_VALUES / 8 + 1)?;
        let field = |offset: u64| fields[offset as usize / 8];
        match field(layout::DICT_USED) {
            0 => Some(Vec::new()),
            _ => self.entries(field(layout::DICT_KEYS), field(layout::DICT_VALUES)),
        }
    }

    /// The entries of a `PyDictKeysObject`. Their values lie apart from them unless `values` is null.
    fn entries(&mut self, keys: u64, values: u64) -> Option<Vec<Item>> {
        let header: [u8; layout::KEYS_INDICES_3_10 as usize] = self.memory.array(keys)?;
        let word =
            |offset: u64| header[offset as usize..].first_chunk().map(|&word| u64::from_ne_bytes(word));
        // An entry is a key and a value. A hash comes before them unless every key is known to be a string.
        let (start, count, width) = if self.layout.chain == Chain::FrameObjects {
            let size = word(layout::KEYS_SIZE_3_10)?;
            let index_bytes =
                size.checked_mul([0xff, 0xffff].iter().fold(1, |n, &most| n << (size > most) as u8))?;
            (layout::KEYS_INDICES_3_10.checked_add(index_bytes)?, word(layout::KEYS_COUNT_3_10)?, 3)
        } else {
            let index_bytes = 1u64.checked_shl(header[layout::KEYS_LOG2_INDEX_BYTES as usize].into())?;
            let width = if header[layout::KEYS_KIND as usize] == layout::KEYS_GENERAL { 3 } else { 2 };
            (layout::KEYS_INDICES + index_bytes, word(layout::KEYS_COUNT)?, width)
        };
        let entries = self.words(keys.wrapping_add(start), count.checked_mul(width as u64)?)?;
        let mut items: Vec<_> =
            entries.chunks(width).map(|entry| (entry[width - 2], entry[width - 1])).collect();
        if values != 0 {
            let header =
                if self.layout.attributes == Attributes::Inline { layout::VALUES_HEADER_3_13 } else { 0 };
            let values = self.words(values.wrapping_add(header), count)?;
            items.iter_mut().zip(values).for_each(|(item, value)| item.1 = value);
        }
        items.retain(|&(key, value)| key != 0 && value != 0);
        Some(items)
    }
}
