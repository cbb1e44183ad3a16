// What the stand-in driver and the kernels that it loads agree on.
#pragma once
#include <cstddef>
#include <cstdint>

constexpr int WARP = 32, MOST_THREADS = 1024;

struct Extent {
  unsigned x, y, z;
};

struct Geometry {
  Extent grid, block;
};

// Each argument travels in 64 bits. A launch gives the error that it leaves behind, or 0.
struct StandInKernel {
  size_t arguments;
  const size_t* sizes;
  int (*launch)(const Geometry&, const uint64_t*);
};

// A device address has a bit set that makes the host fault on it. The top byte would not do: ARM ignores it.
constexpr uintptr_t DEVICE_BIT = uintptr_t{1} << 54;

inline void* to_device(void* pointer) { return reinterpret_cast<void*>(uintptr_t(pointer) | DEVICE_BIT); }
inline void* to_host(void* pointer) { return reinterpret_cast<void*>(uintptr_t(pointer) & ~DEVICE_BIT); }
