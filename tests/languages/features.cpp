// Each CASE is a function of two run-time numbers. WAVE and g++ both compile this file, and must agree on every one.

#ifdef __WAVE__
#define CASE(name)                                                                                  \
    double name##_value(int seven, float point5);                                                   \
    __global__ void name(double* out, int seven, float point5) { *out = name##_value(seven, point5); } \
    double name##_value(int seven, float point5)
#else
#include <algorithm>
#include <array>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>
#define CASE(name)                                                                       \
    double name##_value(int seven, float point5);                                        \
    int name##_shown = std::printf(#name " %a\n", name##_value(7, 0.5f));                \
    double name##_value(int seven, float point5)
int main() {}
#endif

// Digits of base 100, so that one number shows several results.
constexpr double digits(double a, double b, double c = 0, double d = 0, double e = 0, double f = 0) {
    return ((((a * 100 + b) * 100 + c) * 100 + d) * 100 + e) * 100 + f;
}

// The preprocessor

#define JOIN(a, b) a##b
#define EXPANDED_JOIN(a, b) JOIN(a, b)
#define TEXT(x) #x
#define EXPANDED_TEXT(x) TEXT(x)
#define ONE 1
#define FIRST(a, ...) a
#define REST(a, ...) __VA_ARGS__
#define CALL(f, ...) f(1, ##__VA_ARGS__)
#define OPTIONAL(...) (0 __VA_OPT__(+ 1))
#define PING(x) x + PONG
#define PONG(x) x + PING
#define EMPTY
#define SPLI\
CED 4
int count(int) { return 1; }
int count(int, int) { return 2; }

CASE(pasting) {
    int ONE2 = 5;
    return digits(JOIN(ONE, 2), EXPANDED_JOIN(ONE, 2), JOIN(, seven), JOIN(seven, ), seven JOIN(<, <) 1, SPLICED);
}
CASE(stringising) { return digits(sizeof TEXT(ONE), sizeof EXPANDED_TEXT(ONE), sizeof TEXT( a  +"b\n" ), TEXT(abcdefgh)[seven] - 'a'); }
CASE(variadic_macros) { return digits(FIRST(3, 4, 5), (REST(3, 4, 5)), CALL(count), CALL(count, 2), OPTIONAL(), OPTIONAL(a, b)); }
CASE(rescanning) {
    int PING = 40, PONG = 30;
    return digits(PING(1)(2), FIRST(1 EMPTY, 0), PONG);
}
CASE(conditions) {
    int n = 0;
#if (2 + 3) * 4 == 20 && !defined UNKNOWN && UNKNOWN == 0 && (1 || 1 / 0) && 'a' == 97
    n += 1;
#endif
#if -1 < 0u || (ONE ? 0 : 1) || -7 / 2 != -3 || (1 << 40) < 1 || -8 >> 1 != -4
    n += 10;
#elif defined(ONE) and __has_include(<stdio.h>) and not __has_include("no such header.h")
    n += 100;
#else
#error not reached
#endif
    return n * 10000 + __LINE__;
}
CASE(literals) { return digits(0x1.8p1f + 0x10p-2, '\x41' - '\101' + '\n', sizeof R"x(a"b)x", "a\tb" "cdefgh"[seven] - 'a', sizeof(1LL)); }

// Structs

struct Vec {
    float x = 1, y = 2;
    Vec() = default;
    constexpr Vec(float x, float y) : x(x), y(y) {}
    explicit Vec(float both) : Vec(both, both) {}
    Vec operator+(const Vec& other) const { return {x + other.x, y + other.y}; }
    Vec operator-() const { return Vec(-x, -y); }
    Vec& operator*=(float k) { x *= k, y *= k; return *this; }
    float& operator[](int i) { return i ? y : x; }
    float operator[](int i) const { return (&x)[i]; }
    explicit operator bool() const { return x || y; }
    float dot(Vec other) const;
    static Vec unit() { return Vec(1); }
    friend Vec operator*(float k, Vec v) { return v *= k; }
};
float Vec::dot(Vec other) const { return x * other.x + this->y * other.y; }
bool operator==(const Vec& a, const Vec& b) { return a.x == b.x && a.y == b.y; }

CASE(methods_and_operators) {
    Vec a(seven, point5), b;
    const Vec c = 2 * a + -b;
    (a *= 2) *= 2;
    a[seven - 6] += 1;
    return digits(c[0], c[seven - 6] + 5, a.dot(Vec::unit()), a == Vec{28, 3}, !Vec(0), a ? 1 : 2);
}
CASE(copies_are_separate) {
    Vec a(1, 2), b = a, all[3];
    b.x = seven;
    all[seven - 6] = b;
    a = Vec(a.y, a.x);
    b = {b.y, b.x};
    return digits(a.x, a.y, b.x, b.y, all[1].x, all[2].y);
}

struct Inner { short a; char name[3]; };
struct Outer { Inner first; double weight; int table[2][2]; bool flag; };
CASE(aggregates) {
    Outer braced = {{1, "ab"}, 2.5, {{3, 4}, {seven}}}, flat = {5, 1, 2, 3, point5, 6, 7, 8}, zero{};
    Inner many[] = {{1}, {2}, 3, {4, 5}};
    return digits(braced.first.name[1] - 'a' + braced.weight, braced.table[1][0] + braced.table[1][1], flat.table[seven - 6][0],
                  flat.weight + zero.weight + zero.flag, sizeof many, many[2].name[1]);
}

struct Counter {
    int n, copies = 0;
    Counter(int n) : n(n) {}
    Counter(const Counter& other) : n(other.n), copies(other.copies + 1) {}
    Counter& operator=(const Counter& other) { n = other.n, copies = 50; return *this; }
    Counter& operator++() { ++n; return *this; }
    Counter operator++(int) { return Counter(n++); }
    operator int() const { return n; }
};
int copies_of(Counter c) { return c.copies; }
CASE(own_copies_and_conversions) {
    Counter a = seven, b = a, c(0);
    c = b;
    int old = a++, later = ++a;
    return digits(b.copies, c.copies, copies_of(b), copies_of(3), old + later, a * 2 - b);
}

struct Ordered {
    int first, second;
    Ordered(int& n) : second(n++), first(n++) {}
};
CASE(members_start_in_their_order) {
    Ordered made(seven);
    return digits(made.first, made.second, seven);
}

struct Base { int id; int twice() const { return 2 * id; } };
struct Mixin { double weight = 1.5; };
struct Tag {};
struct Derived : Tag, Mixin, Base {
    int extra;
    Derived(int id) : Base{id}, extra(twice()) {}
    int twice_more() const { return Base::twice() + extra; }
};
int id_of(const Base& base) { return base.id; }
int kind(const Base*) { return 1; }
int kind(const void*) { return 2; }
CASE(inheritance) {
    Derived d(seven);
    Base sliced = d, *inside = &d;
    inside->id += 1;
    return digits(sliced.id, id_of(d), d.twice_more(), d.weight * 2, sizeof d, kind(&d));
}

union Bits { float real; unsigned whole; unsigned char bytes[4]; };
struct Either { int kind; union { float f; int i; }; struct { short low, high; }; };
CASE(unions) {
    Bits bits = {point5}, copy;
    bits.bytes[0] = seven;
    copy = bits;
    Either either{};
    either.f = 2, either.high = 3;
    return digits(copy.whole >> 24, copy.whole & 255, copy.bytes[seven - 4], either.i >> 28, either.high, sizeof either);
}

struct Span {
    int *first, *last;
    int& total;
    int* begin() const { return first; }
    int* end() const { return last; }
};
CASE(pointers_and_references_as_members) {
    int a[] = {1, 2, 3, 4}, b[] = {10, 20}, total = 0;
    Span spans[] = {{a + 1, a + 4, total}, {b, b + 2, total}};
    for (int i = 0; i < seven - 5; i++)
        for (int& item : spans[i]) spans[i].total += item++;
    auto [first, last, sum] = spans[1];
    return digits(total, a[3], b[0], last - first, sum);
}

// Pointers and references

void exchange(int& a, int& b) { a ^= b, b ^= a, a ^= b; }
void advance(const int*& p, int by) { p += by; }
int& larger(int& a, int& b) { return a > b ? a : b; }
void split(float x, int* whole, float* rest) { *whole = x; if (rest) *rest = x - *whole; }

CASE(references_to_locals) {
    int a = 3, b = seven, same = 5;
    exchange(a, b);
    exchange(same, same);
    larger(a, b) += 10;
    (seven > 9 ? a : b) *= 2;
    const int& kept = a + b;
    return digits(a, b, same, kept);
}
CASE(pointers_to_locals) {
    int whole, other = 1, table[] = {4, 5, 6};
    float rest;
    split(seven + point5, &whole, &rest);
    split(2.5, &other, nullptr);
    const int* p = table;
    advance(p, 2);
    int *either = seven > 3 ? &other : table, **twice = &either;
    for (int i = 0; i < seven; i++) **twice += i, *twice = i == 4 ? table : either;
    return digits(whole, rest * 10, other, *p, table[0]);
}
CASE(null_pointers) {
    int x = 4, *none = 0, *maybe = seven > 9 ? &x : NULL, *some = seven < 9 ? &x : nullptr;
    return digits(!none, maybe == none, some != nullptr, some == &x, maybe ? *maybe : 9, some ? *some : 9);
}
CASE(pointer_casts) {
    float real[4] = {1, 2, point5, 4};
    unsigned* words = reinterpret_cast<unsigned*>(real);
    unsigned char* bytes = (unsigned char*)(void*)real;
    words[1] += 1u << 23;
    bytes[3] |= 0x80;
    reinterpret_cast<Vec*>(real)[seven - 6].y = 9;
    double wide = seven;
    reinterpret_cast<uint16_t(&)[4]>(wide)[seven - 4] += 16;
    return digits(real[0] + 2, real[1], real[3], bytes[seven + 4], wide, (char*)(real + 3) - (char*)real);
}
CASE(copying_bytes) {
    Inner inner = {258, "xy"}, cleared = inner;
    unsigned char raw[8] = {};
    uint64_t whole;
    memcpy(raw + 1, &inner, seven - 2);
    std::memcpy(&whole, raw, 8);
    memset(&cleared, 1, sizeof cleared);
    return digits(whole >> 8 & 255, whole >> 16 & 255, (whole >> 32 & 255) - 'x', cleared.a - 200);
}
int row_sum(const int (*rows)[3], int row) { return rows[row][0] + (*(rows + row))[2]; }
CASE(arrays_of_arrays) {
    int grid[3][3] = {{1, 2, 3}, {4, 5, 6}}, large[100] = {seven};
    int(&row)[3] = grid[seven - 6];
    row[2] += large[0] + large[seven * 10];
    return digits(row_sum(grid, 1), sizeof row, (&grid[0][0])[4], grid[2][2], &grid[2] - grid);
}

// Overloads

int pick(int) { return 1; }
int pick(long) { return 2; }
int pick(long long) { return 3; }
int pick(double) { return 4; }
int pick(unsigned) { return 5; }
int pick(char) { return 6; }
int pick(const int*) { return 7; }
int pick(int*) { return 8; }
int pick(bool, int extra = 9) { return extra; }
enum Plain { RED, GREEN = 5, BLUE };
enum Small : unsigned char { TINY = 200 };
enum class Scoped : short { A = -2, B };

CASE(overloads_of_numbers) { return digits(pick(short(1)), pick(1L + 1u), pick(1LL + 1L), pick(point5), pick(1u + 1), pick('a')); }
CASE(overloads_of_the_rest) {
    const int fixed[1] = {};
    return digits(pick(fixed), pick(&seven), pick(seven > 0), pick(+'a'), pick(BLUE), pick((signed char)1));
}
int binding(int&) { return 1; }
int binding(const int&) { return 2; }
int binding(int&&) { return 3; }
CASE(overloads_of_references) {
    const int fixed = seven;
    return digits(binding(seven), binding(fixed), binding(seven + 1), binding(std::move(seven)), binding(point5));
}
int early(int) { return 1; }
CASE(a_later_overload_is_not_seen) { return early(point5); }
int early(float) { return 2; }

float sign(float) { return 42; }
Vec fminf(Vec a, Vec b) { return {fminf(a.x, b.x), fminf(a.y, b.y)}; }
CASE(own_functions_beside_the_library) { return digits(sign(seven), fminf(Vec(seven), Vec(9, 1)).y, fminf(seven, 3)); }

CASE(enumerations) {
    enum { LOCAL = BLUE * 2, NEXT };
    Scoped scoped = static_cast<Scoped>(seven - 8);
    switch (scoped) {
        case Scoped::A: return 0;
        case Scoped::B: break;
    }
    return digits(NEXT, sizeof TINY + sizeof scoped, TINY + TINY - 350, RED - 1 < 0, scoped > Scoped::A, Plain::GREEN | 2);
}

// Namespaces

namespace outer {
constexpr int N = 1;
int which(int) { return N; }
namespace inner {
constexpr int N = 2;
int which(double) { return N; }
int hidden() { return which(0); }
struct Key {};
int open(Key) { return 3; }
}
inline namespace current { int version() { return 4; } }
}
namespace outer::inner { int reopened() { return N + outer::N; } }
namespace { int nameless() { return 5; } }
namespace short_name = outer::inner;
CASE(namespaces) {
    using namespace outer;
    using inner::reopened;
    return digits(which(0.5), short_name::hidden(), open(inner::Key{}), version(), reopened(), ::nameless());
}

// Templates

template <class T> int form(T) { return 1; }
template <class T> int form(T*) { return 2; }
template <class T> int form(const T*) { return 3; }
template <> int form<char>(char) { return 4; }
template <> int form(short) { return 5; }
int form(double) { return 6; }
CASE(function_templates) {
    const int fixed = 0;
    return digits(form(point5), form(&seven), form(&fixed), form('a') * 10 + form(short(1)), form(1.0), form<>(1.0));
}

template <class T, int N = 2> struct Box {
    static constexpr int SIZE = N;
    using Item = T;
    T items[N];
    template <class U> U total() const;
    T last() const;
    int kind() const { return 1; }
};
template <class T, int N> template <class U> U Box<T, N>::total() const {
    U sum = 0;
    for (T item : items) sum += item;
    return sum;
}
template <class E, int M> E Box<E, M>::last() const { return items[M - 1]; }
template <> int Box<char, 2>::kind() const { return 2; }
template <class T> struct Box<T*, 1> { int kind() const { return 3; } };
template <> struct Box<bool> { int kind() const { return 4; } };
template <class T, int N> constexpr int length(const Box<T, N>&) { return N; }
template <class T, size_t N> constexpr int length(T (&)[N]) { return -int(N); }
template <class B> typename B::Item doubled(const B& box) { return 2 * box.template total<typename B::Item>(); }
CASE(class_templates) {
    Box<float, 3> box = {{point5, 2, 4}};
    Box<Box<int, (4 >> 1)>> nested{{{{1, 2}}, {{3, seven}}}};
    return digits(box.total<int>(), doubled(box), nested.last().last(), length(box) * 10 + length(box.items), sizeof nested, nested.SIZE);
}
CASE(specialisations) { return digits(Box<int>().kind(), Box<char>().kind(), Box<int*, 1>().kind(), Box<bool>().kind(), Box<int*>().kind()); }

template <int N> struct Factorial { enum { VALUE = N * Factorial<N - 1>::VALUE }; };
template <> struct Factorial<0> { enum { VALUE = 1 }; };
template <int N> int power(int x) {
    if constexpr (N == 0) return 1;
    else if constexpr (N % 2) return x * power<N - 1>(x);
    else { int half = power<N / 2>(x); return half * half; }
}
template <class T> constexpr T THREE = T(3.5);
template <class T> using Pair = Box<T, 2>;
template <auto V> int size_of_value() { return sizeof V; }
CASE(recursive_templates) { return digits(Factorial<4>::VALUE, power<5>(seven - 5), THREE<int> + THREE<float> * 2, sizeof(Pair<short>), size_of_value<1L>()); }

template <class T> std::enable_if_t<std::is_integral_v<T>, int> family(T) { return 1; }
template <class T> typename std::enable_if<std::is_floating_point<T>::value, int>::type family(T) { return 2; }
template <class T, std::enable_if_t<std::is_pointer_v<T>, bool> = true> int family(T) { return 3; }
template <class T, class = void> struct HasItem : std::false_type {};
template <class T> struct HasItem<T, std::void_t<typename T::Item>> : std::true_type {};
template <class A, class B> auto mixed(A a, B b) -> decltype(a + b) { return a + b; }
template <class T> int forwarded(T&& x) { return binding(std::forward<T>(x)); }
CASE(substitution_failures) {
    return digits(family(seven), family(point5), family(&seven), HasItem<Box<int>>::value * 10 + HasItem<int>(), sizeof mixed('a', 1.0),
                  forwarded(seven) * 10 + forwarded(1));
}
CASE(traits) {
    using namespace std;
    int& reference = seven;
    return digits(is_same_v<decay_t<const int(&)[2]>, const int*> + 2 * is_same_v<char, signed char> + 4 * is_same_v<int64_t, long>,
                  is_same_v<decltype(reference), int&> + 2 * is_same_v<decltype((seven)), int&> + 4 * is_same_v<decltype(Vec().x), float>,
                  is_signed_v<make_unsigned_t<short>> + 2 * is_same_v<conditional_t<false, int, float>, float>,
                  numeric_limits<short>::max() - 32700, numeric_limits<int>::lowest() == INT_MIN, numeric_limits<float>::infinity() > 1e38);
}

int late(int) { return 1; }
template <class T> int through_template(T x) { return late(x); }
int late(float) { return 2; }
int late(Tag) { return 3; }
int shadowed() { return 1; }
template <class T> struct Parent { int shadowed() { return 2; } };
template <class T> struct Child : Parent<T> { int both() { return shadowed() * 10 + this->shadowed(); } };
template <class Self> struct Shape { int area() { return static_cast<Self*>(this)->side * 2; } };
struct Square : Shape<Square> { int side; };
CASE(names_in_templates) { return digits(through_template(point5), through_template(Tag()), Child<int>().both(), Square{{}, seven}.area()); }

int negated(int x) { return -x; }
template <int (*F)(int)> int applied(int x) { return F(x); }
int called(int (*f)(int), int x) { return (*f)(x) + f(x); }
CASE(pointers_to_functions) { return digits(applied<negated>(-seven), called(&negated, -2), applied<power<2>>(seven)); }

// Constants

constexpr int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
constexpr int log2_of(unsigned n) {
    int bits = 0;
    while (n >>= 1) bits++;
    return bits;
}
struct Squares {
    int of[9];
    constexpr Squares() : of{} { for (int i = 0; i < 9; i++) of[i] = i * i; }
};
constexpr Squares SQUARES;
constexpr Vec CORNER(3, 4);
const Outer TABLE[] = {{{1, "a"}, 2}, {{3, "b"}, 4.5, {5, 6, 7, 8}, true}};
const float ROOT = sqrtf(16);
CASE(constant_expressions) {
    char sized[fibonacci(7) + log2_of(1024) + SQUARES.of[2] + int(CORNER.y)];
    static_assert(std::max(sizeof sized, sizeof(int)) == 31, "as g++ has it");
    static const int steps[] = {2, 4, 6};
    const Outer& row = TABLE[seven - 6];
    return digits(sizeof sized, SQUARES.of[seven], CORNER.dot(CORNER), row.weight * 2 + row.table[1][0] + row.flag, steps[seven - 5], ROOT);
}

// Lambdas

template <class F> void repeat(int times, F&& body) { for (int i = 0; i < times; i++) body(i); }
struct Scaler {
    int factor;
    int apply(int x) const { return [=] { return [&] { return factor * x; }(); }(); }
};
CASE(lambdas) {
    int total = 0, step = 2, table[] = {1, 2, 3};
    auto by_value = [=](int i) { return step * table[i]; };
    auto counter = [n = seven]() mutable { return n++; };
    step = 100, table[1] = 0;
    repeat(seven, [&](int i) { if (i % 2) total += i; });
    auto twice = [](auto x, auto y) -> double { return sizeof x + y; };
    counter();
    auto copy = counter;
    return digits(total, by_value(1), counter() + copy(), twice('a', 1) + twice(1.0, point5) * 2, Scaler{3}.apply(seven));
}

CASE(statements) {
    int n = 0;
    for (auto step : {1, 2, seven}) n += step;
    if (int half = seven / 2; half > 2) n += half;
    if (int none = seven - 7) n += none + 50;
    std::array<int, 3> three = {4, 5, 6};
    for (auto& item : three) item *= 2;
    auto [low, high] = std::make_pair(std::min(seven, 9), std::clamp(seven, 0, 5));
    std::swap(low, high);
    return digits(n, three[seven - 5], low, high);
}

// Which function or specialisation is meant

struct Greedy {
    int from;
    Greedy(int from) : from(from) {}
    template <class T> Greedy(T&&) : from(50) {}
    template <class T> Greedy& operator=(T&&) { return from = 60, *this; }
};
CASE(templates_that_outrank_a_copy) {
    Greedy changing(1), assigned(2), copied(3);
    const Greedy fixed(4);
    assigned = changing, copied = fixed;
    return digits(Greedy(changing).from, Greedy(fixed).from, assigned.from, copied.from);
}

template <class T> int early(T) { return 1; }
template <> int early(int*) { return 2; }
template <class T> int early(T*) { return 3; }
template <class T> int late(T) { return 1; }
template <class T> int late(T*) { return 3; }
template <> int late(int*) { return 4; }
template <class T, int N = 2> int defaulted(T) { return N; }
template <> int defaulted<int>(int) { return 9; }
template <class To, class From> To from_result(From) { return 1; }
template <> short from_result(int) { return 5; }
CASE(the_template_of_a_specialisation) {
    return digits(early(&seven) * 10 + early<int*>(&seven), late(&seven) * 10 + late<int*>(&seven), defaulted(seven),
                  defaulted<int, 3>(seven), from_result<short>(seven), from_result<long>(seven));
}

namespace north::detail { int side(); template <class T> struct Side { enum { IS = 1 }; }; }
namespace south::detail { int side(); template <class T> struct Side { enum { IS = 2 }; }; }
int south::detail::side() { return 4; }
int north::detail::side() { return 3; }
template <> struct south::detail::Side<int> { enum { IS = 5 }; };
CASE(namespaces_of_one_name) {
    return digits(north::detail::side(), south::detail::side(), north::detail::Side<int>::IS, south::detail::Side<int>::IS);
}

namespace found { struct Key {}; int by_argument(Key) { return 1; } double abs(Key*) { return 9; } double floor(long) { return 9; } }
template <class T> int by_argument(T) { return 2; }
template <class T> T cbrt(T) { return 9; }
struct Picker { int pick(int) { return 1; } int same() { return 1; } int is_const() const { return 1; } int is_const() { return 0; } };
struct WiderPicker : Picker { using Picker::pick; using Picker::same; int pick(double) { return 2; } int same() { return 2; } };
const Picker frozen() { return {}; }
CASE(lookup) {
    using namespace found;
    return digits(floor(point5 + 1.0), cbrt(seven + 1.0), WiderPicker().pick(seven) * 10 + WiderPicker().pick(point5), WiderPicker().same(), frozen().is_const());
}
CASE(parentheses_around_a_name) { return digits(by_argument(found::Key{}), (by_argument)(found::Key{})); }

// Objects

struct Tally { mutable int calls = 0; int next() const { return ++calls; } bool is(const Tally& other) const { return this == &other; } };
struct Origin { int x; bool is(const Origin& other) const { return this == &other; } };
constexpr Origin ORIGIN{3};
const Origin& origin() { return ORIGIN; }
CASE(constants_are_objects) {
    const Tally tally{};
    const int four = 4, *first = &four, *chosen = &seven;
    if (seven > 0) chosen = &four;
    tally.next();
    return digits(tally.next(), *chosen, first == chosen, origin().x, ORIGIN.is(ORIGIN));
}

struct Marker {};
struct Marked : Marker { int value; };
struct MarkedTwice : Marker { Marked first; char last; };
struct OnlyMarkers : Marker { Marker inside[2]; };
CASE(a_member_moves_aside_for_an_empty_base) {
    MarkedTwice twice;
    return digits(sizeof(Marked), sizeof twice, (char*)&twice.first - (char*)&twice, sizeof(OnlyMarkers));
}

CASE(a_name_in_its_own_initialiser) {
    long size = 1, bits = 2;
    {
        char size = sizeof(size);
        union { int bits; float number; };
        number = point5;
        return digits(size, bits >> 24);
    }
}

struct Cell { int value; constexpr void operator=(int x) { value = x; } constexpr void operator+=(int x) { value += x; } };
constexpr int assigned_from(int i) {
    Cell cells[4] = {};
    cells[i++] = i, cells[i++] += i;
    return cells[1].value * 10 + cells[2].value;
}
CASE(an_overloaded_assignment_starts_on_the_right) {
#ifdef __WAVE__
    // g++ follows this rule only at run time.
    static_assert(assigned_from(1) == 12);
#endif
    return assigned_from(seven - 6);
}

struct Settings { int first, second = 4, third; float pair[2]; };
union Punned { int bits; float number; };
CASE(designated_initialisers) {
    Settings settings{.first = 1, .third = seven, .pair{5, 6}};
    return digits(settings.first, settings.second, settings.third, settings.pair[1], Punned{.number = point5}.bits >> 24);
}

constexpr int bits_in(int n) { return n < 2 ? 0 : 1 + bits_in(n / 2); }
CASE(recursion_on_constants) { return seven << bits_in(32); }

CASE(library) {
    return digits((llabs(-seven) << 40) >> 38, sizeof(labs(seven)), remainder(seven + 0.0, 2.0) + 5, remainder(point5 * 10.0, 2.0) + 5,
                  std::numeric_limits<const float>::digits, __builtin_ctz(seven + 1) + 1.5L);
}

// Portable code chooses its byte order, widths and alignment by the compiler's macros.
#ifdef __GNUC__
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#else
#define ALIGNED(bytes)
#endif
struct Padded { char first; float second ALIGNED(16); };
CASE(macros_of_the_platform) {
    int taken = 0;
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    taken += 1;
#endif
#if BYTE_ORDER == BIG_ENDIAN || __BYTE_ORDER == __BIG_ENDIAN
    taken += 2;
#endif
#if __SIZEOF_POINTER__ == 8 && __WORDSIZE == 64 && UINTPTR_MAX > UINT32_MAX
    taken += 4;
#endif
#if FLT_RADIX == 2 && DBL_MANT_DIG - FLT_MANT_DIG == 29 && RAND_MAX > 32767
    taken += 8;
#endif
    return digits(taken, sizeof(Padded), __builtin_bswap32(seven << 16) >> 8, __builtin_bswap64(seven + (3L << 48)) % 97);
}

constexpr int SIDE(9), INNER((SIDE - 1) / 2), AREA(SIDE * SIDE), SAME(SIDE), WIDTH(sizeof(long));
struct Census { int count; };
int counted(Census) { return 6; }
CASE(constants_in_parentheses) { return digits(INNER, AREA, SAME, WIDTH, counted({seven})); }

template <class T> struct Larger { T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> using Product = std::multiplies<T>;
template <template <class> class Combine, class T> T combined(T a, T b) { return Combine<T>()(a, b); }
template <class T, template <class U> class Combine = Larger> struct Fold {
    static T of(T a, T b) { return combined<Combine>(a, b); }
};
template <template <class> class Combine> struct Fold<char, Combine> { static int of(int, int) { return 1; } };
template <> struct Fold<long, Larger> { static int of(int, int) { return 2; } };
template <class T> struct Itself {
    T operator()(T a, T b) const { return a - b; }
    static T apply(T a) { return combined<Itself>(a, 3); }
};
CASE(templates_as_parameters) {
    return digits(Fold<int>::of(3, seven), Fold<float, Product>::of(point5, 6), Fold<char>::of(0, 0), Fold<long>::of(0, 0),
                  Fold<long, std::plus>::of(seven, 1), Itself<int>::apply(seven));
}
CASE(function_objects) {
    return digits(std::minus<>()(seven, point5) * 2, std::divides<int>()(seven, 2.5), std::modulus<int>()(seven, 4));
}

#define LEAST(x, y) ({ __typeof__(x) first = (x); __typeof__(y) second = (y); first < second ? first : second; })
CASE(statement_expressions) {
    int i = 2, rounds = 0, skipped = 0;
    int least = LEAST(i++, seven);
    while (rounds < LEAST(seven - rounds, 9)) rounds++;
    seven < 0 && ({ skipped = 1; true; });
    ({ if (seven) i += 10; });
    int sum = ({ int n = 0; for (int k = 0;; k++) { if (k == seven) break; n += k; } n; }) + 1;
    return digits(least, i, rounds, skipped, sum, ({ Census t{seven}; Census& r = t; r.count++; t; }).count);
}

CASE(alignment_of_addresses) {
    alignas(64) float numbers[16] = {};
    const char* bytes = (const char*)numbers + seven;
    return digits(size_t(numbers + seven) % 16, reinterpret_cast<uintptr_t>(bytes) & (sizeof(int) - 1), long(&numbers[4]) % 16,
                  unsigned(size_t((double*)numbers + seven)) & 63);
}
