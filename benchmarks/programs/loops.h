typedef struct { int rows, columns, stride, shift; } Grid;
typedef struct { int red, green; } Colour;
typedef struct { const Colour *colour; } Lamp;
typedef struct { const Lamp *lamp; } Scene;

void resample(const Grid *grid, float *out, const float *in);
void expose(double *pixels, int count);
void hash(int *keys, int count, int seed);
void rotate(float *xs, float *ys, int count, float angle);
int vowels(const char *text);
void tint(const Scene *scene, short *levels, int count);
void scale_rows(float *restrict cells, const float *restrict factors, int rows, int columns);
void gamma_curve(double *out, int count, double gamma, int steps, int span);
long last_ratio(const long *values, int count, long divisor);
long rare_ways(const long *values, const int *kinds, int count, long divisor);
long weigh(long share);
