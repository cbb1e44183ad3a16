// Enough of CUDA C for TVM's kernels to compile as C++.
//
// Blocks run one after another. If a kernel's threads wait for each other, each thread is a fibre.
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <limits>
#include <type_traits>
#include <utility>

#include "kernel.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define alignas(bytes) __attribute__((aligned(bytes)))
#define __align__(bytes) alignas(bytes)
#define __expf expf
#define __logf logf
#define CUDART_INF_F INFINITY
#define CUDART_NAN_F NAN

#define VECTORS(T, name)                                                  \
  struct name##2 { T x, y; };                                             \
  struct name##3 { T x, y, z; };                                          \
  struct name##4 { T x, y, z, w; };                                       \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }              \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }      \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(float, float)
VECTORS(double, double)
VECTORS(int, int)
VECTORS(unsigned, uint)
VECTORS(long long, longlong)
VECTORS(unsigned short, ushort)

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }

// These are as NVRTC's PTX has them under fast math.
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
#define powf(x, y) exp2f(float(y) * log2f(x))

// sitecustomize.py writes `(int)x` as `Cast<int>{}->*x`, which binds as tightly.
template <class To> struct Cast {
  using Wide = std::conditional_t<(sizeof(To) > 4), To, std::conditional_t<std::is_signed_v<To>, int, unsigned>>;
  template <class From> To operator->*(From value) const {
    if constexpr (std::is_integral_v<From>) return value;
    else {
      constexpr Wide least = std::numeric_limits<Wide>::min(), most = std::numeric_limits<Wide>::max();
      double number = value;
      return number != number ? 0 : number <= least ? least : number >= most ? most : Wide(number);
    }
  }
};

constexpr int MISALIGNED = 716;
static int fault;
alignas(128) static unsigned char dynamic_shared[228 << 10];

static Extent threadIdx, blockIdx, blockDim, gridDim;

namespace fibres {

enum State { READY, AT_WARP_BARRIER, AT_BLOCK_BARRIER, DONE };
constexpr size_t STACK_BYTES = 1 << 16;

struct Fibre {
  jmp_buf place;
  State state;
  bool started;
  uint64_t shuffled;
};

static Fibre all[MOST_THREADS];
static jmp_buf scheduler;
static int current;
static void (*body)();

inline void become(int thread) {
  current = thread;
  threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y, thread / blockDim.x / blockDim.y};
}

inline void pause(State state) {
  all[current].state = state;
  if (!_setjmp(all[current].place)) _longjmp(scheduler, 1);
}

inline void serve_blocks() {
  for (;;) {
    body();
    pause(DONE);
  }
}

// A context only starts a fibre: switching with one costs a system call.
inline void resume(int thread) {
  become(thread);
  if (_setjmp(scheduler)) return;
  if (std::exchange(all[thread].started, true)) _longjmp(all[thread].place, 1);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
  makecontext(&context, serve_blocks, 0);
  setcontext(&context);
}

// Until each of its threads is done, or waits for the whole block.
inline void run_warp(int first, int end) {
  for (State wanted = READY;; wanted = AT_WARP_BARRIER) {
    bool ran = false;
    for (int thread = first; thread < end; thread++)
      if (all[thread].state == wanted) resume(thread), ran = true;
    if (!ran) return;
  }
}

inline void run_block(int threads) {
  for (int thread = 0; thread < threads; thread++) all[thread].state = READY;
  for (bool waiting = true; waiting;) {
    for (int first = 0; first < threads; first += WARP) run_warp(first, min(first + WARP, threads));
    waiting = false;
    for (int thread = 0; thread < threads; thread++)
      if (all[thread].state == AT_BLOCK_BARRIER) all[thread].state = READY, waiting = true;
  }
}

template <class T> T from_lane(T value, int lane) {
  memcpy(&all[current].shuffled, &value, sizeof value);
  pause(AT_WARP_BARRIER);
  memcpy(&value, &all[current / WARP * WARP + lane].shuffled, sizeof value);
  pause(AT_WARP_BARRIER);
  return value;
}

}  // namespace fibres

inline void __syncthreads() { fibres::pause(fibres::AT_BLOCK_BARRIER); }
inline void __syncwarp() { fibres::pause(fibres::AT_WARP_BARRIER); }
inline unsigned __activemask() { return ~0u; }

template <class T> T __shfl_sync(unsigned, T value, int lane, int width = WARP) {
  return fibres::from_lane(value, fibres::current % WARP / width * width + lane % width);
}

template <class T> T __shfl_down_sync(unsigned, T value, int distance, int width = WARP) {
  int lane = fibres::current % WARP;
  return fibres::from_lane(value, lane % width + distance < width ? lane + distance : lane);
}

template <auto kernel, bool threads_wait> struct Entry;

template <class... Parameter, void (*kernel)(Parameter...), bool threads_wait>
struct Entry<kernel, threads_wait> {
  static constexpr size_t sizes[] = {sizeof(Parameter)..., 0};
  static inline const uint64_t* arguments;

  template <class T> static T argument(size_t at) {
    if constexpr (std::is_pointer_v<T>) return T(to_host((void*)arguments[at]));
    else return *(const T*)&arguments[at];
  }

  template <size_t... at> static void call(std::index_sequence<at...>) { kernel(argument<Parameter>(at)...); }

  static int launch(const Geometry& geometry, const uint64_t* given) {
    arguments = given, gridDim = geometry.grid, blockDim = geometry.block;
    fibres::body = [] { call(std::index_sequence_for<Parameter...>{}); };
    int threads = blockDim.x * blockDim.y * blockDim.z;
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
      for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
          if (threads_wait) fibres::run_block(threads);
          else for (int thread = 0; thread < threads; thread++) fibres::become(thread), fibres::body();
    return std::exchange(fault, 0);
  }

  static constexpr StandInKernel described = {sizeof...(Parameter), sizes, launch};
};
