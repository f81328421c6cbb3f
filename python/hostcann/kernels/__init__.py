"""Building users' Ascend C kernels with the host's C++ compiler."""
