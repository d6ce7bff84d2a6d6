// Variables that are initialized before main, which LLVM works out.
static int triple(int x) { return x * 3; }
static int limit = triple(5);
namespace { struct Table { int cells[3]; Table() { for (int i = 0; i < 3; i++) cells[i] = i + limit; } } table; }
int bound(unsigned i) { return limit + table.cells[i % 3]; }
