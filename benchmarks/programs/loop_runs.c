// Calls each function of loops.c once, and prints a digest of the results. With -DINVARIANTS, those of the
// reference file invariants.c instead.
#include <stdio.h>
#include "loops.h"

enum { SIDE = 64, COUNT = SIDE * SIDE };
static struct {
    float xs[COUNT], ys[COUNT];
    double wide[COUNT];
    long values[COUNT], results[4];
    int keys[COUNT], kinds[COUNT];
    short levels[COUNT];
    char text[512];
} data;

long weigh(long share) { return share * 3; }

#ifdef INVARIANTS
typedef struct { int w, h; float gain, bias; float *px; long sum; } Image;
void loads(Image *, int *, double *), promote(Image *, int *, int), divs(int *, int, int, int);
void root(float *, int, float), arith(int *, int, int, int);

static void run(void) {
    Image image = {SIDE, SIDE, 1.5f, 0.25f, data.xs, 0};
    loads(&image, data.keys, data.wide);
    promote(&image, data.keys, COUNT);
    divs(data.keys, COUNT, 1000, 7);
    root(data.ys, COUNT, 2.5f);
    arith(data.keys, SIDE, 3, 5);
    data.results[0] = image.sum;
}
#else
static void run(void) {
    resample(&(Grid){SIDE, SIDE, SIDE / 2, 1}, data.ys, data.xs);
    expose(data.wide, COUNT);
    hash(data.keys, COUNT, 123456);
    rotate(data.xs, data.ys, COUNT, 0.3f);
    data.results[0] = vowels(data.text);
    tint(&(Scene){&(Lamp){&(Colour){3, 4}}}, data.levels, COUNT);
    scale_rows(data.xs, (float[SIDE]){1, 2, 3}, SIDE, SIDE);
    gamma_curve(data.wide + COUNT / 2, COUNT / 2, 2.2, 7, 100);
    data.results[1] = last_ratio(data.values, COUNT, 7);
    data.results[2] = rare_ways(data.values, data.kinds, COUNT, 7);
}
#endif

int main(void) {
    for (int i = 0; i < COUNT; i++) {
        data.xs[i] = data.ys[i] = data.wide[i] = data.keys[i] = data.values[i] = i * 37 % 101;
        data.kinds[i] = i % 97;
        data.text[i % 511] = "needle"[i % 6];
    }
    run();
    unsigned long digest = 0;
    for (unsigned i = 0; i < sizeof data; i++) digest = digest * 31 + ((unsigned char *)&data)[i];
    return printf("%lx\n", digest) < 0;
}
