// Stands in for libcuda.so.1 and libcudart.so.13, as far as TVM's CUDA runtime calls them.
//
// It tests our code around that runtime. It runs the kernels' CUDA C on the CPU and never their cubin, and
// its times mean nothing. It is strict where a GPU may be forgiving:
//   - device addresses cannot be read by the host;
//   - new and freed memory is filled with NaN, and no address is used twice;
//   - a graph replays the addresses that it captured, and nothing may wait or allocate during a capture.
//
// STAND_IN_ARCH is the compute capability. STAND_IN_FAULT names a kernel whose launch leaves the sticky error
// numbered STAND_IN_ERROR, after STAND_IN_SOUND_LAUNCHES that do not. The kernel STAND_IN_WRONG does
// nothing, and with STAND_IN_CLOCK the device's clock runs that many times too fast.
#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "kernel.h"

namespace {

enum Status : int {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  INVALID_IMAGE = 200,
  NOT_FOUND = 500,
  OUT_OF_RESOURCES = 701,
  NOT_SUPPORTED = 801,
  NOT_WHILE_CAPTURING = 900,
};

struct Function {
  std::string name;
  const StandInKernel* kernel;
  unsigned registers = 0, static_shared = 0, most_dynamic_shared = 0;
};

struct Module {
  void* library;
  std::string stem;
};

struct LaunchConfig {
  Geometry geometry;
  unsigned shared_bytes;
};

using Work = std::function<void()>;
using Graph = std::vector<Work>;

constexpr size_t ALIGNMENT = 256;
constexpr std::string_view MARK = "stand_in_source_";
constexpr size_t DIGEST_LENGTH = 16;

std::map<void*, size_t> allocations;
Graph* capture = nullptr;
Status sticky = SUCCESS;
int launches_of_faulty = 0;

std::string setting(const char* name, const char* otherwise) {
  const char* value = getenv(name);
  return value ? value : otherwise;
}

Status enqueue(Work work) {
  if (sticky) return sticky;
  if (capture) capture->push_back(work);
  else work();
  return SUCCESS;
}

Status wait() { return sticky ? sticky : capture ? NOT_WHILE_CAPTURING : SUCCESS; }

// Each status has a name in the driver, and a text in the runtime.
const std::map<int, std::pair<const char*, const char*>> WORDS = {
    {1, {"CUDA_ERROR_INVALID_VALUE", "invalid argument"}},
    {200, {"CUDA_ERROR_INVALID_IMAGE", "device kernel image is invalid"}},
    {214, {"CUDA_ERROR_ECC_UNCORRECTABLE", "uncorrectable ECC error encountered"}},
    {700, {"CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered"}},
    {701, {"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch"}},
    {702, {"CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out and was terminated"}},
    {710, {"CUDA_ERROR_ASSERT", "device-side assert triggered"}},
    {714, {"CUDA_ERROR_HARDWARE_STACK_ERROR", "hardware stack error"}},
    {715, {"CUDA_ERROR_ILLEGAL_INSTRUCTION", "an illegal instruction was encountered"}},
    {716, {"CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"}},
    {717, {"CUDA_ERROR_INVALID_ADDRESS_SPACE", "operation not supported on global/shared address space"}},
    {718, {"CUDA_ERROR_INVALID_PC", "invalid program counter"}},
    {719, {"CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"}},
    {900, {"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "operation not permitted when stream is capturing"}},
};

const char* name_of(int status) { return WORDS.count(status) ? WORDS.at(status).first : "CUDA_ERROR_UNKNOWN"; }
const char* text_of(int status) { return WORDS.count(status) ? WORDS.at(status).second : "unknown error"; }

int arch() { return std::stoi(setting("STAND_IN_ARCH", "90")); }

unsigned shared_for_a_block() {
  std::map<int, unsigned> kib = {{75, 64}, {80, 163}, {87, 163}, {90, 227}, {100, 227}, {103, 227}, {110, 227}};
  return (kib.count(arch()) ? kib[arch()] : 99) << 10;
}

bool has_registers_for(const Function& function, const Extent& block) {
  unsigned warps = (block.x * block.y * block.z + WARP - 1) / WARP;
  return (warps + 3) / 4 * 4 * ((function.registers * WARP + 255) / 256 * 256) <= 65536;
}

bool fits(const Geometry& launch) {
  const Extent &grid = launch.grid, &block = launch.block;
  unsigned threads = block.x * block.y * block.z;
  return grid.x && grid.y && grid.z && grid.y <= 65535 && grid.z <= 65535 && threads && threads <= MOST_THREADS &&
         block.z <= 64;
}

std::string_view whole(const char* cubin) {
  auto header = reinterpret_cast<const Elf64_Ehdr*>(cubin);
  return {cubin, std::max(header->e_shoff + header->e_shnum * header->e_shentsize,
                          header->e_phoff + header->e_phnum * header->e_phentsize)};
}

}  // namespace

extern "C" {

// The driver.

int cuInit(unsigned) { return SUCCESS; }
int cuGetExportTable() { return NOT_SUPPORTED; }
int cuTensorMapEncodeTiled() { return NOT_SUPPORTED; }
int cuDeviceGet(int* device, int) { return *device = 0, SUCCESS; }
int cuModuleUnload() { return SUCCESS; }
int cuDriverGetVersion(int* version) { return *version = 13000, SUCCESS; }
int cuGetErrorName(int status, const char** name) { return *name = name_of(status), SUCCESS; }
int cuGetErrorString(int status, const char** text) { return *text = text_of(status), SUCCESS; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "stand-in for a GPU"), SUCCESS; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
  enum { SHARED_BYTES = 8, WARP_SIZE = 10, MAJOR = 75, MINOR = 76 };
  std::map<int, int> known = {{SHARED_BYTES, 48 << 10}, {WARP_SIZE, WARP}, {MAJOR, arch() / 10}, {MINOR, arch() % 10}};
  *value = known.count(attribute) ? known[attribute] : MOST_THREADS;
  return SUCCESS;
}

int cuFuncSetAttribute(Function* function, int attribute, int value) {
  constexpr int MOST_DYNAMIC_SHARED = 8;
  if (attribute != MOST_DYNAMIC_SHARED) return SUCCESS;
  if (function->static_shared + value > shared_for_a_block()) return INVALID_VALUE;
  return function->most_dynamic_shared = value, SUCCESS;
}

// sitecustomize.py has put a mark in the cubin, which names the file that holds its source.
int cuModuleLoadData(Module** module, const char* cubin) {
  if (sticky) return sticky;
  if (memcmp(cubin, ELFMAG, SELFMAG)) return INVALID_IMAGE;
  size_t at = whole(cubin).find(MARK);
  if (at == std::string_view::npos) return INVALID_IMAGE;
  std::string stem = setting("STAND_IN_FOLDER", ".") + "/" + std::string(cubin + at + MARK.size(), DIGEST_LENGTH);
  std::string compile = "g++ -std=c++17 -O0 -w -shared -fPIC -fno-strict-aliasing -Wl,-Bsymbolic '" + stem +
                        ".cc' -o '" + stem + ".so'";
  if (!std::ifstream(stem + ".so") && system(compile.c_str())) return INVALID_IMAGE;
  *module = new Module{dlopen((stem + ".so").c_str(), RTLD_NOW), stem};
  return (*module)->library ? SUCCESS : INVALID_IMAGE;
}

int cuModuleGetFunction(Function** function, Module* module, const char* name) {
  auto kernel = static_cast<const StandInKernel*>(dlsym(module->library, (std::string("stand_in_") + name).c_str()));
  if (!kernel) return NOT_FOUND;
  Function found{"", kernel};
  std::ifstream figures(module->stem + ".figures");
  while (found.name != name)
    if (!(figures >> found.name >> found.registers >> found.static_shared)) return NOT_FOUND;
  found.most_dynamic_shared = (48 << 10) - found.static_shared;
  *function = new Function(found);
  return SUCCESS;
}

int cuLaunchKernelEx(const LaunchConfig* config, const Function* function, void** pointers, void**) {
  Geometry geometry = config->geometry;
  if (!fits(geometry) || config->shared_bytes > function->most_dynamic_shared) return INVALID_VALUE;
  if (!has_registers_for(*function, geometry.block)) return OUT_OF_RESOURCES;
  if (function->name == setting("STAND_IN_WRONG", "")) return SUCCESS;
  if (!sticky && function->name == setting("STAND_IN_FAULT", "") &&
      ++launches_of_faulty > std::stoi(setting("STAND_IN_SOUND_LAUNCHES", "0"))) {
    sticky = Status(std::stoi(setting("STAND_IN_ERROR", "700")));  // As on a GPU, a later call reports it.
    return SUCCESS;
  }
  const StandInKernel* kernel = function->kernel;
  std::vector<uint64_t> arguments(kernel->arguments);
  for (size_t at = 0; at < arguments.size(); at++) memcpy(&arguments[at], pointers[at], kernel->sizes[at]);
  return enqueue([=] { sticky = Status(kernel->launch(geometry, arguments.data())); });
}

// The runtime.

int cudaGetDeviceCount(int* count) { return *count = 1, SUCCESS; }
int cudaGetDevice(int* device) { return *device = 0, SUCCESS; }
int cudaSetDevice(int) { return SUCCESS; }
int cudaGetDeviceProperties() { return SUCCESS; }
int cudaGetLastError() { return sticky; }
int cudaPeekAtLastError() { return sticky; }
const char* cudaGetErrorName(int status) { return name_of(status); }
const char* cudaGetErrorString(int status) { return text_of(status); }

int cudaDeviceGetAttribute(int* value, int attribute, int) { return cuDeviceGetAttribute(value, attribute, 0); }

int cudaMemGetInfo(size_t* free, size_t* total) { return *free = *total = size_t{4} << 30, sticky; }

int cudaMalloc(void** pointer, size_t size) {
  if (Status status = wait()) return status;
  void* memory = aligned_alloc(ALIGNMENT, (size / ALIGNMENT + 1) * ALIGNMENT);
  memset(memory, 0xff, size);
  *pointer = to_device(memory);
  allocations[*pointer] = size;
  return SUCCESS;
}

int cudaFree(void* pointer) {
  if (sticky || !pointer) return sticky;
  if (!allocations.count(pointer)) return INVALID_VALUE;
  memset(to_host(pointer), 0xff, allocations[pointer]);  // It is never given back, so it stays poisoned.
  allocations.erase(pointer);
  return SUCCESS;
}

int cudaMallocHost(void** pointer, size_t size) { return *pointer = malloc(size), SUCCESS; }
int cudaFreeHost(void* pointer) { return free(pointer), SUCCESS; }
int cudaMemcpyPeerAsync() { return NOT_SUPPORTED; }

int cudaMemcpyAsync(void* to, void* from, size_t size, int, void*) {
  return enqueue([=] { memcpy(to_host(to), to_host(from), size); });
}

using Event = std::chrono::steady_clock::time_point;

int cudaEventCreate(Event** event) { return *event = new Event, sticky; }
int cudaEventDestroy(Event* event) { return delete event, sticky; }
int cudaEventRecord(Event* event, void*) { return *event = std::chrono::steady_clock::now(), sticky; }
int cudaEventSynchronize() { return wait(); }

int cudaEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  *milliseconds = std::chrono::duration<float, std::milli>(*end - *start).count();
  *milliseconds *= std::stof(setting("STAND_IN_CLOCK", "1"));
  return sticky;
}

// Work is done as it is launched, so streams need no order among them.
int cudaStreamCreate(void** stream) { return *stream = &capture, sticky; }
int cudaStreamCreateWithFlags(void** stream, int) { return cudaStreamCreate(stream); }
int cudaStreamDestroy() { return SUCCESS; }
int cudaStreamWaitEvent() { return SUCCESS; }
int cudaStreamSynchronize() { return wait(); }

int cudaStreamBeginCapture() { return capture = new Graph, SUCCESS; }
int cudaStreamEndCapture(void*, Graph** graph) { return *graph = capture, capture = nullptr, SUCCESS; }
int cudaGraphInstantiate(Graph** executable, Graph* graph) { return *executable = new Graph(*graph), SUCCESS; }
int cudaGraphDestroy(Graph* graph) { return delete graph, SUCCESS; }
int cudaGraphExecDestroy(Graph* graph) { return delete graph, SUCCESS; }

int cudaGraphLaunch(Graph* graph, void*) {
  for (const Work& work : *graph) enqueue(work);
  return sticky;
}
}
