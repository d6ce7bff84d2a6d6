// Floats of each width, the mathematical library, and arithmetic that may be regrouped.
#include <math.h>
double norm(double x, double y) { return sqrt(pow(x, 2) + pow(y, 2.0)) / 4 + exp2(3) + fabs(-x); }
float narrow(float x, float y) { return (float)floor((double)x) + (float)((double)x * y) + fminf(x, y) + copysignf(y, -1); }
int convert(double x, int n) { return x < 0 ? -(int)-x : (double)n == 2.5 || isnan(x) ? 0 : (int)(double)n; }
long double wide(long double x) { return x * 2 - 0.0L; }
float _Complex turn(float _Complex z) { return z * z; }
float loose(float a, float b, float c) {
#pragma float_control(precise, off)
    return (a + b) - a + a * c + b * c + c / 3 + (a > b ? a : b) + 0 * c + a / b / c;
}
float steps(float *xs) { float s = 0; for (float t = 0; t < 3; t += 1) s += xs[(int)t] * t; return s; }
