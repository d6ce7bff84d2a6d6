#version 450
layout(binding = 0) buffer Data { int items[]; };
layout(push_constant) uniform Job { int count; int total; int parts; };

void main() {
  int whole = total, divisor = parts;
  for (int i = 0; i < count; i++) {
    int bonus = whole * 3;
    if (divisor != 0)
      items[i] += whole / divisor + bonus;
  }
}
