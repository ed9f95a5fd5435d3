"""The CUDA driver layer, on cuda-bindings or pycuda."""
