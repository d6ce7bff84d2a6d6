// Owning pointers and optional values.
#include <memory>
#include <optional>
int brief(int x) { std::unique_ptr<int> own(new int(x)); return *own + 1; }
int half(int x) { std::optional<int> found; if (x % 2 == 0) found = x / 2; return found.value_or(-1); }
