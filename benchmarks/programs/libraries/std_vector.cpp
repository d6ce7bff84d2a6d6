// The growth of a vector in libstdc++.
#include <vector>
std::vector<int> evens(int count) {
  std::vector<int> numbers;
  for (int number = 0; number < count; number += 2) numbers.push_back(number);
  return numbers;
}
