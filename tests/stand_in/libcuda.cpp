// A stand-in for NVIDIA's driver, under the real PyCUDA and cuda-bindings. Device memory is the host's.
// A stream's work waits until it is synchronised, and a call that cuda.h forbids ends the process.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

using Work = std::vector<std::function<void()>>;
using Blocks = std::map<const char*, size_t>;
struct CUctx_st {} primary;
struct CUstream_st { Work queued, *captured = nullptr; };
struct CUfunc_st { std::string name; };

static thread_local std::vector<CUcontext> contexts;
static thread_local bool capturing;
static Blocks &device = *new Blocks, &pinned = *new Blocks;

#define REQUIRE(rule) if (!(rule)) { fprintf(stderr, "libcuda: %s needs %s\n", __func__, #rule); _Exit(70); }
#define IN_CONTEXT REQUIRE(!contexts.empty() && contexts.back() == &primary)
#define OUTSIDE_CAPTURE IN_CONTEXT REQUIRE(!capturing)
#define OK return CUDA_SUCCESS

static bool holds(const Blocks& blocks, const void* start, size_t size) {
    auto after = blocks.upper_bound((const char*)start);
    return after != blocks.begin() && (--after, (const char*)start + size <= after->first + after->second);
}
static void enqueue(CUstream stream, std::function<void()> step) {
    (stream->captured ? *stream->captured : stream->queued).push_back(step);
}
static void* allocate(Blocks& blocks, size_t size) {
    char* block = (char*)aligned_alloc(256, (size + 255) / 256 * 256);
    blocks[block] = size;
    return block;
}

extern "C" {
// For the tests to read and set.
int retains;
long long free_bytes = 1LL << 40;
void (*run_kernel)(const char* name, unsigned width, unsigned height, unsigned threads, const void* arguments);
int blocks_held() { return device.size() + pinned.size(); }

CUresult cuInit(unsigned) { OK; }
CUresult cuDriverGetVersion(int* version) { *version = CUDA_VERSION; OK; }
CUresult cuGetErrorString(CUresult error, const char** text) { *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "error"; OK; }
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }  // NVRTC asks.
CUresult cuDeviceGet(CUdevice* handle, int) { *handle = 0; OK; }
CUresult cuDeviceGetName(char* name, int size, CUdevice) { snprintf(name, size, "Stand-in"); OK; }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { *bytes = free_bytes; OK; }
CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) { *major = 8, *minor = 7; OK; }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
    *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 8 : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 7 : 1;
    OK;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
    if (!free_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    retains++, *context = &primary;
    OK;
}
CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice) { contexts.push_back(*context = new CUctx_st); OK; }
CUresult cuCtxDetach(CUcontext context) { REQUIRE(context != &primary) contexts.pop_back(); OK; }
CUresult cuCtxPushCurrent(CUcontext context) { contexts.push_back(context); OK; }
CUresult cuCtxPopCurrent(CUcontext* context) { REQUIRE(!contexts.empty()) *context = contexts.back(), contexts.pop_back(); OK; }

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
    OUTSIDE_CAPTURE REQUIRE(size > 0)
    if ((long long)size > free_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = (CUdeviceptr)allocate(device, size);
    OK;
}
CUresult cuMemHostAlloc(void** address, size_t size, unsigned) { OUTSIDE_CAPTURE *address = allocate(pinned, size); OK; }
// Freed memory is only forgotten, since the real driver would first finish the work that uses it.
CUresult cuMemFree(CUdeviceptr address) { OUTSIDE_CAPTURE REQUIRE(device.erase((char*)address)) OK; }
CUresult cuMemFreeHost(void* address) { OUTSIDE_CAPTURE REQUIRE(pinned.erase((char*)address)) OK; }

CUresult cuStreamCreate(CUstream* stream, unsigned) { OUTSIDE_CAPTURE *stream = new CUstream_st; OK; }
CUresult cuStreamDestroy(CUstream) { OUTSIDE_CAPTURE OK; }
CUresult cuStreamSynchronize(CUstream stream) {
    OUTSIDE_CAPTURE
    for (auto& step : stream->queued) step();
    stream->queued.clear();
    OK;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    IN_CONTEXT REQUIRE(holds(device, (void*)to, size))
    enqueue(stream, [=] { memset((void*)to, value, size); });
    OK;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
    IN_CONTEXT REQUIRE(holds(device, (void*)to, size))
    if (holds(pinned, from, size)) {
        enqueue(stream, [=] { memcpy((void*)to, from, size); });
    } else {  // Pageable memory is staged at once.
        OUTSIDE_CAPTURE
        enqueue(stream, [=, staged = std::string((const char*)from, size)] { memcpy((void*)to, staged.data(), size); });
    }
    OK;
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
    IN_CONTEXT REQUIRE(holds(device, (void*)from, size)) REQUIRE(!capturing || holds(pinned, to, size))
    enqueue(stream, [=] { memcpy(to, (void*)from, size); });
    OK;
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
    OUTSIDE_CAPTURE REQUIRE(!memcmp(image, "\177ELF", 4))
    for (unsigned i = 0; i < count; i++)
        if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES || options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) values[i] = nullptr;
    *module = (CUmodule)&primary;
    OK;
}
CUresult cuModuleUnload(CUmodule) { OUTSIDE_CAPTURE OK; }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) { IN_CONTEXT *function = new CUfunc_st{name}; OK; }
CUresult cuFuncSetBlockShape(CUfunction, int, int, int) { IN_CONTEXT OK; }
CUresult cuLaunchKernel(CUfunction function, unsigned width, unsigned height, unsigned depth, unsigned threads, unsigned rows,
                        unsigned layers, unsigned, CUstream stream, void**, void** extra) {
    IN_CONTEXT REQUIRE(width && height && height < 65536 && threads <= 1024 && depth * rows * layers == 1)
    std::string arguments((const char*)extra[1], *(size_t*)extra[3]);
    enqueue(stream, [=] { run_kernel(function->name.c_str(), width, height, threads, arguments.data()); });
    OK;
}
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn step, void* data) { IN_CONTEXT enqueue(stream, [=] { step(data); }); OK; }

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) { OUTSIDE_CAPTURE capturing = stream->captured = new Work; OK; }
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
    IN_CONTEXT REQUIRE(capturing)
    *graph = (CUgraph)stream->captured, stream->captured = nullptr, capturing = false;
    OK;
}
CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long) { OUTSIDE_CAPTURE *executable = (CUgraphExec) new Work(*(Work*)graph); OK; }
CUresult cuGraphDestroy(CUgraph graph) { delete (Work*)graph; OK; }
CUresult cuGraphExecDestroy(CUgraphExec executable) { delete (Work*)executable; OK; }
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    OUTSIDE_CAPTURE
    for (auto& step : *(Work*)executable) enqueue(stream, step);
    OK;
}

CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t, CUdriverProcAddressQueryResult*) {
    static void* self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    *function = dlsym(self, (name + std::string("_v2")).c_str());
    if (!*function) *function = dlsym(self, name);
    OK;
}
}
