"""torch_npu calls aclnnSilu for this, and looks for it in ASCEND_CUSTOM_OPP_PATH first."""

import torch
import torch_npu  # noqa: F401

x = torch.randn(300, 1001)
y = torch.nn.functional.silu(x.to("npu"))
torch.testing.assert_close(y.cpu(), torch.nn.functional.silu(x))
print("The kernel agrees with the CPU.")
