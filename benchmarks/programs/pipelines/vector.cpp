// A vector that grows.
#include <vector>
void append(std::vector<int> &all, int x) { all.push_back(x); }
