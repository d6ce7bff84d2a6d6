// Boxes, trait objects and a counted pointer.
pub trait Area { fn area(&self) -> f32; }
struct Square(f32);
impl Area for Square { fn area(&self) -> f32 { self.0 * self.0 } }
#[no_mangle]
pub fn brief(side: f32) -> u8 { let shape: Box<dyn Area> = Box::new(Square(side)); shape.area() as u8 }
#[no_mangle]
pub fn share(cell: &std::rc::Rc<u32>) -> std::rc::Rc<u32> { cell.clone() }
