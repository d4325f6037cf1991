/* A host that loads the SDK privately, as a plug-in or a .NET program does, and tries the whole API:
   host LIBRARY GALLERY TEMPLATE_FILE FORGED_FILE GRAY_PAGE WIDTH HEIGHT */
#include <assert.h>
#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sealmatch.h"

/* Hosts that were compiled against the first header rely on these. */
_Static_assert(sizeof(void *) != 8 || (sizeof(sealmatch_frame) == 40 && sizeof(sealmatch_seal) == 3344), "ABI");
_Static_assert(SEALMATCH_BGR == 2 && SEALMATCH_MATCH == 2, "ABI");

static void *library;
#define CALL(name) ((__typeof__(&sealmatch_##name))dlsym(library, "sealmatch_" #name))

static sealmatch_scan file(const char *path) {
    void *bytes = malloc(1 << 23);
    return (sealmatch_scan){.file = bytes, .file_size = fread(bytes, 1, 1 << 23, fopen(path, "rb"))};
}

static int failed_with(const char *words) {
    char message[999];
    CALL(error)(message, sizeof message);
    return strstr(message, words) != NULL;
}

static void expect_match(sealmatch *handle, sealmatch_scan scan) {
    sealmatch_result *result = CALL(examine)(handle, &scan, 0);
    assert(result && result->count == 1 && !result->seals[0]->evidence);
    assert(!strcmp(result->seals[0]->name, "\u516c\u7ae0") && !strcmp(result->seals[0]->code, "agrees"));
    CALL(free)(result);
}

int main(int argc, char **argv) {
    assert(argc == 8 && (library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL)));
    const char *names[] = {"\u516c\u7ae0", "absent"};
    sealmatch_scan template = file(argv[3]), forged = file(argv[4]);
    const unsigned char *gray = file(argv[5]).file;
    const int width = atoi(argv[6]), height = atoi(argv[7]), row = (width + 7) / 8;

    assert(!CALL(open)(argv[2], NULL) && failed_with("no such gallery"));
    assert(!CALL(open_with)(argv[2], &(sealmatch_settings){.threshold = 7}) && failed_with("threshold"));
    sealmatch *handle = CALL(open_with)(argv[2], &(sealmatch_settings){.device = "cpu", .threshold = 0.7, .create = 1});
    char warnings[99] = "unset";
    assert(handle && CALL(enroll)(handle, names[0], &template, NULL, warnings, sizeof warnings) && strcmp(warnings, "unset"));
    assert(!CALL(enroll)(handle, names[0], &forged, NULL, NULL, 0) && failed_with("already enrolled"));
    assert(!strcmp(setlocale(LC_CTYPE, NULL), "C"));

    unsigned char *bgra = calloc(width * height, 4), *bits = calloc(row, height), *half = malloc(width * height / 2);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            memset(bgra + ((height - 1 - y) * width + x) * 4, gray[y * width + x], 3);
            bits[y * row + x / 8] |= (gray[y * width + x] < 170) << (7 - x % 8);
            half[y / 2 * width + x] = (gray[(y & ~1) * width + x] + gray[(y | 1) * width + x]) / 2;
        }
    sealmatch_scan page = {.frame = {gray, width, height}};
    expect_match(handle, page);
    expect_match(handle, (sealmatch_scan){.frame = {bgra, width, height, 0, SEALMATCH_BGRA}, .bottom_up = 1});
    expect_match(handle, (sealmatch_scan){.frame = {half, width, height / 2, 0, SEALMATCH_GRAY, 300}, .dpi_down = 150});
    expect_match(handle, (sealmatch_scan){.frame = {bits, width, height, 0, SEALMATCH_BLACK1}});
    for (int i = 0; i < row * height; i++) bits[i] ^= 255;
    expect_match(handle, (sealmatch_scan){.frame = {bits, width, height, 0, SEALMATCH_WHITE1}});
    assert(!CALL(examine)(handle, &(sealmatch_scan){.frame = {gray, width, height, 0, 99}}, 0) && failed_with("format"));
    assert(!CALL(examine)(handle, &(sealmatch_scan){.frame = {gray, width, height, -width}}, 0) && failed_with("bottom_up"));
    assert(!CALL(examine)(handle, NULL, 0) && failed_with("null"));

    sealmatch_result *result;
    assert(CALL(verify)(handle, names, 1, &page, 0, NULL));
    assert(!CALL(verify)(handle, names, 2, &page, 0, &result) && !result && failed_with("absent"));
    assert(!CALL(verify)(handle, names, 1, &forged, SEALMATCH_EVIDENCE, &result) && result->seals[0]->decision == SEALMATCH_REVIEW);
    const sealmatch_evidence *evidence = result->seals[0]->evidence;
    const sealmatch_frame overlay = evidence->overlay;
    assert(evidence->region_count > 0 && evidence->regions[0][2] > evidence->regions[0][0] && overlay.format == SEALMATCH_BGR);
    assert(memcmp(overlay.pixels, evidence->enrolled.pixels, overlay.stride * overlay.height));
    printf("%s\n%s\n", CALL(version)(), result->json);
    CALL(free)(result);

    assert(CALL(remove)(handle, names[0]) && !CALL(verify)(handle, names, 1, &page, 0, NULL));
    CALL(close)(handle);
    assert(!CALL(examine)(handle, &page, 0) && failed_with("not open"));
    return 0;
}
