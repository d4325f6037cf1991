// Pair scoring on the device. The sizes in capitals are defined by kernels.py.

#ifdef HARMONICS  // Only a table with shortlist vectors needs these.
// As `Record` in mirror.py.
struct Gallery {
    const signed char* vectors;
    const signed char* spectra;
    const float* vector_scales;
    const float* spectrum_scales;
    float* likeness;  // queries x count
    long long count;
};

struct alignas(16) Bytes {
    signed char at[16];
};

const int BINS = 2048;

// A thread takes a row, and reads it once for a whole tile of queries.
template <int TILE>
__device__ void scan_tile(const Gallery gallery, const float* queries) {
    __shared__ float tile[TILE * VECTOR];
    const int first = blockIdx.y * TILE;
    for (int i = threadIdx.x; i < TILE * VECTOR; i += blockDim.x) tile[i] = queries[first * VECTOR + i];
    __syncthreads();
    for (long long row = blockIdx.x * blockDim.x + threadIdx.x; row < gallery.count; row += gridDim.x * blockDim.x) {
        const Bytes* vector = reinterpret_cast<const Bytes*>(gallery.vectors + row * VECTOR);
        float sums[TILE] = {};
#pragma unroll 1  // Unrolled, a tile of 8 spills its registers.
        for (int part = 0; part < VECTOR / 16; part++) {
            const Bytes bytes = vector[part];
#pragma unroll
            for (int i = 0; i < 16; i++)
#pragma unroll
                for (int query = 0; query < TILE; query++) sums[query] += tile[query * VECTOR + part * 16 + i] * bytes.at[i];
        }
        for (int query = 0; query < TILE; query++)
            gallery.likeness[(first + query) * gallery.count + row] = sums[query] * gallery.vector_scales[row];
    }
}

extern "C" __global__ void scan_1(const Gallery* gallery, const float* queries) { scan_tile<1>(*gallery, queries); }
extern "C" __global__ void scan_8(const Gallery* gallery, const float* queries) { scan_tile<8>(*gallery, queries); }

__device__ int bin_of(float likeness) {
    const int bin = static_cast<int>((likeness + 1) * (BINS / 2));
    return bin < 0 ? 0 : bin < BINS ? bin : BINS - 1;
}

// A block of THREADS takes a query: it shortlists, scores each pair at every turn, and sorts.
// A ranked place is three floats: row, score and degrees. Places past the gallery's size stay as they were.
extern "C" __global__ void __launch_bounds__(THREADS) rank(const Gallery* record, const float* queries, const float* turns, float* ranked) {
    __shared__ int histogram[BINS], rows[THREADS], lowest, above, tied;
    __shared__ float query[HARMONICS * 2 * CHANNELS], table[HARMONICS * 2 * TURNS], scores[THREADS];
    const Gallery gallery = *record;
    const float* likeness = gallery.likeness + blockIdx.x * gallery.count;
    const int me = threadIdx.x;

    for (int i = me; i < BINS; i += THREADS) histogram[i] = 0;
    for (int i = me; i < HARMONICS * 2 * CHANNELS; i += THREADS) query[i] = queries[blockIdx.x * HARMONICS * 2 * CHANNELS + i];
    for (int i = me; i < HARMONICS * 2 * TURNS; i += THREADS) table[i] = turns[i];
    __syncthreads();
    for (long long row = me; row < gallery.count; row += THREADS) atomicAdd(&histogram[bin_of(likeness[row])], 1);
    __syncthreads();
    if (me == 0) {
        int bin = BINS - 1, better = 0;
        while (bin > 0 && better + histogram[bin] < SHORTLIST) better += histogram[bin--];
        lowest = bin, above = 0, tied = better;
    }
    __syncthreads();
    // The bin in which the shortlist ends fills the spare threads, after every better row.
    for (long long row = me; row < gallery.count; row += THREADS) {
        const int bin = bin_of(likeness[row]);
        if (bin < lowest) continue;
        const int place = atomicAdd(bin > lowest ? &above : &tied, 1);
        if (place < THREADS) rows[place] = static_cast<int>(row);
    }
    __syncthreads();

    const int listed = tied < THREADS ? tied : THREADS;
    float best = -3e38f;
    int best_turn = 0;
    if (me < listed) {
        const Bytes* spectrum = reinterpret_cast<const Bytes*>(gallery.spectra + static_cast<long long>(rows[me]) * HARMONICS * 2 * CHANNELS);
        float cross[HARMONICS * 2];
#pragma unroll
        for (int k = 0; k < HARMONICS; k++) {
            float real = 0, imaginary = 0;
#pragma unroll 1
            for (int part = 0; part < CHANNELS / 16; part++) {
                const Bytes c = spectrum[2 * k * (CHANNELS / 16) + part], d = spectrum[(2 * k + 1) * (CHANNELS / 16) + part];
                const float *a = query + 2 * k * CHANNELS + part * 16, *b = a + CHANNELS;
#pragma unroll
                for (int i = 0; i < 16; i++) {
                    real += a[i] * c.at[i] + b[i] * d.at[i];
                    imaginary += b[i] * c.at[i] - a[i] * d.at[i];
                }
            }
            cross[2 * k] = real, cross[2 * k + 1] = imaginary;
        }
        for (int turn = 0; turn < TURNS; turn++) {
            float score = 0;
#pragma unroll
            for (int i = 0; i < HARMONICS * 2; i++) score += cross[i] * table[i * TURNS + turn];
            if (score > best) best = score, best_turn = turn;
        }
        scores[me] = best *= gallery.spectrum_scales[rows[me]];
    }
    __syncthreads();
    if (me >= listed) return;
    int place = 0;
    for (int other = 0; other < listed; other++) place += scores[other] > best || (scores[other] == best && rows[other] < rows[me]);
    if (place < SHORTLIST) {
        float* result = ranked + (blockIdx.x * SHORTLIST + place) * 3;
        result[0] = rows[me], result[1] = best, result[2] = best_turn * (360.0f / TURNS);
    }
}

#endif

// The seal paper's head, sigmoid(w . |query - template| + b). A block of THREADS takes one pair.
extern "C" __global__ void weighted_l1(const float* queries, const float* templates, const float* weights, float bias, int width, float* scores) {
    __shared__ float sums[THREADS];
    const float *query = queries + static_cast<long long>(blockIdx.y) * width, *other = templates + static_cast<long long>(blockIdx.x) * width;
    float sum = 0;
    for (int i = threadIdx.x; i < width; i += THREADS) sum += weights[i] * fabsf(query[i] - other[i]);
    sums[threadIdx.x] = sum;
    for (int half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) scores[static_cast<long long>(blockIdx.y) * gridDim.x + blockIdx.x] = 1 / (1 + expf(-sums[0] - bias));
}
