// Quoted names, cleanup pads and overflow checks.
use std::collections::BTreeMap;

fn main() {
    let n = std::env::args().count() as u64;
    let mut tally = BTreeMap::new();
    let mut squares = Vec::new();
    for i in 0..200u64 {
        *tally.entry(i % 7).or_insert(0u64) += i * n * n / (n + i);
        squares.push(i * i % 31);
    }
    squares.sort();
    println!("{:?} {:?}", tally, &squares[..20]);
}
