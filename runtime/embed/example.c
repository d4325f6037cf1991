/* Identify the seals on a binary PGM or PPM file: example GALLERY IMAGE */
#include <stdio.h>
#include <stdlib.h>

#include "sealmatch.h"

static int fail(void) {
    char message[1024] = "Python did not start";
    sealmatch_error(message, sizeof message);
    fprintf(stderr, "sealmatch: %s\n", message);
    return 1;
}

int main(int argc, char **argv) {
    FILE *file = argc > 2 ? fopen(argv[2], "rb") : NULL;
    sealmatch_frame frame = {0};
    int kind;
    if (!file || fscanf(file, "P%d %5d %5d 255%*c", &kind, &frame.width, &frame.height) != 3 || frame.width < 1 || frame.height < 1) {
        fprintf(stderr, "usage: %s GALLERY IMAGE.pgm|IMAGE.ppm\n", argv[0]);
        return 2;
    }
    frame.format = kind == 6 ? SEALMATCH_RGB : SEALMATCH_GRAY;
    frame.stride = (size_t)frame.width * (kind == 6 ? 3 : 1);
    unsigned char *pixels = malloc(frame.stride * frame.height);
    if (!pixels || fread(pixels, frame.stride, frame.height, file) != (size_t)frame.height) {
        fprintf(stderr, "%s: cut off\n", argv[2]);
        return 2;
    }
    fclose(file);
    frame.pixels = pixels;

    sealmatch *recognizer = sealmatch_open(argv[1], NULL);
    if (!recognizer) return fail();
    sealmatch_seal seals[16];
    int found;
    if (!sealmatch_identify(recognizer, &frame, seals, 16, &found)) return fail();
    for (int i = 0; i < found && i < 16; i++) {
        const char *decisions[] = {"unknown", "review", "match"};
        printf("%s\t%s\t%.4f\t%s\n", decisions[seals[i].decision], seals[i].name, seals[i].score, seals[i].reason);
    }
    sealmatch_close(recognizer);
    free(pixels);
    return 0;
}
