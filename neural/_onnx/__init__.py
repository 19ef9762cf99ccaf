"""An ONNX file as a torch module.

Each node is computed by ordinary torch operators, so ``wrap`` traces a file as it does any other module.
"""
