"""Passes over ONNX graphs: FP16, INT8, the rotated ROIAlign and TensorRT's rules."""
