#version 450
// A box blur over one row. Neither `stride` nor `norm` changes from trip to trip, and `glow` is used
// on one path only. glslang leaves all three where the source has them.
layout(local_size_x = 64) in;
layout(set = 0, binding = 0) buffer Row { uint pixels[]; };

void main() {
    uint at = gl_GlobalInvocationID.x * 8u;
    uint radius = pixels[at] & 7u;
    uint glow = radius * radius * 3u + 1u;
    uint sum = 0u;
    for (uint tap = 0u; tap < radius; tap++) {
        uint stride = (radius >> 2u) + 1u;
        uint norm = radius * 2u + 1u;
        sum += pixels[at + ((tap * stride) & 7u)] / norm;
    }
    if (sum > 255u) {
        sum = glow;
    }
    pixels[at] = sum;
}
