//! The sentences about pools and failed allocations, which the terminal and the page share.

use crate::known::Framework;
use crate::text::{bytes, percent};

/// Every pool wastes a little, so fragmentation is blamed only from this part of it: one tenth.
const NOTABLE_WASTE: u64 = 10;

/// For a framework whose pool's blocks were not recorded.
pub(super) fn unseen_pool(Framework { name, pool_off, shows_tensors, .. }: &Framework) -> String {
    let remedy = match shows_tensors {
        true => "record the program in full, with this release".to_owned(),
        false => format!("turn the pool off: {pool_off}"),
    };
    format!(
        "The size of {name}'s pool is what it took from the driver, used or not. This profile does not show who holds that \
         memory, or whether any leaks. To see each block, {remedy}."
    )
}

/// How much was in use when a request for `asked` bytes failed; `None` if that was not recorded.
pub(super) fn state_at_failure(asked: u64, live: Option<u64>, reserved: Option<u64>) -> Option<String> {
    let live = live?;
    let Some(reserved) = reserved else { return Some(format!("{} was allocated.", bytes(live))) };
    let fragments = match reserved.saturating_sub(live) {
        0 => "None was lost to fragmentation.".to_owned(),
        unused if unused < asked => {
            format!("{} was lost to fragmentation, which is less than was asked for.", bytes(unused))
        }
        unused if unused < reserved / NOTABLE_WASTE => format!(
            "{} was lost to fragmentation, but that is only {}: look at the holders first.",
            bytes(unused),
            percent(unused, reserved)
        ),
        unused => format!(
            "{} was lost to fragmentation: it was free, but in no piece large enough. That is the cause.",
            bytes(unused)
        ),
    };
    Some(format!("{} was allocated and {} reserved. {fragments}", bytes(live), bytes(reserved)))
}

#[test]
fn fragmentation_is_the_cause_only_if_it_is_a_notable_part_of_the_pool_and_would_serve_the_request() {
    let ending =
        |asked: u64, live: u64| state_at_failure(asked << 20, Some(live << 20), Some(1000 << 20)).unwrap();
    assert!(ending(150, 800).ends_with("That is the cause."));
    assert!(ending(250, 800).ends_with("less than was asked for."));
    assert!(ending(2, 950).ends_with("only 5%: look at the holders first."));
}
