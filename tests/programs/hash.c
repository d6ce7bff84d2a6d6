#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>
int main(int count, char **words) {
    static unsigned char data[3000];
    unsigned long long sum = 0;
    for (int i = 0; i < 3000; i++) data[i] = i * 7 + count;
    for (int size = 0; size < 3000; size += 1 + size / 50)
        sum += XXH32(data, size, count) + XXH64(data, size, count) + XXH3_64bits(data, size) + XXH3_128bits(data, size).low64;
    return printf("%llx\n", sum) < 0;
}
