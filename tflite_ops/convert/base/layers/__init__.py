"""The layers that we write ourselves, for PyTorch and ONNX alike.

Their converters get some of these wrong, and build the example's sizes into the others. A front end only
says which layer a call is. Each layer writes itself once, for fixed and for open sizes.
"""
