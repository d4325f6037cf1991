/* Prints the milliseconds that opening takes, then those of each call: host GALLERY BGR_FILE WIDTH HEIGHT CALLS */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "sealmatch.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    if (argc != 6) return 2;
    sealmatch_frame frame = {.width = atoi(argv[3]), .height = atoi(argv[4]), .format = SEALMATCH_BGR};
    size_t size = (size_t)frame.width * frame.height * 3;
    unsigned char *pixels = malloc(size);
    FILE *file = fopen(argv[2], "rb");
    if (!pixels || !file || fread(pixels, 1, size, file) != size) return 2;
    frame.pixels = pixels;
    double start = now();
    sealmatch *recognizer = sealmatch_open(argv[1], "cpu");
    if (!recognizer) return 1;
    printf("%f\n", now() - start);
    sealmatch_seal seals[4];
    for (int found, calls = atoi(argv[5]); calls > 0; calls--) {
        start = now();
        if (!sealmatch_identify(recognizer, &frame, seals, 4, &found)) return 1;
        printf("%f\n", now() - start);
    }
    sealmatch_close(recognizer);
    return 0;
}
