//! Who held memory at the peak, and who still does.

mod fold;
mod growth;
mod holders;
mod pools;
mod uses;

pub(super) use self::fold::MemoryFold;
pub(crate) use self::fold::limit_failures;
pub(crate) use self::pools::Pools;
pub use self::uses::{DeviceUse, FailedAllocation, Gain, Growth, Holding, MemoryUse};
