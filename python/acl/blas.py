"""The aclblas calls."""

from hostcann._native import Library

gemm_ex = Library("libacl_cblas.so").bind("aclblasGemmEx")
