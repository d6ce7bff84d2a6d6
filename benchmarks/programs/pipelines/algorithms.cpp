// Algorithms of the standard library, with lambdas.
#include <algorithm>
#include <numeric>
int rank(const int *first, const int *last, int x) { return std::lower_bound(first, last, x) - first; }
int odd_sum(const int *first, const int *last, int k) { return std::accumulate(first, last, 0, [&](int s, int x) { return x & 1 ? s + x * k : s; }); }
void flip(long *first, long *last) { std::reverse(first, last); std::swap(*first, last[-1]); }
