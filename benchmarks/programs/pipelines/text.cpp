// Views of text, and atomics.
#include <atomic>
#include <string_view>
bool is_option(std::string_view word) { return word.size() > 2 && word.substr(0, 2) == "--"; }
int leave(std::atomic<int> &users, int *data) { return users.fetch_sub(1, std::memory_order_acq_rel) == 1 ? *data : 0; }
