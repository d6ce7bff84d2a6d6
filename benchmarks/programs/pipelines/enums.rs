// Enums with niches and padding, and the question mark.
pub enum Token { Number(i64), Pair(u8, u32), Flag(bool), End }
fn value(token: &Token) -> Result<i64, u8> {
    match *token { Token::Number(n) => Ok(n), Token::Pair(a, b) => Ok(a as i64 + b as i64), Token::Flag(f) => Err(f as u8), Token::End => Err(9) }
}
#[no_mangle]
pub fn add(one: &Token, other: &Token) -> Result<i64, u8> { value(one)?.checked_add(value(other)?).ok_or(2) }
#[no_mangle]
pub fn take(slot: &mut Token, c: Option<char>) -> Token { std::mem::replace(slot, c.map_or(Token::End, |c| Token::Pair(1, c as u32))) }
