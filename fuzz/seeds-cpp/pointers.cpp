#define TWICE(x) ((x) + (x))
#ifndef N
constexpr int N[3] = {2, 3};
#endif
typedef unsigned char byte;
inline void exchange(int& a, int& b) { int t = a; a = b; b = t; }
__global__ void k(int* a, const byte* b, long n) {
    int t[2][3] = {{1, 2}, {4}}, *p = n > 0 ? &t[1][2] : a;
    exchange(*p--, a[b[0] % 2u]);
    *a <<= TWICE(p - t[1]) + sizeof(t) + N[n & 1];
}
