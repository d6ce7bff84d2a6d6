// Atomics, a static and memory that is not initialized.
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering};
static TICKETS: AtomicU32 = AtomicU32::new(1);
#[no_mangle]
pub fn ticket(slot: &mut MaybeUninit<(u8, u32)>) -> u32 { slot.write((1, TICKETS.fetch_add(1, Ordering::AcqRel))).1.rotate_left(3) }
