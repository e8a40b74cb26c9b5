"""Networks that come as graphs, from MXNet or ONNX files."""
