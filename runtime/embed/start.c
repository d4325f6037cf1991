/* Starts the Python that lies beside this library. The names in capitals are defined by __main__.py. */
#include <dlfcn.h>
#include <limits.h>

#include "sealmatch.h"

static char home[PATH_MAX];

const char *sealmatch_version(void) { return VERSION; }

/* At load time, since the host may change its working folder before its first call. */
__attribute__((constructor)) static void find_home(void) {
    Dl_info library;
    if (dladdr(home, &library) && realpath(library.dli_fname, home) && strlen(home) + sizeof HOME < sizeof home)
        strcpy(strrchr(home, '/') + 1, HOME);
}

/* The system's own copy comes first, because the host may need a later one than ours. */
static void load_system_libraries(void) {
    static const char *const names[] = {SYSTEM_LIBRARIES};
    char path[PATH_MAX + 256];
    for (int progress = 1, before = 0; progress;) { /* One may need another that comes later. */
        int loaded = 0;
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            snprintf(path, sizeof path, "%s/system/%s", home, names[i]);
            loaded += dlopen(names[i], RTLD_LAZY) || dlopen(path, RTLD_LAZY);
        }
        progress = loaded > before, before = loaded;
    }
}

/* cffi calls this in place of Py_InitializeEx. Isolated, Python ignores the host's PYTHONPATH and leaves its locale alone. */
void start_python(int install_signal_handlers) {
    load_system_libraries();
    dlopen(LIBPYTHON, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL); /* for a host that loaded this library privately */
    PyPreConfig early;
    PyPreConfig_InitIsolatedConfig(&early);
    early.utf8_mode = 1;
    PyStatus status = Py_PreInitialize(&early);
    if (PyStatus_Exception(status)) Py_ExitStatusException(status);

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config.site_import = config.write_bytecode = 0;
    config.module_search_paths_set = 1;
    PyConfig_SetBytesString(&config, &config.home, home);
    static const char *const folders[] = {"stdlib", "stdlib/lib-dynload", "packages"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof path, "%s/%s", home, folders[i]);
        wchar_t *wide = Py_DecodeLocale(path, NULL);
        PyWideStringList_Append(&config.module_search_paths, wide);
        PyMem_RawFree(wide);
    }
    status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    if (PyStatus_Exception(status)) Py_ExitStatusException(status);
}
