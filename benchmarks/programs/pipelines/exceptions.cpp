// Cleanups, handlers, a rethrow, noexcept and a guarded static.
void risky(int), note(int) noexcept;
struct Undo { int &count; Undo(int &c) : count(c) { count++; } ~Undo() { count--; note(count); } };
static int positive(int x) { if (x < 0) throw x; return x; }
int guarded(int &count, int x) { Undo undo(count); try { risky(positive(x)); } catch (int code) { return code; } catch (...) { count = 0; throw; } return 0; }
void firm(int x) noexcept { risky(x); }
int once(int x) { static int first = positive(x); return first; }
int harmless(int x) { try { note(x); return positive(3); } catch (...) { return -1; } }
