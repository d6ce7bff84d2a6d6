// A search of a map.
#include <map>
int look_up(const std::map<int, int> &table, int key) { auto found = table.find(key); return found == table.end() ? 0 : found->second; }
