/* sealmatch for C hosts. Any thread may use a handle, and several may use it at once. */
#ifndef SEALMATCH_H
#define SEALMATCH_H
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.5.0". */
const char *sealmatch_version(void);

/* BEGIN API */
typedef struct sealmatch sealmatch;

typedef enum {
    SEALMATCH_GRAY,
    SEALMATCH_RGB,
    SEALMATCH_BGR,
    SEALMATCH_BGRA,   /* The fourth byte is ignored. */
    SEALMATCH_BLACK1, /* 1 bit, leftmost pixel in the top bit. A set bit is black, as in SANE and PBM. */
    SEALMATCH_WHITE1  /* The same, but a set bit is white. */
} sealmatch_format;
typedef enum { SEALMATCH_UNKNOWN, SEALMATCH_REVIEW, SEALMATCH_MATCH } sealmatch_decision;

/* Pixels, top row first. They are read in place, and not kept after the call. */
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

/* A frame with more said about it, or a whole file. Set to zero what does not apply. */
typedef struct {
    sealmatch_frame frame;
    int bottom_up;    /* The frame's first row is the page's last. */
    double dpi_down;  /* where it differs from the frame's dpi, which is then across */
    const void *file; /* the bytes of an image or PDF file, in place of the frame */
    size_t file_size;
} sealmatch_scan;

/* BGR pictures in the template's pose. They show the template: keep them private. */
typedef struct {
    sealmatch_frame impression, enrolled, overlay;
    int region_count;
    int (*regions)[4]; /* boxes in those pictures, where the strokes differ */
} sealmatch_evidence;

typedef struct {
    sealmatch_decision decision;
    const char *name;    /* empty unless the decision is a match */
    const char *nearest; /* the first candidate, whatever the decision */
    const char *code;    /* the reason, in a word that does not change */
    const char *reason;
    double score, angle;
    int page, box[4];
    const sealmatch_evidence *evidence; /* NULL unless it was asked for and the seal resembles a template */
} sealmatch_finding;

/* All that it points to lasts until sealmatch_free. */
typedef struct {
    int count;
    const sealmatch_finding *const *seals; /* by page, then best first */
    const char *json;                      /* the whole result, as the command line prints it */
} sealmatch_result;

/* For `flags`. */
enum { SEALMATCH_EVIDENCE = 1, SEALMATCH_ALL_MARKS = 2 };

/* In this and the next, zero is the default. */
typedef struct {
    const char *device;
    const char *model; /* a bundle's folder */
    double threshold;  /* the least score of a match, from 0.5 to 1 */
    int create;        /* The gallery need not exist: the first enrollment creates it. */
} sealmatch_settings;

typedef struct {
    int add, replace; /* A name that has other images needs one of these. */
    int force;        /* even if it is plainly another seal than the name's others */
    int page, box[4]; /* which of a document's seals */
    int ignore_count;
    int (*ignore)[4]; /* boxes of fields that change, such as a date */
} sealmatch_enrollment;

/* `device` may be NULL for "auto". Returns NULL on failure. */
sealmatch *sealmatch_open(const char *gallery, const char *device);
sealmatch *sealmatch_open_with(const char *gallery, const sealmatch_settings *settings);

/* Returns 1 on success and 0 on failure. `*found` is the number of seals on the frame, and the
   best of them, up to `capacity`, are written to `seals`. */
int sealmatch_identify(sealmatch *handle, const sealmatch_frame *frame, sealmatch_seal *seals, int capacity, int *found);

/* The same, with reason codes and evidence. Returns NULL on failure. */
sealmatch_result *sealmatch_examine(sealmatch *handle, const sealmatch_scan *scan, int flags);

/* Returns 1 only if the scan carries each of the `count` names, and no failed look-alike of any.
   `result` may be NULL. Otherwise `*result` gets the seals, or NULL if the call itself failed. */
int sealmatch_verify(sealmatch *handle, const char *const *names, int count, const sealmatch_scan *scan, int flags,
                     sealmatch_result **result);

void sealmatch_free(sealmatch_result *result);

/* Returns 1 once the seal is on disk, and 0 on failure. `warnings` gets a line for each thing that a
   person should know of it. `how` and `warnings` may be NULL. */
int sealmatch_enroll(sealmatch *handle, const char *name, const sealmatch_scan *scan, const sealmatch_enrollment *how,
                     char *warnings, size_t size);

/* Erases a seal. Returns 1 on success and 0 on failure. */
int sealmatch_remove(sealmatch *handle, const char *name);

/* Copies the cause of this thread's last failure. */
void sealmatch_error(char *message, size_t size);

void sealmatch_close(sealmatch *handle);
/* END API */

#ifdef __cplusplus
}
#endif
#endif
