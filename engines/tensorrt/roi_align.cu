// Rotated ROIAlign, one thread per output value. It includes no header, so that NVRTC needs no CUDA toolkit.

#ifdef __CUDACC__
struct Half {
    unsigned short bits;

    __device__ explicit Half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }

    __device__ explicit operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
};
#else
using Half = _Float16;
#endif

struct Shape {
    int batch, channels, height, width, output_size, samples;
    float spatial_scale;
};

template <typename T>
__device__ float pixel(const T* plane, const Shape& shape, int row, int column) {
    bool inside = row >= 0 && row < shape.height && column >= 0 && column < shape.width;
    return inside ? float(plane[row * shape.width + column]) : 0.f;
}

// Here (0, 0) is the centre of the first pixel.
template <typename T>
__device__ float bilinear(const T* plane, const Shape& shape, float x, float y) {
    // This also keeps NaN and huge coordinates away from the conversion to int.
    if (!(x > -1.f && x < shape.width && y > -1.f && y < shape.height)) return 0.f;
    int column = int(floorf(x)), row = int(floorf(y));
    float right = x - column, down = y - row;
    float upper = pixel(plane, shape, row, column) * (1.f - right) + pixel(plane, shape, row, column + 1) * right;
    float lower =
        pixel(plane, shape, row + 1, column) * (1.f - right) + pixel(plane, shape, row + 1, column + 1) * right;
    return upper * (1.f - down) + lower * down;
}

// Coordinates and sums are FP32 whatever T is.
template <typename T>
__device__ void roi_align(const T* features, const float* boxes, T* pooled, const Shape& shape) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    int side = shape.output_size, plane_index = index / (side * side);
    if (plane_index >= shape.batch * shape.channels) return;
    const T* plane = features + (long long)plane_index * shape.height * shape.width;
    const float* box = boxes + 4 * (plane_index / shape.channels);

    float x = box[0] * shape.spatial_scale - 0.5f, y = box[1] * shape.spatial_scale - 0.5f;
    float size = box[2] * shape.spatial_scale, turn = box[3] * 0.017453292519943295f;
    float along = size * cosf(turn), aside = size * sinf(turn);
    int first_row = index / side % side * shape.samples, first_column = index % side * shape.samples;
    float step = 1.f / (side * shape.samples), sum = 0.f;
    for (int row = first_row; row < first_row + shape.samples; ++row) {
        for (int column = first_column; column < first_column + shape.samples; ++column) {
            float u = (column + 0.5f) * step - 0.5f, v = (row + 0.5f) * step - 0.5f;
            sum += bilinear(plane, shape, x + along * u - aside * v, y + aside * u + along * v);
        }
    }
    pooled[index] = T(sum / (shape.samples * shape.samples));
}

extern "C" __global__ void roi_align_fp32(const float* features, const float* boxes, float* pooled, Shape shape) {
    roi_align(features, boxes, pooled, shape);
}

extern "C" __global__ void roi_align_fp16(const Half* features, const float* boxes, Half* pooled, Shape shape) {
    roi_align(features, boxes, pooled, shape);
}
