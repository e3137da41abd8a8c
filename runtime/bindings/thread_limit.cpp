// What threadpoolctl calls, through ctypes. See python/pfnrt/threadpools.py.
#include "workers.h"

#if defined(_WIN32)
#define PFNRT_EXPORT extern "C" __declspec(dllexport)
#else
#define PFNRT_EXPORT extern "C" __attribute__((visibility("default")))
#endif

PFNRT_EXPORT int pfnrt_get_default_threads() { return int(pfnrt::Workers().threads()); }

PFNRT_EXPORT void pfnrt_set_default_threads(int threads) {
  pfnrt::set_default_threads(threads > 0 ? size_t(threads) : 0);
}
