// For a Windows target, which has catchswitch. `k * k` may not sink into the block that holds it.
int risky(int);
struct Guard { ~Guard(); };
int run(int n, int k) {
    int square = k * k, sum = 0;
    for (int i = 0; i < n; i++) {
        try { Guard guard; sum += risky(i); }
        catch (int code) { sum += square + code; }
        catch (...) { sum -= square; }
    }
    return sum;
}
