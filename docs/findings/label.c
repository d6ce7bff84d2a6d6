int external(int);

int jump(int n) {
    static void *labels[] = {&&call, &&done};
    goto *labels[n & 1];
call:
    n += external(n);
done:
    return n;
}
