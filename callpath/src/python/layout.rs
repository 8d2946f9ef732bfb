//! Where each build of CPython keeps what a stack needs, as byte offsets on a 64-bit machine.
//! The test in `headers.rs` compares them with each version's own headers.

use crate::memory::Memory;

/// `PyThreadState.next`.
pub(super) const THREAD_NEXT: u64 = 8;

// These are counted from the end of `PyObject`, whose size is `Layout::object_header`.
/// `PyObject.ob_type` is the header's last word, so this one is counted backwards.
pub(super) const OBJECT_TYPE_FROM_END: u64 = 8;
/// `PyVarObject.ob_size`, and `PyASCIIObject.length`.
pub(super) const OBJECT_SIZE: u64 = 0;
/// `PyTypeObject.tp_name`.
pub(super) const TYPE_NAME: u64 = 8;
/// `PyTypeObject.tp_dealloc`.
pub(super) const TYPE_DEALLOC: u64 = 32;
/// `PyTypeObject.tp_basicsize`, `.tp_flags`, `.tp_dictoffset` and `.tp_mro`.
pub(super) const TYPE_BASIC_SIZE: u64 = 16;
pub(super) const TYPE_FLAGS: u64 = 152;
pub(super) const TYPE_DICT_OFFSET: u64 = 272;
pub(super) const TYPE_MRO: u64 = 328;
/// `PyDictObject.ma_used`, `.ma_keys` and `.ma_values`.
pub(super) const DICT_USED: u64 = 0;
pub(super) const DICT_KEYS: u64 = 16;
pub(super) const DICT_VALUES: u64 = 24;
/// `PyListObject.ob_item`, and the digits of a `PyLongObject`.
pub(super) const LIST_ITEMS: u64 = 8;
pub(super) const INTEGER_DIGITS: u64 = 8;
/// `PyCellObject.ob_ref`.
pub(super) const CELL_VALUE: u64 = 0;
/// `PyBytesObject.ob_sval`.
pub(super) const BYTES_DATA: u64 = 16;
/// `PyASCIIObject.state`.
pub(super) const STRING_STATE: u64 = 16;

/// `Py_TPFLAGS_INLINE_VALUES`, from 3.13, `Py_TPFLAGS_MANAGED_DICT`, from 3.11, and `Py_TPFLAGS_DICT_SUBCLASS`.
pub(super) const FLAG_INLINE_VALUES: u64 = 1 << 2;
pub(super) const FLAG_MANAGED_DICT: u64 = 1 << 4;
pub(super) const FLAG_DICT_SUBCLASS: u64 = 1 << 29;

/// From 3.11: `PyDictKeysObject.dk_log2_index_bytes`, `.dk_kind`, `.dk_nentries` and `.dk_indices`.
pub(super) const KEYS_LOG2_INDEX_BYTES: u64 = 9;
pub(super) const KEYS_KIND: u64 = 10;
pub(super) const KEYS_COUNT: u64 = 24;
pub(super) const KEYS_INDICES: u64 = 32;
/// `DICT_KEYS_GENERAL`.
pub(super) const KEYS_GENERAL: u8 = 0;
/// 3.10's `dk_size`, `dk_nentries` and `dk_indices`. Their header, `Objects/dict-common.h`, is not installed.
pub(super) const KEYS_SIZE_3_10: u64 = 8;
pub(super) const KEYS_COUNT_3_10: u64 = 32;
pub(super) const KEYS_INDICES_3_10: u64 = 40;
/// How far before an instance 3.11 keeps the pointer to its attributes' values.
pub(super) const MANAGED_VALUES_3_11: u64 = 32;
/// `PyDictValues.values`, from 3.13.
pub(super) const VALUES_HEADER_3_13: u64 = 8;

/// From 3.11, how far `co_localsplusnames` and `co_localspluskinds` lie before `co_filename`.
pub(super) const CODE_NAMES_BEFORE_FILE: u64 = 16;
pub(super) const CODE_KINDS_BEFORE_FILE: u64 = 8;
/// `CO_FAST_CELL | CO_FAST_FREE`.
pub(super) const KINDS_IN_CELLS: u8 = 0xc0;
/// 3.10's `co_varnames`, `co_cellvars` and `co_freevars`, in the order of their variables in a frame.
pub(super) const CODE_VARIABLES_3_10: [u64; 3] = [72, 88, 80];

/// Where an instance keeps the values of its attributes until its `__dict__` is first asked for.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) enum Attributes {
    /// 3.10: always in that dictionary.
    Dictionary,
    /// 3.11: behind a pointer of their own.
    SecondPointer,
    /// 3.12: behind the pointer to the dictionary, which is then odd.
    TaggedPointer,
    /// From 3.13: in the instance, after its own fields.
    Inline,
}

/// How frames are tied to the C stack.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) enum Chain {
    /// 3.10: each frame has its own run of the loop, and each run a `CFrame`.
    FrameObjects,
    /// 3.11: each run has a `_PyCFrame`, which points to its innermost frame.
    CFrames,
    /// From 3.12: each run starts with an entry frame, which lives on the C stack. In 3.12 the
    /// innermost frame is found through a `_PyCFrame`.
    EntryFrames { owner: u64, through_cframe: bool },
}

/// The part of a thread's state in which its chain of frames ends.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) enum Root {
    /// Up to 3.12: `PyThreadState.root_cframe`, at this offset.
    CFrame(u64),
    /// 3.13 and 3.14: the chain ends in a null pointer.
    Null,
    /// From 3.15: the frame that `PyThreadState.base_frame` points to.
    BaseFrame,
}

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub chain: Chain,
    pub root: Root,
    /// `PyThreadState.thread_id`.
    pub thread_id: u64,
    /// `PyThreadState.cframe` or `.current_frame`.
    pub thread_top: u64,
    /// A frame's `f_back` or `previous`.
    pub frame_previous: u64,
    /// A frame's `f_code` or `f_executable`.
    pub frame_code: u64,
    /// A frame's `f_lasti`, `prev_instr` or `instr_ptr`.
    pub frame_position: u64,
    /// A frame's `f_globals`, and its `f_localsplus` or `localsplus`.
    pub frame_globals: u64,
    pub frame_variables: u64,
    /// `co_tlbc`, in builds where each thread runs its own copy of a function's bytecode.
    pub code_copies: Option<u64>,
    /// `co_qualname`, or in 3.10 `co_name`.
    pub code_name: u64,
    pub code_file: u64,
    pub code_first_line: u64,
    pub code_line_table: u64,
    /// `co_code_adaptive` and `_co_firsttraceable`, from 3.11.
    pub code_instructions: u64,
    pub code_first_traceable: u64,
    /// The size of `PyObject`.
    pub object_header: u64,
    /// `PyTupleObject.ob_item` and `PyHeapTypeObject.ht_cached_keys`, counted from the end of `PyObject`.
    pub tuple_items: u64,
    pub type_cached_keys: u64,
    pub attributes: Attributes,
    /// From 3.11, how far before an instance the pointer to its `__dict__` lies.
    pub managed_dict: u64,
    /// The sizes of `PyASCIIObject` and `PyCompactUnicodeObject`.
    pub string_data: [u64; 2],
    /// The lowest bit of `kind` in a string's state. The bits `compact` and `ascii` follow its three.
    pub string_kind_bit: u32,
}

/// 3.10's `PyInterpreterState.tstate_head`, `PyThreadState.frame` and `CFrame.previous`.
pub(super) const INTERPRETER_THREADS_3_10: u64 = 8;
pub(super) const THREAD_FRAME_3_10: u64 = 24;
pub(super) const CFRAME_PREVIOUS_3_10: u64 = 8;
/// 3.11's `_PyCFrame.current_frame` and `.previous`.
pub(super) const CFRAME_FRAME_3_11: u64 = 8;
pub(super) const CFRAME_PREVIOUS_3_11: u64 = 16;
/// 3.15's `PyThreadState.base_frame` and `._status`, and the bit `cleared` of the latter.
pub(super) const THREAD_BASE_FRAME_3_15: u64 = 80;
pub(super) const THREAD_STATUS_3_15: u64 = 32;
pub(super) const STATUS_CLEARED_3_15: i32 = 1 << 6;
/// `FRAME_OWNED_BY_CSTACK`, or from 3.14 `FRAME_OWNED_BY_INTERPRETER`.
pub(super) const FIRST_ENTRY_OWNER: u8 = 3;
/// `_PyCodeArray.entries`, which follow their count.
pub(super) const COPIES_ENTRIES: u64 = 8;

const V3_10: Layout = Layout {
    chain: Chain::FrameObjects,
    root: Root::CFrame(264),
    thread_id: 176,
    thread_top: 48,
    frame_previous: 24,
    frame_code: 32,
    frame_position: 96,
    frame_globals: 48,
    frame_variables: 352,
    code_copies: None,
    code_name: 112,
    code_file: 104,
    code_first_line: 40,
    code_line_table: 120,
    code_instructions: 0,
    code_first_traceable: 0,
    object_header: 16,
    tuple_items: 8,
    type_cached_keys: 856,
    attributes: Attributes::Dictionary,
    managed_dict: 24,
    string_data: [48, 72],
    string_kind_bit: 2,
};
const V3_11: Layout = Layout {
    chain: Chain::CFrames,
    root: Root::CFrame(336),
    thread_id: 152,
    thread_top: 56,
    frame_previous: 48,
    frame_position: 56,
    frame_globals: 8,
    frame_variables: 72,
    attributes: Attributes::SecondPointer,
    code_name: 128,
    code_file: 112,
    code_first_line: 72,
    code_line_table: 136,
    code_instructions: 184,
    code_first_traceable: 168,
    ..V3_10
};
const V3_12: Layout = Layout {
    chain: Chain::EntryFrames { owner: 70, through_cframe: true },
    root: Root::CFrame(272),
    thread_id: 136,
    frame_previous: 8,
    frame_code: 0,
    frame_globals: 24,
    type_cached_keys: 864,
    attributes: Attributes::TaggedPointer,
    code_first_line: 68,
    code_instructions: 192,
    code_first_traceable: 176,
    string_data: [40, 56],
    ..V3_11
};
const V3_13: Layout = Layout {
    chain: Chain::EntryFrames { owner: 70, through_cframe: false },
    root: Root::Null,
    thread_id: 152,
    thread_top: 72,
    attributes: Attributes::Inline,
    code_instructions: 200,
    code_first_traceable: 184,
    ..V3_12
};
const V3_14: Layout = Layout {
    chain: Chain::EntryFrames { owner: 74, through_cframe: false },
    code_instructions: 208,
    code_first_traceable: 192,
    frame_variables: 80,
    tuple_items: 16,
    ..V3_13
};
const V3_15: Layout = Layout { root: Root::BaseFrame, thread_id: 176, type_cached_keys: 872, ..V3_14 };

const FREE_THREADED_3_13: Layout = Layout {
    code_name: 144,
    code_file: 128,
    code_first_line: 84,
    code_line_table: 152,
    code_instructions: 216,
    code_first_traceable: 200,
    object_header: 32,
    managed_dict: 8,
    string_data: [56, 72],
    ..V3_13
};
const FREE_THREADED_3_14: Layout = Layout {
    chain: Chain::EntryFrames { owner: 78, through_cframe: false },
    code_copies: Some(224),
    code_instructions: 232,
    code_first_traceable: 208,
    string_kind_bit: 8,
    frame_variables: 80,
    tuple_items: 16,
    ..FREE_THREADED_3_13
};
const FREE_THREADED_3_15: Layout =
    Layout { root: Root::BaseFrame, thread_id: 176, type_cached_keys: 872, ..FREE_THREADED_3_14 };

impl Layout {
    pub(super) fn of(major: u8, minor: u8, is_free_threaded: bool) -> Option<Layout> {
        Some(match (major, minor, is_free_threaded) {
            (3, 10, false) => V3_10,
            (3, 11, false) => V3_11,
            (3, 12, false) => V3_12,
            (3, 13, false) => V3_13,
            (3, 14, false) => V3_14,
            (3, 15, false) => V3_15,
            (3, 13, true) => FREE_THREADED_3_13,
            (3, 14, true) => FREE_THREADED_3_14,
            (3, 15, true) => FREE_THREADED_3_15,
            _ => return None,
        })
    }

    /// The address of a field that lies `offset` bytes past an object's header.
    pub(super) fn field(&self, object: u64, offset: u64) -> u64 {
        object.wrapping_add(self.object_header + offset)
    }

    /// The address of an object's type.
    pub(super) fn type_of(&self, object: u64, memory: &mut impl Memory) -> Option<u64> {
        memory.word(self.field(object, 0).wrapping_sub(OBJECT_TYPE_FROM_END))
    }

    /// Whether this is the type of code objects, by its name.
    pub(super) fn is_code_type(&self, kind: u64, memory: &mut impl Memory) -> Option<bool> {
        let name = memory.word(self.field(kind, TYPE_NAME))?;
        Some(memory.array(name)? == *b"code\0")
    }
}
