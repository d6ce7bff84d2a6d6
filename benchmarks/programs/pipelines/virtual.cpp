// Virtual calls, several bases, casts and pointers to members.
struct Shape { virtual int area() const = 0; virtual ~Shape() {} };
struct Named { const char *name = "?"; virtual char initial() { return *name; } };
namespace { struct Square final : Named, Shape { int side; Square(int s) : side(s) {} int area() const override { return side * side; } }; }
int known(int side) { Square square(side); Shape &shape = square; return shape.area() + square.initial(); }
int twice(Shape *shape, int (Shape::*measure)() const) { int sum = shape->area() + (shape->*measure)(); delete shape; return sum; }
Shape *make(int side) { return new Square(side); }
bool is_named(Shape *shape) { return dynamic_cast<Named *>(shape); }
