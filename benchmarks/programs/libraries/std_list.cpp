// The nodes of a list in libstdc++.
#include <list>
void replace(std::list<int> &numbers, int old, int number) {
  numbers.remove(old);
  numbers.push_front(number);
}
