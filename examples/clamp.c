// Halves each sample, and clamps it to a limit. clamp.mir is its Machine IR for AArch64.
void clamp(int *samples, int count, int limit) {
    do {
        int half = *samples >> 1;
        *samples++ = half < limit ? half : limit;
    } while (--count);
}
