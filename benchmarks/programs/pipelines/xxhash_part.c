// A part of xxhash: the hash of 32 bits.
#define XXH_INLINE_ALL
#include <xxhash.h>
unsigned digest(const void *data, unsigned long size) { return XXH32(data, size, 7); }
