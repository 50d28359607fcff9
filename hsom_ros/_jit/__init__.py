"""Every use of numba's and LLVM's internals."""
