/* sealmatch for C hosts. Any thread may use a handle, and several may use it at once. */
#ifndef SEALMATCH_H
#define SEALMATCH_H
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif

/* BEGIN API */
typedef struct sealmatch sealmatch;

typedef enum { SEALMATCH_GRAY, SEALMATCH_RGB, SEALMATCH_BGR } sealmatch_format;
typedef enum { SEALMATCH_UNKNOWN, SEALMATCH_REVIEW, SEALMATCH_MATCH } sealmatch_decision;

/* 8-bit pixels, top row first. They are read in place, and not kept after the call. */
typedef struct {
    const unsigned char *pixels;
    int width, height;
    size_t stride; /* bytes per row; 0 if the rows are packed */
    sealmatch_format format;
    double dpi; /* 0 if unknown */
} sealmatch_frame;

/* Text is UTF-8. */
typedef struct {
    sealmatch_decision decision;
    char name[804];    /* empty unless the decision is a match */
    char nearest[804]; /* the first candidate, whatever the decision */
    char reason[1700];
    double score;
    double angle; /* degrees counter-clockwise from the template */
    int box[4];   /* x0, y0, x1, y1 */
} sealmatch_seal;

/* `device` may be NULL for "auto". Returns NULL on failure. */
sealmatch *sealmatch_open(const char *gallery, const char *device);

/* Returns 1 on success and 0 on failure. `*found` is the number of seals on the frame, and the
   best of them, up to `capacity`, are written to `seals`. */
int sealmatch_identify(sealmatch *handle, const sealmatch_frame *frame, sealmatch_seal *seals, int capacity, int *found);

/* Copies the cause of this thread's last failure. */
void sealmatch_error(char *message, size_t size);

void sealmatch_close(sealmatch *handle);
/* END API */

#ifdef __cplusplus
}
#endif
#endif
