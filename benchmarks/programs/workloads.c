// Drives stb.c: `workloads NAME FONT` prints a digest of what that workload computed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stb/stb_sprintf.h>
#include <stb/stb_truetype.h>

enum { SIDE = 160 };
static unsigned char pixels[SIDE * SIDE * 3], file[1 << 21];
static float light[SIDE * SIDE * 3];
static int size;
static unsigned long digest;

static void absorb(const void *data, int count) {
    for (int i = 0; i < count; i += 61) digest = digest * 31 + ((const unsigned char *)data)[i];
}

static void append(void *context, void *data, int count) {
    memcpy(file + size, data, count);
    size += count;
}

static void image(const char *kind) {
    for (int i = 0; i < SIDE * SIDE * 3; i++) light[i] = (pixels[i] = (i % 97) * (i / 1999) ^ i >> 9) / 64.0f;
    if (!strcmp(kind, "png")) stbi_write_png_to_func(append, 0, SIDE, SIDE, 3, pixels, 0);
    if (!strcmp(kind, "jpeg")) stbi_write_jpg_to_func(append, 0, SIDE, SIDE, 3, pixels, 80);
    if (!strcmp(kind, "tga")) stbi_write_tga_to_func(append, 0, SIDE, SIDE, 3, pixels);
    if (!strcmp(kind, "hdr")) stbi_write_hdr_to_func(append, 0, SIDE, SIDE, 3, light);
    for (int channels = 1, width, height, given; channels <= 4; channels++)
        absorb(stbi_load_from_memory(file, size, &width, &height, &given, channels), SIDE * SIDE * channels);
}

static void glyphs(const char *path, int as_distances) {
    stbtt_fontinfo font;
    if (!fread(file, 1, sizeof file, fopen(path, "rb")) || !stbtt_InitFont(&font, file, 0)) exit(1);
    for (int letter = 33, width, height, x, y; letter < (as_distances ? 60 : 127); letter++) {
        float scale = stbtt_ScaleForPixelHeight(&font, as_distances ? 24 : 90);
        unsigned char *bitmap = as_distances
            ? stbtt_GetCodepointSDF(&font, scale, letter, 2, 128, 32, &width, &height, &x, &y)
            : stbtt_GetCodepointBitmap(&font, scale, scale, letter, &width, &height, &x, &y);
        absorb(bitmap, width * height);
    }
}

static void numbers(void) {
    char line[200];
    for (int i = 0; i < 3000; i++)
        absorb(line, stbsp_sprintf(line, "%d %8.3f %e %s %#x %'d", i, i / 7.0, i * 1e-7, "text", i, i * 999));
}

int main(int count, char **words) {
    if (!strcmp(words[1], "sprintf")) numbers();
#if LIBRARIES >= 2
    else if (!strcmp(words[1], "raster") || !strcmp(words[1], "sdf")) glyphs(words[2], words[1][0] == 's');
#endif
#if LIBRARIES >= 4
    else image(words[1]);
#endif
    return printf("%lx\n", digest) < 0;
}
