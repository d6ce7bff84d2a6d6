#version 450
layout(binding = 0) buffer Queue { int pending; int ready; int taken; };

void main() {
  int job = pending;
  pending = 0;
  if (ready != 0)
    taken = job;
}

// spirv-opt 2026.2 sinks the load of `pending` past the store to it:
//   glslang -V -g queue.comp -o queue.spv
//   spirv-opt --ssa-rewrite --eliminate-dead-code-aggressive queue.spv -o - | spirv-dis > queue.spvasm
//   spirv-as --preserve-numeric-ids queue.spvasm -o - | spirv-opt --code-sink - -o - | spirv-dis > queue.code-sink.spvasm
