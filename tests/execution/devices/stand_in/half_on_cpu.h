// float16 and `wmma` for cuda_on_cpu.h. A warp's first thread holds each fragment, and does all its work.

struct __half {
  _Float16 value;
  __half() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> __half(T given) : value(given) {}
  operator float() const { return value; }
};
using half = __half;
struct __half2 { half x, y; };
using half2 = __half2;

inline half2 make_half2(half x, half y) { return {x, y}; }
inline half __float2half(float x) { return x; }
inline half __float2half_rn(float x) { return x; }
inline float __half2float(half x) { return x; }
inline bool __hgt(half a, half b) { return a.value > b.value; }
inline bool __hlt(half a, half b) { return a.value < b.value; }

#define HALF_OPERATOR(sign) inline half operator sign(half a, half b) { return float(a) sign float(b); }
HALF_OPERATOR(+) HALF_OPERATOR(-) HALF_OPERATOR(*) HALF_OPERATOR(/)
#define HALF_FUNCTION(name) inline half h##name(half x) { return name##f(x); }
HALF_FUNCTION(exp) HALF_FUNCTION(exp2) HALF_FUNCTION(log) HALF_FUNCTION(sqrt) HALF_FUNCTION(rsqrt)
HALF_FUNCTION(sin) HALF_FUNCTION(cos) HALF_FUNCTION(tanh) HALF_FUNCTION(erf) HALF_FUNCTION(floor)
inline half hpow(half x, half y) { return powf(x, y); }

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  static constexpr int rows = std::is_same_v<Use, matrix_b> ? K : M;
  static constexpr int columns = std::is_same_v<Use, matrix_a> ? K : N;
  static constexpr layout_t layout = std::is_same_v<Layout, col_major> ? mem_col_major : mem_row_major;
  using Element = T;
  float at[rows][columns];
};

template <class Tile, class Work> void each_element(Work work) {
  if (fibres::current % WARP) return;
  for (int row = 0; row < Tile::rows; row++)
    for (int column = 0; column < Tile::columns; column++) work(row, column);
}

template <class T> T& element(T* memory, unsigned stride, layout_t layout, int row, int column) {
  if (uintptr_t(memory) % 32 || stride * sizeof(T) % 16) fault = MISALIGNED;
  return memory[layout == mem_row_major ? row * stride + column : column * stride + row];
}

template <class Tile> void fill_fragment(Tile& tile, float value) {
  each_element<Tile>([&](int row, int column) { tile.at[row][column] = value; });
}

template <class Tile, class T>
void load_matrix_sync(Tile& tile, T* memory, unsigned stride, layout_t layout = Tile::layout) {
  each_element<Tile>([&](int row, int column) { tile.at[row][column] = element(memory, stride, layout, row, column); });
}

template <class Tile, class T> void store_matrix_sync(T* memory, Tile& tile, unsigned stride, layout_t layout) {
  each_element<Tile>([&](int row, int column) { element(memory, stride, layout, row, column) = tile.at[row][column]; });
}

template <class Sum, class Left, class Right> void mma_sync(Sum& result, Left& left, Right& right, Sum& before) {
  each_element<Sum>([&](int row, int column) {
    float total = before.at[row][column];
    for (int k = 0; k < Left::columns; k++) total += left.at[row][k] * right.at[k][column];
    result.at[row][column] = typename Sum::Element(total);
  });
}

}  // namespace nvcuda::wmma
