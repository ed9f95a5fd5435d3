"""The GPU back end: builder, runner, and the ROIAlign plugin with its kernel."""
