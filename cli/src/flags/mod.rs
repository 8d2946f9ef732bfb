//! Flags and values that several commands take.

pub mod events;
mod filter;
mod moment;
mod own;
mod stretch;
mod time;
mod values;

pub use self::filter::FilterArgs;
pub use self::moment::{Moment, moment};
pub use self::own::OwnCode;
pub use self::time::{positive_time, time, time_between};
pub use self::values::{metric_parser, named_cupti};
