// Checks of bounds and of divisors, and drops on the way out.
pub struct Count<'a>(&'a mut u32);
impl Drop for Count<'_> { fn drop(&mut self) { *self.0 += 1; } }
#[no_mangle]
pub fn ratio(xs: &[i32], at: usize, drops: &mut u32) -> i32 { let _count = Count(drops); xs[at] / xs[0] }
#[no_mangle]
pub fn prefix(xs: &mut [u16; 4], n: usize) { for i in 1..n { xs[i] = xs[i].saturating_add(xs[i - 1]); } }
