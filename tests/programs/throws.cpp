// Invokes, landing pads and a switch.
#include <cstdio>
#include <stdexcept>
#include <vector>
__attribute__((noinline)) int risky(int x) { if (x % 3 == 0) throw std::runtime_error("three"); return x * 2; }
int main(int count, char **) {
    std::vector<int> all; int sum = 0;
    for (int i = 0; i < 20; i++) {
        try { switch (i % 5) { case 1: case 2: sum += risky(i + count * count); break; default: all.push_back(i / count); } }
        catch (std::exception &) { sum -= count * 11; }
    }
    std::printf("%d %zu\n", sum, all.size());
}
