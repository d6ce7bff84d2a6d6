// Chains of iterators over slices.
#[no_mangle]
pub fn odd_squares(xs: &[u32]) -> u32 { xs.iter().filter(|x| *x & 1 == 1).fold(0, |sum, x| sum ^ x.wrapping_mul(*x)) }
#[no_mangle]
pub fn place(xs: &[u8], wanted: u8) -> Option<usize> { xs.iter().position(|x| *x == wanted) }
